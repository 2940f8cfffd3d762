// The part of the address after "#" holds the filters and the open task, so that any view is a link.

function readAddress() {
  return new URLSearchParams(location.hash.slice(1));
}

function addressWith(changes) {
  const address = readAddress();
  for (const [name, value] of Object.entries(changes)) address.set(name, value);
  return `#${new URLSearchParams([...address].filter(([, value]) => value))}`;
}

function writeAddress(changes) {
  history.replaceState(null, "", addressWith(changes));
}
