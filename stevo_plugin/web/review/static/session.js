// One person's way through one queue: the open video, the chosen question, and what can be undone.

import { Outbox, Refused, pause, request } from "./api.js";
import * as player from "./player.js";
import * as view from "./view.js";

// A video that fails this often while the server answers is at fault itself.
const MOST_LOADS = 3;

export class Session {
  position = 0;
  cursor = 0;
  item = null;
  busy = false;
  #history = [];
  #outbox = new Outbox(view.showSaving);
  #otherTabs = new BroadcastChannel("labels");
  // These count openings and changes, so that a reply which was overtaken by either is dropped.
  #visit = 0;
  #changes = 0;
  #loads = 0;

  constructor(annotator, queue, entries) {
    Object.assign(this, { annotator, queue, entries });
    this.#otherTabs.onmessage = () => this.refresh({ progress: true });
  }

  get complete() {
    const { questions, required, video } = this.item;
    return Boolean(video) && questions.every(({ name }) => this.#answerTo(name) !== null || !required.includes(name));
  }

  /** Answers that were given elsewhere count for the random sample only once they are seen in it. */
  get unconfirmed() {
    return this.complete && !this.entries[this.position].done;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  resume(id) {
    const named = this.entries.findIndex((entry) => entry.id === id);
    const unfinished = this.entries.findIndex((entry) => !entry.done);
    return this.open([named, unfinished, this.entries.length].find((position) => position >= 0));
  }

  /** One past the last position is the closing message. It keeps trying until the person goes elsewhere. */
  async open(position, { cursor, loads = 1 } = {}) {
    if (position < 0 || position > this.entries.length) return;
    const visit = ++this.#visit;
    this.#loads = loads;
    this.busy = true;
    view.draw(this);
    await this.#outbox.settled();
    for (let tries = 0; visit === this.#visit; tries++) {
      try {
        const item = await this.#fetch(position);
        if (visit !== this.#visit) return;
        view.showAlert();
        return this.#show(position, this.#loads > MOST_LOADS ? unplayable(item) : item, cursor);
      } catch (error) {
        if (visit !== this.#visit) return;
        const refused = error instanceof Refused;
        view.showAlert(refused ? error.message : `${error.message} This page goes on trying.`);
        // A video that cannot be opened must not bar the way to the others.
        if (refused || !tries) this.#show(position, unopened(this.entries[position].id, !refused));
        if (refused) return;
        this.#loads = 1;
        await pause();
      }
    }
  }

  /** The browser does not say whether the video or the connection failed, so the server is asked again. */
  mediaFailed() {
    if (this.busy || !this.item?.video) return;
    if (this.#loads >= MOST_LOADS && !player.failed()) return;
    this.open(this.position, { cursor: this.cursor, loads: this.#loads + 1 });
  }

  /** Take up what this person changed in another tab or on another device. */
  async refresh({ progress = false } = {}) {
    if (this.busy || !this.#outbox.idle) return;
    const [visit, changes] = [this.#visit, this.#changes];
    const asked = [this.item?.version && this.#fetch(this.position), progress && request(`/api/queues?${this.#query}`)];
    const [item, all] = await Promise.all(asked).catch(() => []);
    if (visit !== this.#visit || changes !== this.#changes) return;
    const done = new Map(all ? all.queues[this.queue].map((entry) => [entry.id, entry.done]) : []);
    for (const entry of this.entries) entry.done = done.get(entry.id) ?? entry.done;
    if (item && item.version === this.item.version) this.#adopt(this.position, this.item, item);
    view.draw(this);
  }

  move(by) {
    return this.open(this.position + by);
  }

  finish() {
    if (this.busy || !this.item || !this.complete) return;
    if (this.unconfirmed) this.#save(this.position, this.item, {});
    this.move(1);
  }

  choose(index) {
    if (!this.item?.questions[index]) return;
    this.cursor = index;
    view.draw(this);
  }

  /** True, false, or null to clear. */
  answer(value) {
    const { item, position, cursor } = this;
    const name = item?.questions[cursor]?.name;
    if (this.busy || !name || !item.video) return;
    const before = this.#answerTo(name);
    const step = { position, item, cursor, name, before };
    if (before !== value) this.#history.push(step);
    // An answer that looks unchanged is sent too, since another tab may have changed it.
    this.#save(position, item, { [name]: value }, step);
    if (value !== null) this.choose(cursor + 1);
  }

  /** It is sent first, so that it does not depend on its video opening. */
  undo() {
    if (!this.canUndo) return;
    const { position, item, cursor, name, before } = this.#history.pop();
    const sameVideo = position === this.position && item.version === this.item.version;
    const shown = sameVideo && !this.busy;
    // Opening waits for the server, so meanwhile the video's answers are shown as they were left.
    if (!shown) this.#show(position, sameVideo ? this.item : item, cursor);
    this.#save(position, this.item, { [name]: before });
    if (!shown) return this.open(position, { cursor });
    this.choose(cursor);
    view.reveal(this);
  }

  async #save(position, item, answers, step) {
    const { annotator, queue } = this;
    const changes = ++this.#changes;
    Object.assign(item.answers, answers);
    if (item === this.item) this.entries[position].done = this.complete;
    view.draw(this);
    try {
      const label = await this.#outbox.send(item.id, { annotator, queue, version: item.version, answers });
      // With later changes on their way, the reply lacks them.
      if (changes === this.#changes) this.#adopt(position, item, label);
      else if (item !== this.item) this.entries[position].done = label.done[queue];
      this.#otherTabs.postMessage(null);
      view.draw(this);
    } catch (error) {
      this.#history = this.#history.filter((each) => each !== step);
      view.addRefusal(`A change to video ${position + 1} was not saved. ${error.message}`);
      await this.open(position);
    }
  }

  #adopt(position, item, { answers, required, unreadable, done }) {
    Object.assign(item, { answers, required, unreadable, done });
    this.entries[position].done = done[this.queue] ?? this.entries[position].done;
  }

  #show(position, item, cursor) {
    Object.assign(this, { position, item, busy: false });
    history.replaceState(null, "", item ? `#${item.id}` : location.search);
    player.load(item);
    if (item) {
      this.#adopt(position, item, item);
      this.cursor = cursor ?? Math.max(0, item.questions.findIndex(({ name }) => this.#answerTo(name) === null));
      view.showItem(item);
      // Asking for the next one makes the server check and convert it meanwhile.
      if (item.version) this.#fetch(position + 1).catch(() => null);
    }
    view.draw(this);
    if (this.cursor) view.reveal(this);
  }

  get #query() {
    return new URLSearchParams({ annotator: this.annotator });
  }

  async #fetch(position) {
    const entry = this.entries[position];
    return entry ? request(`/api/items/${entry.id}?${this.#query}`) : null;
  }

  #answerTo(name) {
    return Object.hasOwn(this.item.answers, name) ? this.item.answers[name] : null;
  }
}

function unplayable(item) {
  return { ...item, video: null, times: [] };
}

function unopened(id, waiting) {
  return { id, waiting, times: [], questions: [], answers: {}, required: [], done: {} };
}
