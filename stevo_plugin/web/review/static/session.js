// One person's way through one queue: the open video, the chosen question, and what can be undone.

import { Outbox, request } from "./api.js";
import * as player from "./player.js";
import * as view from "./view.js";

export class Session {
  position = 0;
  cursor = 0;
  item = null;
  busy = false;
  #history = [];
  #outbox = new Outbox(view.showSaving);
  #visit = 0;

  constructor(annotator, queue, entries) {
    Object.assign(this, { annotator, queue, entries });
  }

  get complete() {
    return this.#firstUnanswered() < 0;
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

  /** One past the last position is the closing message. */
  async open(position) {
    if (position < 0 || position > this.entries.length) return;
    const visit = ++this.#visit;
    this.busy = true;
    view.draw(this);
    try {
      await this.#outbox.settled();
      const item = await this.#fetch(position);
      if (visit === this.#visit) this.#show(position, item);
    } catch (error) {
      view.showAlert(error.message);
      // A video that cannot be opened must not bar the way to the next.
      if (visit === this.#visit) this.#show(position, unopened(this.entries[position].id));
    }
  }

  move(by) {
    return this.open(this.position + by);
  }

  finish() {
    if (this.busy || !this.item || !this.complete) return;
    if (this.unconfirmed) this.#save({});
    this.move(1);
  }

  choose(index) {
    if (!this.item?.questions[index]) return;
    this.cursor = index;
    view.draw(this);
  }

  /** True, false, or null to clear. */
  answer(value) {
    const name = this.item?.questions[this.cursor]?.name;
    if (this.busy || !name || !this.item.video) return;
    const before = this.item.answers[name] ?? null;
    if (before !== value) {
      this.#history.push({ position: this.position, version: this.item.version, cursor: this.cursor, name, before });
      this.#save({ [name]: value });
    }
    if (value !== null) this.choose(this.cursor + 1);
  }

  async undo() {
    if (this.busy || !this.canUndo) return;
    const { position, version, cursor, name, before } = this.#history.pop();
    if (position !== this.position) await this.open(position);
    if (this.item?.version !== version) return view.draw(this);
    this.cursor = cursor;
    view.reveal(this);
    this.#save({ [name]: before });
  }

  async #save(answers) {
    const { annotator, queue, item, position } = this;
    Object.assign(item.answers, answers);
    this.entries[position].done = this.complete;
    view.draw(this);
    const saved = await this.#outbox.send(item.id, { annotator, queue, version: item.version, answers });
    // Show what the server holds in place of what it refused.
    if (!saved) await this.open(position);
  }

  #show(position, item) {
    Object.assign(this, { position, item, busy: false });
    history.replaceState(null, "", item ? `#${item.id}` : location.search);
    player.load(item);
    if (item) {
      this.entries[position].done = item.done[this.queue] ?? false;
      this.cursor = Math.max(0, this.#firstUnanswered());
      view.showItem(item);
      // Asking for the next one makes the server check and convert it meanwhile.
      this.#fetch(position + 1).catch(() => null);
    }
    view.draw(this);
    if (this.cursor) view.reveal(this);
  }

  async #fetch(position) {
    const entry = this.entries[position];
    return entry ? request(`/api/items/${entry.id}?${new URLSearchParams({ annotator: this.annotator })}`) : null;
  }

  #firstUnanswered() {
    const { questions, answers, video } = this.item;
    return video ? questions.findIndex(({ name }) => (answers[name] ?? null) === null) : 0;
  }
}

function unopened(id) {
  return { id, times: [], questions: [], answers: {}, done: {} };
}
