// Talking to the server. Saves go one at a time, in order, and are retried until it answers.

const RETRY_MS = 1500;

export class Refused extends Error {}

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type") === "application/json";
  const message = isJson ? (await response.json()).error : await response.text();
  // A token can be renewed in another tab, so those saves are worth keeping.
  throw response.status < 500 && response.status !== 401 ? new Refused(message) : new Error(message);
}

export class Outbox {
  #last = Promise.resolve();
  #waiting = 0;
  #report;

  /** `report(state, message)` hears of "saving", "saved" and "failed". */
  constructor(report) {
    this.#report = report;
    addEventListener("beforeunload", (event) => {
      if (this.#waiting) event.preventDefault();
    });
  }

  /** Resolves to false if the server refused the change. */
  send(id, change) {
    if (this.#waiting++ === 0) this.#report("saving");
    this.#last = this.#last.then(() => this.#deliver(id, change));
    return this.#last;
  }

  settled() {
    return this.#last;
  }

  async #deliver(id, change) {
    const options = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(change),
    };
    for (;;) {
      try {
        await request(`/api/items/${id}/answers`, options);
        this.#report(--this.#waiting ? "saving" : "saved");
        return true;
      } catch (error) {
        if (error instanceof Refused) {
          this.#waiting--;
          this.#report("failed", error.message);
          return false;
        }
        this.#report("failed", `${error.message} Keep this page open: it goes on trying to save.`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}
