// The client's end of one lease: it acknowledges packets, puts the proxy's notes in order, and says its wish until that is answered.

import { received, sent } from "./generated/codecs.js";
import { Stage } from "./stage.js";
import { join } from "./sockets.js";
import { bigEndian, Reader, sized } from "./wire.js";

export const EPOCH = 1n;
const SEGMENT_BYTES = 800;
const WISH_PERIOD_MS = 250;
const MAX_RUNS = 24;
const REMEMBERED_PACKETS = 500;
/** The proxy's clock is taken to fall behind by this share, so that a slower route or a drift is followed. */
const CLOCK_LEAK = 0.005;

export class Lease {
  /** @type {received.StreamStatus | undefined} */
  standing;
  /** Why the proxy has ended it. @type {string | undefined} */
  ending;
  /** Its worker would like to be rid of it. */
  isLeaving = false;
  isReleased = false;
  #notes = 0n;
  #number = 0n;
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

  /** @param {received.Ticket} ticket @param {sent.Wish} wish @param {Stage | undefined} earlier @param {number} now */
  constructor(ticket, wish, earlier, now) {
    this.ticket = ticket;
    this.opened = now;
    this.heard = now;
    this.stage = new Stage(earlier);
    const render = sent.RenderNote.encode({ wish: { ...wish, meshes: [...this.stage.brought.keys()] } }).finish();
    this.wish = sized(sent.Note.encode({ render }).finish());
  }

  /** The proxy's time that is to be shown. @param {number} now */
  time(now) {
    return this.#clock.theirs + (now - this.#clock.ours) * (1 - CLOCK_LEAK);
  }

  /** @param {Uint8Array} bytes @param {number} now */
  receive(bytes, now) {
    const { epoch, number, segment, state } = received.Packet.decode(bytes);
    if (epoch !== EPOCH || !number) return;
    this.heard = now;
    this.#count(Number(number), now);
    if (segment) this.#read(Number(segment.offset), segment.data);
    if (!state) return;
    const builtMs = Number(state.tick);
    if (builtMs > this.time(now)) this.#clock = { theirs: builtMs, ours: now };
    this.stage.execute(new Reader(state.samples), builtMs);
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
      const end = reader.uint32() + reader.pos;
      if (end > this.#unread.length) return;
      this.#hear(received.Note.decode(this.#unread.slice(reader.pos, end)));
      this.#unread = this.#unread.subarray(end);
    }
  }

  /** @param {received.Note} note */
  #hear({ render, failed, draining, retiring }) {
    this.ending ??= failed;
    this.isLeaving ||= Boolean(draining ?? retiring);
    if (!render) return;
    this.#notes += 1n;
    const note = received.RenderNote.decode(render);
    this.standing = note.streamStatus ?? this.standing;
    this.stage.hear(note);
  }

  /** The datagrams that are due. @param {sent.Inputs} inputs @param {number} now */
  datagrams(inputs, now) {
    const runs = this.#runs.flatMap(({ first, last }, at) => [...this.#runs.slice(0, at).slice(-1).map((above) => above.first - last - 1), last - first + 1]);
    const delayUs = Math.round(Math.min(now - this.#newestAt, 1e6) * 1000);
    const ack = this.#runs[0] && { largest: BigInt(this.#runs[0].last), delayUs, runs: runs.map(BigInt) };
    /** @type {sent.Packet["segment"][]} */
    let segments = [undefined];
    if (!this.standing && now >= this.#wishAt) {
      this.#wishAt = now + WISH_PERIOD_MS;
      const starts = Array.from({ length: Math.ceil(this.wish.length / SEGMENT_BYTES) }, (_, at) => at * SEGMENT_BYTES);
      segments = starts.map((offset) => ({ offset: BigInt(offset), data: this.wish.subarray(offset, offset + SEGMENT_BYTES) }));
    }
    const packet = { epoch: EPOCH, ack, inputs: sent.Inputs.encode({ ...inputs, notes: this.#notes }).finish() };
    return segments.map((segment) => [...bigEndian(this.ticket.lease), ...sent.Packet.encode({ ...packet, segment, number: ++this.#number }).finish()]);
  }
}
