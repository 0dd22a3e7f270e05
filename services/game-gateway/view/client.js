// A thin client's session: it keeps a connection, and on that a lease at a render proxy. The last picture stays until the next lease has its own.

import { connect } from "./connection.js";
import { EPOCH, Lease } from "./lease.js";
import { bigEndian, viewOf } from "./wire.js";

/** @typedef {import("./connection.js").Credentials} Credentials */
/** @import { received, sent } from "./generated/codecs.js" */

const FPS = 60;
const RETRY_MS = 1500;
const LONGEST_RETRY_MS = 30_000;
const REPORT_MS = 1000;
const REVIEW_MS = 3000;
const SILENCE_MS = 1500;
/** A connection can die with no word of it. One that lives answers a probe in each second. */
const DEAD_MS = 4000;
/** A longer gap between two turns is the page's own hitch, and says nothing of the proxy. */
const LONGEST_TURN_MS = 200;
/** The longest that an old lease is held beside a new one. Its picture stays until the new one has something to show. */
const OVERLAP_MS = 4000;
/** A game that has sent nothing for this long is given up, so that its proxy is not held for nothing. */
const PATIENCE_MS = 15_000;
/** The time for a release to leave, before the connection is closed. */
const FAREWELL_MS = 500;
/** Until the proxy has said how many there are. */
const USUAL_OBJECTS = 1000;

export class Client {
  /** What keeps it from having a proxy. */
  trouble = "Connecting";
  /** It will not try again. */
  hasEnded = false;
  bytes = 0;
  fps = 0;
  rttMs = 0;
  site = "";
  /** @type {import("./connection.js").Connection | undefined} */
  connection;
  /** The newest, and the one that is on screen until that is ready. @type {Lease | undefined} */
  #lease;
  /** @type {Lease | undefined} */
  #old;
  /** @type {sent.Group["tier"]} */
  #tier = 0;
  /** When each is next due. */
  #due = { connect: 0, ask: 0, report: 0, review: 0, renew: Infinity };
  #failures = 0;
  #turnedAt = 0;
  #silentMs = 0;
  /** For how long the proxy has heard nothing from the game. */
  #unheardMs = 0;
  #hasSeenGame = false;
  #hangUp = () => {};
  /** When the old lease was given up for its silence, if that was why. */
  #doubtedAt = Infinity;

  /** @param {() => Promise<Credentials>} credentials @param {string} transport @param {sent.Wish} wish */
  constructor(credentials, transport, wish) {
    this.credentials = credentials;
    this.transport = transport;
    this.wish = wish;
  }

  get shown() {
    return this.#old ?? this.#lease;
  }

  /** What the newest proxy says. */
  get standing() {
    return this.#lease?.standing ?? this.#old?.standing;
  }

  get #leases() {
    return [this.#old, this.#lease].filter((lease) => lease !== undefined);
  }

  /** @param {"connect" | "ask" | "report" | "review" | "renew"} job @param {number} now @param {number} period */
  #isDue(job, now, period) {
    if (now < this.#due[job]) return false;
    this.#due[job] = now + period;
    return true;
  }

