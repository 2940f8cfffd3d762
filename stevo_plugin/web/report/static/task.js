// The open task. Its content is a template that was escaped when the page was written.

const dialog = document.getElementById("task");
const taskBody = document.getElementById("task-body");
const taskTitle = document.getElementById("task-title");
let openRow = null;
let openedBy = null;

function showTask(id) {
  const row = rowOf(id);
  if (!row) return hideTask();
  openRow = row;
  taskTitle.textContent = row.id;
  releaseVideos(taskBody);
  taskBody.replaceChildren(row.card.content.cloneNode(true));
  showPictures(taskBody);
  taskBody.querySelectorAll(".reel").forEach(connectReel);
  for (const button of taskBody.querySelectorAll("[data-play-both]")) {
    button.addEventListener("click", () => playFromStart(button.closest(".both")));
  }
  const shown = shownRows();
  const place = shown.indexOf(row);
  document.getElementById("task-place").textContent = place < 0 ? "" : `${place + 1} of ${shown.length}`;
  document.getElementById("previous").ariaDisabled = !neighbour(-1);
  document.getElementById("next").ariaDisabled = !neighbour(1);
  if (!dialog.open) dialog.showModal();
  if (!document.activeElement.matches("#previous, #next")) taskTitle.focus();
  dialog.scrollTop = 0;
}

// A task with a twin and a baseline has two pairs of videos. The keys steer the one in use, or the first.
function playersAtHand() {
  return document.activeElement.closest(".both") ?? taskBody.querySelector(".both") ?? taskBody;
}

function jumpToVotes({ target }) {
  const question = target.closest("[data-jump]")?.dataset.jump;
  if (question) taskBody.querySelector(`[data-question="${question}"]`).scrollIntoView();
}

function hideTask() {
  if (!openRow) return;
  releaseVideos(taskBody);
  taskBody.replaceChildren();
  dialog.close();
  // A reader who came from a chart goes on there, and one who came from the list at the last task seen.
  if (openedBy && !openedBy.closest("#list")) openedBy.focus({ preventScroll: true });
  else openRow.link.focus();
  openRow = openedBy = null;
}

function closeTask() {
  if (lastStep() === "task") history.back();
  else amendStep(addressWith({ task: "" }));
  hideTask();
}

function neighbour(direction) {
  const shown = shownRows();
  return shown[shown.indexOf(openRow) + direction];
}

function step(direction) {
  const row = neighbour(direction);
  if (!row) return;
  amendStep(addressWith({ task: row.id }));
  showTask(row.id);
}
