// The part of the address after "#" holds the filters and the open task, so that any view is a link.

function readAddress() {
  return new URLSearchParams(location.hash.slice(1));
}

function addressWith(changes) {
  const address = readAddress();
  for (const [name, value] of Object.entries(changes)) address.set(name, value);
  return `#${new URLSearchParams([...address].filter(([, value]) => value))}`;
}

// Each step of the reader's is one entry of the history, so that Back undoes it. Its state names the step.
function addStep(step, address) {
  history.pushState({ step }, "", address);
}

function amendStep(address) {
  history.replaceState({ step: lastStep() ?? "arrival" }, "", address);
}

// Undefined at an address that came from outside the page.
function lastStep() {
  return history.state?.step;
}
