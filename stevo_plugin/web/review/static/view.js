// Drawing a session. Every text from the server goes in through textContent.

const SAVING = { saving: "Saving…", saved: "Saved", failed: "Not saved" };

export const $ = (id) => document.getElementById(id);

export function showAlert(message) {
  $("alert").hidden = !message;
  $("alert").textContent = message ?? "";
}

/** Each stays until they are dismissed, whatever is saved or refused after it. */
export function addRefusal(message) {
  const shown = [...$("refusals").children].map((line) => line.textContent);
  if (shown.includes(message)) return;
  $("refusals").append(Object.assign(document.createElement("p"), { textContent: message }));
  $("refusal").hidden = false;
}

export function dismissRefusals() {
  $("refusals").replaceChildren();
  $("refusal").hidden = true;
}

export function showSaving(state, message) {
  $("saving").dataset.state = state;
  $("saving").textContent = SAVING[state];
  showAlert(message);
}

export function showHeader({ annotator, queue }) {
  $("session").hidden = false;
  $("who").textContent = annotator;
  for (const name of ["random", "split"]) {
    $(`queue-${name}`).href = `/?${new URLSearchParams({ annotator, queue: name })}`;
  }
  $(`queue-${queue}`).setAttribute("aria-current", "page");
}

export function showItem(item) {
  $("prompt").textContent = item.prompt || (item.version ? "No text was given." : "");
  $("intended").textContent = item.intended;
  $("intended-box").hidden = !item.intended;
  $("frame-box").hidden = !item.frame;
  $("frame").removeAttribute("src");
  if (item.frame) $("frame").src = item.frame;
  $("questions").replaceChildren(...item.questions.map(questionRow));
  for (const scroller of [window, $("questions"), $("prompt").closest("section")]) scroller.scrollTo(0, 0);
}

export function reveal({ cursor }) {
  $("questions").children[cursor]?.scrollIntoView({ block: "nearest" });
}

export function draw(session) {
  const total = session.entries.length;
  const done = session.entries.filter((entry) => entry.done).length;
  $("progress").max = total || 1;
  $("progress").value = done;
  $("progress-text").textContent = `${done} of ${total} done`;
  $("work").hidden = !session.item;
  $("work").setAttribute("aria-busy", session.busy);
  $("end").hidden = Boolean(session.item) || session.busy;
  if (session.item) drawWork(session);
  else drawEnd(total, total - done);
}

function questionRow(question, index) {
  const row = $("question").content.firstElementChild.cloneNode(true);
  row.dataset.index = index;
  row.setAttribute("aria-label", question.text);
  for (const part of ["text", "request", "guidance"]) {
    Object.assign(row.querySelector(`.${part}`), { textContent: question[part], hidden: !question[part] });
  }
  return row;
}

function drawWork(session) {
  const { item, entries, position, complete, unconfirmed } = session;
  const skipped = entries.slice(0, position).filter((entry) => !entry.done).length;
  $("place").textContent = `Video ${position + 1} of ${entries.length}`;
  $("skipped").hidden = !skipped;
  $("skipped").textContent = `${skipped} skipped`;
  $("confirm-note").hidden = !unconfirmed;
  $("unreadable-note").hidden = !item.unreadable;
  $("previous").disabled = position === 0;
  $("undo").disabled = !session.canUndo;
  $("next").classList.toggle("primary", complete);
  $("next-text").textContent = complete ? (unconfirmed ? "Confirm" : "Next") : "Skip";
  $("next-key").textContent = complete ? "Enter" : "]";
  [...$("questions").children].forEach((row, index) => {
    row.ariaCurrent = index === session.cursor ? "true" : null;
    const { name } = item.questions[index];
    const [clear, yes, no] = row.querySelectorAll("button");
    yes.ariaPressed = item.answers[name] === true;
    no.ariaPressed = item.answers[name] === false;
    yes.disabled = no.disabled = !item.video;
    clear.disabled = !item.video || typeof item.answers[name] !== "boolean";
    row.querySelector(".optional").hidden = item.required.includes(name);
  });
}

function drawEnd(total, left) {
  const [title, text] = !total
    ? ["Nothing to label here", "The judge's votes were not split on any video that you have yet to label."]
    : left
      ? ["That was the last video", `Still unfinished: ${left} of ${total}.`]
      : ["All done", "Every video in this queue has your labels. You can close this page."];
  $("end-title").textContent = title;
  $("end-text").textContent = text;
  $("end-back").hidden = !total;
  $("end-resume").hidden = !left;
}
