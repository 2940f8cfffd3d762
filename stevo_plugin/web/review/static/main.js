// Signing in, and tying keys and buttons to the session.

import { request } from "./api.js";
import * as player from "./player.js";
import { Session } from "./session.js";
import { $, dismissRefusals, reveal, showAlert, showHeader } from "./view.js";

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 24;
const REFRESH_MS = 5000;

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
    // On an answer that is already given, Enter has nothing to press, so it goes on as it does elsewhere.
    const goesOn = key === "enter" && event.target.ariaPressed === "true";
    if (!actions[key] || modified || (pressesControl && !goesOn) || $("keys").open) return;
    event.preventDefault();
    if (!goesOn) releaseFocus();
    if (!event.repeat || repeatable[key]) actions[key](event);
  });
}

function listenToClicks(session) {
  const moves = {
    previous: () => session.move(-1),
    next: () => (session.complete ? session.finish() : session.move(1)),
    undo: () => session.undo(),
    skipped: () => session.resume(),
    "end-back": () => session.move(-1),
    "end-resume": () => session.resume(),
  };
  let lastMove = null;
  for (const [id, move] of Object.entries(moves)) {
    $(id).addEventListener("click", (event) => {
      lastMove = event;
      move();
    });
  }
  // After a move, the second click of a pair would act on another video, whatever it lands on.
  addEventListener("click", (event) => repeats(event, lastMove) && event.stopPropagation(), { capture: true });
  $("show-keys").addEventListener("click", () => $("keys").showModal());
  $("dismiss").addEventListener("click", dismissRefusals);
  const chooseRow = ({ target }) => session.choose(Number(target.closest(".question")?.dataset.index));
  $("questions").addEventListener("focusin", chooseRow);
  $("questions").addEventListener("click", (event) => {
    chooseRow(event);
    if (event.target.dataset.answer) session.answer(JSON.parse(event.target.dataset.answer));
  });
  addEventListener("mousedown", (event) => {
    if (!event.target.closest("#work :is(button, summary), #end button, #show-keys, #dismiss")) return;
    event.preventDefault();
    releaseFocus();
  });
}

/** A key's click has no `detail`, and a second tap may count as a first. */
function repeats(click, first) {
  if (!first?.detail || !click.detail) return false;
  const near = Math.hypot(click.clientX - first.clientX, click.clientY - first.clientY) < DOUBLE_CLICK_PIXELS;
  return near && click.timeStamp - first.timeStamp < DOUBLE_CLICK_MS;
}

/** Once the person works by other means, a focused button must not keep Space and Enter for itself. */
function releaseFocus() {
  document.activeElement?.closest("a, button, summary")?.blur();
}

function keepFresh(session) {
  const refresh = (options) => document.hidden || session.refresh(options);
  addEventListener("focus", () => refresh({ progress: true }));
  document.addEventListener("visibilitychange", () => refresh({ progress: true }));
  setInterval(refresh, REFRESH_MS);
  for (const id of ["video", "frame"]) $(id).addEventListener("error", () => session.mediaFailed());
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
    keepFresh(session);
    await session.resume(location.hash.slice(1));
  } catch (error) {
    showAlert(error.message);
    askName(name);
  }
}

start();
