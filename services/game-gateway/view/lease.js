// The client's end of one lease: it acknowledges packets, puts the proxy's notes in order, and says its wish until that is answered.

import { Stage } from "./stage.js";
import { bigEndian, decode, encode, join, NOTE, PACKET, Reader, sized } from "./wire.js";

/** @typedef {{isLive?: boolean, isWhole?: boolean, hasAvatar?: boolean, objects?: number, coarseness?: number, focus: number[], sites: string[]}} Standing */

export const EPOCH = 1;
const SEGMENT_BYTES = 800;
const WISH_PERIOD_MS = 250;
const MAX_RUNS = 24;
const REMEMBERED_PACKETS = 500;
/** The proxy's clock is taken to fall behind by this share, so that a slower route or a drift is followed. */
const CLOCK_LEAK = 0.005;

export class Lease {
  /** @type {Standing | undefined} */
  standing;
  /** Why the proxy has ended it. @type {string | undefined} */
  ending;
  /** Its worker would like to be rid of it. */
  isLeaving = false;
  isReleased = false;
  #notes = 0;
  #number = 0;
  #wishAt = 0;
  /** The packets that have come, the newest first. @type {{first: number, last: number}[]} */
  #runs = [];
  #newestAt = 0;
  /** Of the reliable stream: how much has come in order, what of that is unread, and what came early. */
  #offset = 0;
  #unread = new Uint8Array();
  /** @type {Map<number, Uint8Array>} */
  #early = new Map();
  /** The proxy's time on the packet that came soonest, and when that came. */
  #clock = { theirs: -Infinity, ours: 0 };

  /** @param {{worker: string, lease: number}} ticket @param {Record<string, unknown>} wish @param {Stage | undefined} earlier @param {number} now */
  constructor(ticket, wish, earlier, now) {
    this.ticket = ticket;
    this.opened = now;
    this.heard = now;
    this.stage = new Stage(earlier);
    this.wish = sized(encode(NOTE, { render: { wish: { ...wish, meshes: this.stage.brought.keys() } } }));
  }

  /** The proxy's time that is to be shown. @param {number} now */
  time(now) {
    return this.#clock.theirs + (now - this.#clock.ours) * (1 - CLOCK_LEAK);
  }

  /** @param {Uint8Array} bytes @param {number} now */
  receive(bytes, now) {
    const { epoch, number, segment, state } = decode(PACKET, bytes);
    if (epoch !== EPOCH || !number) return;
    this.heard = now;
    this.#count(number, now);
    if (segment) this.#read(segment.offset ?? 0, segment.data);
    if (!state) return;
    if (state.tick > this.time(now)) this.#clock = { theirs: state.tick, ours: now };
    this.stage.execute(new Reader(state.samples), state.tick);
  }

  /** @param {number} number @param {number} now */
  #count(number, now) {
    const runs = [...this.#runs, { first: number, last: number }].sort((a, b) => b.last - a.last);
    if (runs[0]?.last === number) this.#newestAt = now;
    this.#runs = [];
    for (const run of runs) {
      const above = this.#runs.at(-1);
      if (above && run.last >= above.first - 1) above.first = Math.min(above.first, run.first);
      else if (this.#runs.length < MAX_RUNS && run.last > number - REMEMBERED_PACKETS) this.#runs.push(run);
    }
  }

  /** @param {number} offset @param {Uint8Array} data */
  #read(offset, data) {
    if (data.length > (this.#early.get(offset)?.length ?? 0)) this.#early.set(offset, data);
    if (offset > this.#offset) return;
    for (const [start, bytes] of [...this.#early].sort(([a], [b]) => a - b)) {
      if (start > this.#offset) break;
      const fresh = bytes.subarray(this.#offset - start);
      [this.#unread, this.#offset] = [join(this.#unread, fresh), this.#offset + fresh.length];
      this.#early.delete(start);
    }
    while (this.#unread.subarray(0, 5).some((byte) => byte < 128)) {
      const reader = new Reader(this.#unread);
      const end = reader.uint() + reader.at;
      if (end > this.#unread.length) return;
      this.#hear(decode(NOTE, this.#unread.slice(reader.at, end)));
      this.#unread = this.#unread.subarray(end);
    }
  }

  /** @param {Record<string, any>} note */
  #hear({ render, failed, draining, retiring }) {
    this.ending ??= failed;
    this.isLeaving ||= Boolean(draining ?? retiring);
    if (!render) return;
    this.#notes += 1;
    this.standing = render.standing ?? this.standing;
    this.stage.hear(render);
  }

  /** The datagrams that are due. @param {Record<string, unknown>} inputs @param {number} now */
  datagrams(inputs, now) {
    const runs = this.#runs.flatMap(({ first, last }, at) => [...this.#runs.slice(0, at).slice(-1).map((above) => above.first - last - 1), last - first + 1]);
    const ack = this.#runs[0] && { largest: this.#runs[0].last, delayUs: Math.min(now - this.#newestAt, 1e6) * 1000, runs };
    /** @type {({offset: number, data: number[]} | undefined)[]} */
    let segments = [undefined];
    if (!this.standing && now >= this.#wishAt) {
      this.#wishAt = now + WISH_PERIOD_MS;
      const starts = Array.from({ length: Math.ceil(this.wish.length / SEGMENT_BYTES) }, (_, at) => at * SEGMENT_BYTES);
      segments = starts.map((offset) => ({ offset, data: this.wish.slice(offset, offset + SEGMENT_BYTES) }));
    }
    const packet = { epoch: EPOCH, ack, inputs: { ...inputs, notes: this.#notes } };
    return segments.map((segment) => [...bigEndian(this.ticket.lease), ...encode(PACKET, { ...packet, segment, number: ++this.#number })]);
  }
}