  async #connect() {
    /** @type {import("./connection.js").Connection | undefined} */
    let connection;
    const closed = (waitMs = Math.min(250 * 2 ** this.#failures, LONGEST_RETRY_MS) * (1 + Math.random())) => {
      if (connection !== this.connection) return;
      [this.connection, this.site, this.#due.connect, this.#failures] = [undefined, "", performance.now() + waitMs, this.#failures + 1];
      this.trouble ||= "The connection is lost. Connecting again";
      connection?.close();
    };
    try {
      const credentials = await this.credentials();
      connection = this.connection = await connect(credentials, this.transport, {
        message: (message) => void (connection === this.connection && this.#hear(message, performance.now(), closed)),
        datagram: (datagram) => this.#receive(datagram, performance.now()),
        closed: () => closed(),
      });
      [this.#silentMs, this.#hangUp] = [0, closed];
      connection.say({ hello: { minVersion: 1, maxVersion: 1, capabilities: ["render"], token: credentials.token } });
    } catch (fault) {
      this.trouble = `Cannot connect, and will keep trying: ${/** @type {Error} */ (fault).message}`;
      closed();
    }
  }

  /** @param {received.ToGame} message @param {number} now @param {(waitMs?: number) => void} close */
  #hear({ welcome, renewed, rejection, goAway, decision, opened, refusal }, now, close) {
    this.#silentMs = 0;
    if (welcome ?? renewed) this.#due.renew = now + (2000 / 3) * Number(welcome?.tokenTtlS ?? renewed);
    if (welcome) {
      [this.site, this.#failures, this.#due.ask, this.trouble] = [welcome.site, 0, now, this.#lease ? "" : "Starting the picture"];
      for (const lease of this.#leases) this.connection?.say({ attach: lease.ticket });
    } else if (rejection) {
      this.trouble = `The server has turned this page away: ${rejection.reason}`;
      close(rejection.retryAfterMs || undefined);
    } else if (goAway) {
      close(500 * Math.random());
    } else if (decision?.isFalsePositive) {
      this.#lose(decision.reason);
    } else if (decision && !this.#lease) {
      if (decision.grant) this.#open({ grant: decision.grant });
      else this.trouble = `Waiting for a server to draw the picture: ${decision.reason}`;
      this.#tier = decision.site?.tier || this.#tier;
    } else if (opened && (this.hasEnded || (this.#lease && !this.#lease.isLeaving))) {
      this.connection?.say({ release: opened });
    } else if (opened) {
      const lease = new Lease(opened, this.wish, this.shown?.stage, now);
      this.#release(this.#old && this.#lease);
      [this.#old, this.#lease, this.trouble] = [this.shown, lease, ""];
    } else if (refusal && (!this.#lease || this.#lease.ticket.lease === refusal.lease)) {
      this.#lose(refusal.reason);
    }
  }

  /** @param {Uint8Array} datagram @param {number} now */
  #receive(datagram, now) {
    const view = viewOf(datagram);
    [this.bytes, this.#silentMs] = [this.bytes + datagram.length, 0];
    if (view.getUint32(0) === 0) this.rttMs = ((now >>> 0) - view.getUint32(4)) >>> 0;
    else this.#leases.find(({ ticket }) => ticket.lease === view.getUint32(0))?.receive(datagram.subarray(4), now);
  }

  /** @param {Lease | undefined} lease */
  #release(lease) {
    if (!lease || lease.isReleased) return;
    lease.isReleased = true;
    this.connection?.say({ release: lease.ticket });
  }

  /** A lease that is lost is not released until its successor is shown, or the avatar would leave its world. @param {string} reason */
  #lose(reason, doubtedAt = Infinity) {
    if (!this.#old) this.#doubtedAt = doubtedAt;
    this.#release(this.#old && this.#lease);
    [this.#old, this.#lease, this.trouble] = [this.shown, undefined, `Waiting for a server to draw the picture: ${reason}`];
  }

  #group(isPlaced = false) {
    const objects = this.shown?.standing?.objects || USUAL_OBJECTS;
    return { name: "view", kind: "render", objects, awake: objects, tickHz: FPS, ...(isPlaced && { tier: this.#tier, site: this.site }) };
  }

  /** @param {{grant: string} | {replaces: received.Ticket}} permission */
  #open(permission) {
    this.connection?.say({ open: { lease: 1 + Math.floor(Math.random() * 2 ** 31), epoch: EPOCH, group: this.#group(), ...permission } });
  }

  /** Call it about 30 times a second. @param {sent.Inputs} inputs @param {number} now */
  turn(inputs, now) {
    const [connection, lease, gap] = [this.connection, this.#lease, now - this.#turnedAt];
    this.#turnedAt = now;
    if (lease && (gap > LONGEST_TURN_MS || !this.site)) lease.heard = Math.min(lease.heard + gap, now);
    if (this.hasEnded) return;
    if (this.#isDue("connect", now, Infinity)) void this.#connect();
    this.#silentMs += Math.min(gap, LONGEST_TURN_MS);
    if (connection && this.#silentMs > DEAD_MS) return this.#hangUp();
    if (!connection || !this.site) return;
    if (this.#isDue("renew", now, REVIEW_MS)) this.credentials().then(({ token }) => connection.say({ renew: token }), console.warn);

    for (const one of this.#leases) if (one === lease || now < one.heard + SILENCE_MS) one.datagrams(inputs, now).forEach(connection.send);
    if (lease?.ending !== undefined) return this.end(`The picture has stopped: ${lease.ending}`);
    const { isSilent = false, isLive = false, sites = [] } = lease?.standing ?? {};
    this.#hasSeenGame ||= isLive;
    this.#unheardMs = isSilent && sites.every((site) => site === this.site) ? this.#unheardMs + Math.min(gap, SILENCE_MS) : 0;
    if (this.#unheardMs > PATIENCE_MS) return this.end(this.#hasSeenGame ? "The game has ended, or has lost its connection" : "There is no game at this link. It has ended, or the link is wrong");
    if (lease && now > lease.heard + SILENCE_MS) {
      this.#lose("the last one has fallen silent", now);
    } else if (this.#old && !lease && !this.#old.isReleased && this.#old.heard > this.#doubtedAt) {
      [this.#old, this.#lease, this.#doubtedAt, this.trouble] = [undefined, this.#old, Infinity, ""];
    } else if (this.#old && lease && (lease.standing?.isWhole || now > lease.opened + OVERLAP_MS)) {
      this.#release(this.#old);
      if (lease.standing?.isLive) this.#old = undefined;
    }

    const group = this.#group(Boolean(this.#lease));
    const report = { fps: this.fps, targetFps: FPS, rttMs: this.rttMs, groups: [group], isSuspended: document.hidden };
    // What it views is at its gateway's site, and never leaves that site's bus.
    const ask = { request: 1n, group, fps: this.fps, report, isPinned: true, onlyAt: this.site };
    if (this.#isDue("report", now, REPORT_MS)) {
      connection.say({ report });
      connection.send([...bigEndian(0), ...bigEndian(now)]);
    }
    if (!this.#lease && this.#isDue("ask", now, RETRY_MS)) connection.say({ ask });
    if (this.#lease?.isLeaving && this.#isDue("ask", now, RETRY_MS)) this.#open({ replaces: this.#lease.ticket });
    // This is how the operator knows that the worker is still wanted.
    if (this.#lease && this.#isDue("review", now, REVIEW_MS)) connection.say({ ask: { ...ask, review: {} } });
  }

  /** @param {string} why */
  end(why) {
    this.#leases.forEach((lease) => this.#release(lease));
    [this.hasEnded, this.trouble] = [true, why];
    setTimeout(() => this.#hangUp(), FAREWELL_MS);
  }
}
