// Says, on each part of the page, when its figures are old and what cannot be read.

import { find, show } from "./dom.js";

/** Figures that are older than this are not shown as live, even if no read has failed yet. */
const STALE_MS = 3500;

/** Each cause that the gateway may give, in the words of someone who has to mend it. @type {[RegExp, string][]} */
const CAUSES = [
  [/NATS is not connected/, "the gateway has lost its connection to NATS"],
  [/Redis/, "Redis, which keeps sessions' records, is not answering"],
  [/^ingest cannot answer/, "the ingest service, which takes games' reports, is not answering"],
  [/^the decision engine cannot answer/, "the decision engine is not answering"],
];

/** @param {Error} fault */
export const explain = ({ message }) => CAUSES.find(([sign]) => sign.test(message))?.[1] ?? message;

/** @param {number} ms */
export const age = (ms) => (ms < 120_000 ? `${Math.round(ms / 1000)} s` : `${Math.round(ms / 60_000)} minutes`);

/** One thing that the page reads again and again. Its note is the element `ID-note`, in the card that shows it. */
export class Source {
  /** @type {number | undefined} */
  #readAt;
  /** @type {Error | undefined} */
  #fault;

  /** @param {string} id @param {string} subject what it is, to start a sentence */
  constructor(id, subject) {
    this.noteId = `${id}-note`;
    this.subject = subject;
  }

  get isFresh() {
    return !this.#fault && this.#readAt !== undefined && performance.now() - this.#readAt < STALE_MS;
  }

  /** Records the outcome of a read. @param {Error} [fault] */
  record(fault) {
    this.#fault = fault;
    if (!fault) this.#readAt = performance.now();
    this.showNote();
  }

  reset() {
    [this.#readAt, this.#fault] = [undefined, undefined];
    this.showNote();
  }

  showNote() {
    const isStale = !this.isFresh && (this.#readAt ?? this.#fault) !== undefined;
    const cause = this.#fault ? explain(this.#fault) : "the gateway has not answered";
    const shown = this.#readAt === undefined ? "" : ` What is shown is ${age(performance.now() - this.#readAt)} old.`;
    show(this.noteId, isStale && `${this.subject} cannot be read: ${cause}.${shown}`);
    const card = find(this.noteId, HTMLElement).closest(".card");
    card?.classList.toggle("stale", card.querySelector(".note:not(:empty)") !== null);
  }
}

export const SOURCES = {
  sites: new Source("sites", "The sites"),
  worlds: new Source("worlds", "The worlds"),
  sessions: new Source("sessions", "The sessions"),
  world: new Source("world", "This world"),
  report: new Source("report", "Its latest report"),
  history: new Source("history", "Its history"),
  decisions: new Source("decisions", "Its decisions"),
};
