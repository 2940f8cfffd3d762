// Signing in, and tying keys and buttons to the session.

import { request } from "./api.js";
import * as player from "./player.js";
import { Session } from "./session.js";
import { $, reveal, showAlert, showHeader } from "./view.js";

function listenToKeys(session) {
  const answer = (value) => {
    session.answer(value);
    reveal(session);
  };
  const choose = (by) => {
    session.choose(session.cursor + by);
    reveal(session);
  };
  const repeatable = {
    arrowleft: (event) => player.step(event.shiftKey ? -10 : -1),
    arrowright: (event) => player.step(event.shiftKey ? 10 : 1),
    arrowup: () => choose(-1),
    arrowdown: () => choose(1),
  };
  const actions = {
    ...repeatable,
    y: () => answer(true),
    n: () => answer(false),
    backspace: () => answer(null),
    u: () => session.undo(),
    enter: () => session.finish(),
    "[": () => session.move(-1),
    "]": () => session.move(1),
    " ": player.togglePlay,
    s: player.nextSpeed,
    "?": () => $("keys").showModal(),
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    // Some layouts need Alt or AltGr for brackets.
    const modified = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(key));
    const pressesControl = ["enter", " "].includes(key) && event.target.matches("a, button, summary");
    if (!actions[key] || modified || pressesControl || $("keys").open) return;
    event.preventDefault();
    if (!event.repeat || repeatable[key]) actions[key](event);
  });
}

function listenToClicks(session) {
  const actions = {
    previous: () => session.move(-1),
    next: () => (session.complete ? session.finish() : session.move(1)),
    undo: () => session.undo(),
    skipped: () => session.resume(),
    "end-back": () => session.move(-1),
    "end-resume": () => session.resume(),
    "show-keys": () => $("keys").showModal(),
  };
  for (const [id, action] of Object.entries(actions)) $(id).addEventListener("click", action);
  $("questions").addEventListener("click", ({ target }) => {
    session.choose(Number(target.closest(".question")?.dataset.index));
    if (target.dataset.answer) session.answer(target.ariaPressed === "true" ? null : target.dataset.answer === "true");
  });
  // A button that the mouse pressed must not keep Space and Enter for itself.
  addEventListener("mousedown", (event) => event.target.closest("button, summary") && event.preventDefault());
}

function askName(name) {
  $("welcome").hidden = false;
  $("name").value = name;
  $("name").focus();
}

async function start() {
  const query = new URLSearchParams(location.search);
  const name = query.get("annotator") ?? "";
  if (!name) return askName(name);
  try {
    const { annotator, queues } = await request(`/api/queues?${new URLSearchParams({ annotator: name })}`);
    const queue = query.get("queue") === "split" ? "split" : "random";
    const session = new Session(annotator, queue, queues[queue]);
    showHeader(session);
    $("intended-box").open = matchMedia("(min-width: 901px)").matches;
    listenToKeys(session);
    listenToClicks(session);
    await session.resume(location.hash.slice(1));
  } catch (error) {
    showAlert(error.message);
    askName(name);
  }
}

start();
