// Talking to the server. Saves go one at a time, in order, and are retried until it answers.

const RETRY_MS = 1500;

/** The server understood and said no, so asking again cannot help. */
export class Refused extends Error {}

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  // Any other type comes from a proxy or the check of the token, and may pass.
  if (response.headers.get("content-type") !== "application/json") {
    throw new Error(response.status === 401 ? await response.text() : `The server is not ready (HTTP ${response.status}).`);
  }
  const { error } = await response.json();
  throw response.status < 500 ? new Refused(error) : new Error(error);
}

export class Outbox {
  #last = Promise.resolve();
  #waiting = 0;
  #refused = false;
  #report;

  /** `report(state, message)` hears of "saving", "saved" and "failed". */
  constructor(report) {
    this.#report = report;
    addEventListener("beforeunload", (event) => {
      if (this.#waiting) event.preventDefault();
    });
  }

  get idle() {
    return this.#waiting === 0;
  }

  /** Resolves to the label as the server then holds it, or rejects with Refused. */
  send(id, change) {
    if (this.#waiting++ === 0) {
      this.#refused = false;
      this.#report("saving");
    }
    const delivery = this.#last.then(() => this.#deliver(id, change));
    this.#last = delivery.catch(() => null);
    return delivery;
  }

  async settled() {
    while (!this.idle) await this.#last;
  }

  async #deliver(id, change) {
    const options = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(change),
    };
    for (;;) {
      try {
        const label = await request(`/api/items/${id}/answers`, options);
        this.#finish(false);
        return label;
      } catch (error) {
        if (error instanceof Refused) {
          this.#finish(true);
          throw error;
        }
        this.#report("failed", `${error.message} Keep this page open: it goes on trying to save.`);
        await pause();
      }
    }
  }

  /** "Saved" speaks for every change that was waiting, so one refusal among them rules it out. */
  #finish(refused) {
    this.#waiting--;
    this.#refused ||= refused;
    this.#report(this.#refused ? "failed" : this.idle ? "saved" : "saving");
  }
}
