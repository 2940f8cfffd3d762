// The task list and its filters. A row is shown when it has every wanted tag and every word.

const filters = document.getElementById("filters");
const rows = [...document.querySelectorAll("#list tbody tr")].map((element) => ({
  element,
  id: element.dataset.task,
  taskId: element.dataset.taskId,
  link: element.querySelector("a"),
  tags: new Set(element.dataset.tags.split(" ")),
  card: document.getElementById(element.dataset.card),
}));

function plain(text) {
  return text.toLowerCase().replaceAll("_", " ");
}

function textOf(row) {
  const texts = [row.element.cells[0], ...row.card.content.querySelectorAll("[data-text], .remark")];
  return plain(texts.map((element) => element.textContent).join("\n"));
}

function chosenFilters() {
  return Object.fromEntries(new FormData(filters));
}

function setFilters(address) {
  for (const field of filters.elements) {
    field.value = address.get(field.name) ?? "";
    if (field.selectedIndex === -1) field.value = "";
  }
}

function rowOf(id) {
  return rows.find((row) => row.id === id) ?? rows.find((row) => row.taskId === id);
}

function showUnknown(address) {
  const isKnown = (name, value) =>
    name === "task" ? rowOf(value) : filters.elements.namedItem(name)?.value === value;
  const unknown = [...address].filter(([name, value]) => value && !isKnown(name, value));
  const notice = document.getElementById("unknown");
  notice.hidden = unknown.length === 0;
  notice.querySelector("bdi").textContent = unknown.map(([name, value]) => `${name}=${value}`).join(", ");
}

function wantedTags(chosen) {
  const ofCriterion = [chosen.outcome, chosen.votes, chosen.change, chosen.labels].filter(Boolean);
  if (chosen.criterion && chosen.stage === "undecided") ofCriterion.push(chosen.stage);
  const ofTask = ["category", "occlusion", "stage", "mode", "twin", "length"].filter((name) => chosen[name]);
  return [
    ...ofCriterion.map((value) => `${chosen.criterion || "any"}.${value}`),
    ...ofTask.map((name) => `${name}.${chosen[name]}`),
  ];
}

function applyFilters() {
  const chosen = chosenFilters();
  const tags = wantedTags(chosen);
  const words = plain(chosen.q).split(/\s+/).filter(Boolean);
  for (const row of rows) {
    const tagged = tags.every((tag) => row.tags.has(tag));
    row.element.hidden = !(tagged && words.every((word) => (row.text ??= textOf(row)).includes(word)));
    row.link.href = addressWith({ task: row.id });
  }
  for (const field of filters.elements) field.classList.toggle("set", field.value !== "");
  markColumns();
  const shown = shownRows();
  document.getElementById("count").textContent = countText(shown);
  document.getElementById("empty").hidden = shown.length > 0;
  document.getElementById("clear").hidden = !Object.values(chosen).some(Boolean);
}

// With several seeds a row is one video, and some links count tasks.
function countText(shown) {
  const tasksIn = (some) => new Set(some.map((row) => row.taskId)).size;
  if (tasksIn(rows) === rows.length) return `${shown.length} of ${rows.length} shown`;
  return `${shown.length} of ${rows.length} videos shown, from ${tasksIn(shown)} of ${tasksIn(rows)} tasks`;
}

function markColumns() {
  const questions = filters.elements.criterion.selectedOptions[0].dataset.questions?.split(" ") ?? [];
  for (const heading of document.querySelectorAll("#list [data-question]")) {
    heading.classList.toggle("set", questions.includes(heading.dataset.question));
  }
}

function shownRows() {
  return rows.filter((row) => !row.element.hidden);
}
