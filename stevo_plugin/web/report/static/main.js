// Ties the address, the list and the open task to the reader's clicks and keys.

const TASK_KEYS = { j: () => step(1), k: () => step(-1), p: () => togglePlaying(playersAtHand()) };

function on(id, type, listener) {
  document.getElementById(id).addEventListener(type, listener);
}

function goTo(section) {
  if (section.matches("details")) section.open = true;
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

function followAddress() {
  const address = readAddress();
  setFilters(address);
  showUnknown(address);
  applyFilters();
  showTask(address.get("task"));
}

// On a step back the browser restores the reader's place. A link from outside leads to its list.
function arrive() {
  followAddress();
  if (lastStep()) return;
  const address = readAddress();
  if (openRow) address.delete("task");
  if ([...address.values()].some(Boolean)) document.getElementById("tasks").scrollIntoView();
  amendStep(location.href);
}

function followFilters(event) {
  const address = `#${new URLSearchParams(Object.entries(chosenFilters()).filter(([, value]) => value))}`;
  const step = event.target === filters.elements.q && event.target.value ? "search" : "filter";
  // The letters of one search are one step. Emptying the box is another, or Back would have nothing to undo.
  if (step === "search" && lastStep() === "search") amendStep(address);
  else addStep(step, address);
  showUnknown(readAddress());
  applyFilters();
}

// Moving between sections leaves the address, and so the filters, as they are.
function followSectionLink(link) {
  if (lastStep() !== link.hash) addStep(link.hash, location.href);
  goTo(document.querySelector(link.hash));
}

function followLink(link) {
  const opensTask = new URLSearchParams(link.hash.slice(1)).has("task");
  if (dialog.open) {
    amendStep(link.hash);
  } else {
    addStep(opensTask ? "task" : "filter", link.hash || "#");
    openedBy = link;
  }
  followAddress();
  if (!dialog.open) goTo(document.getElementById("tasks"));
}

function opensElsewhere(event) {
  return event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
}

document.addEventListener("click", (event) => {
  const row = event.target.closest("#list tbody tr");
  const link = event.target.closest("a[href^='#']") ?? row?.querySelector("a");
  if (!link || opensElsewhere(event)) return;
  event.preventDefault();
  if ("section" in link.dataset) followSectionLink(link);
  else followLink(link);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (dialog.open) return TASK_KEYS[event.key.toLowerCase()]?.();
  if (event.key === "/" && event.target !== filters.elements.q) {
    event.preventDefault();
    filters.elements.q.focus();
  }
});

on("filters", "input", followFilters);
on("filters", "submit", (event) => event.preventDefault());
on("clear", "click", (event) => {
  filters.reset();
  followFilters(event);
  filters.elements.q.focus();
});
on("breakdown", "change", (event) => {
  for (const chart of document.querySelectorAll("[data-breakdown]")) {
    chart.hidden = chart.dataset.breakdown !== event.target.value;
  }
});
on("previous", "click", () => step(-1));
on("next", "click", () => step(1));
on("close", "click", closeTask);
on("task-body", "click", jumpToVotes);
// Only for Escape. The event comes late, so after a close of our own the address may already name another task.
on("task", "close", () => openRow && !dialog.open && closeTask());
on("task", "click", (event) => event.target === dialog && closeTask());
addEventListener("popstate", arrive);

showPictures(document.getElementById("list"));
arrive();
