// A session: its module, its connection, its spare cores and its frames.

import type { Credentials, FetchCredentials } from "./credentials.js";
import { type SessionEvent, sessionEvent, takeEvents } from "./events.js";
import * as abi from "./generated/abi.js";
import { groupConfig, type GroupOptions } from "./group.js";
import { FoglineError, type Functions, Library } from "./library.js";
import { type EmulatedLink, Network } from "./network.js";
import { inBackground } from "./node.js";
import { OwnEngineGroup } from "./own-engine-group.js";
import { Shapes } from "./shapes.js";
import { defaultSpareCores, SpareCores } from "./spare-cores.js";

const TICK_MS = 100;
/** A game has paused once this many ticks have come with no frame. A slow frame holds the ticks up too. */
const PAUSED_TICKS = 3;

export interface SessionOptions extends Partial<Pick<abi.Config, "targetFps" | "minFps" | "lodSteps" | "transport" | "hasLiveView">> {
  /** Without these, the session uses only spare cores. */
  credentials?: Credentials | FetchCredentials;
  /** How many Web Workers it may start. By default, one for each of the device's cores but the game's own, up to four. */
  spareCores?: number;
}

export interface Connection {
  session: string;
  site: string;
  transport: abi.Transport;
  /** The round trip, in seconds. */
  rtt: number;
}

/** One running game. Times are in seconds. */
export class BaseSession {
  protected library!: Library;
  protected handle = 0n;
  protected shapes!: Shapes;
  #network = new Network((work) => this.#enter(work));
  #spareCores!: SpareCores;
  #ticker: ReturnType<typeof setInterval> | undefined;
  #hasEnded = false;
  #fetch: FetchCredentials | undefined;
  #credentials: Credentials | undefined;
  #isFetching = false;
  #ownEvents: SessionEvent[] = [];
  #ticksSinceFrame = 0;
  #lastFrameMs: number | undefined;
  /** For how long the main thread was busy from the start of the last frame, once that is known. */
  #busyMs: number | undefined;
  #isSuspendedByGame = false;
  #isSuspended = false;

  protected async open(module: WebAssembly.Module, { credentials, spareCores = defaultSpareCores(), ...options }: SessionOptions): Promise<this> {
    if (!Number.isInteger(spareCores) || spareCores < 0) throw new FoglineError(`spareCores is ${spareCores}, and must be a whole number from 0`, "badArgument");
    this.#spareCores = new SpareCores(spareCores, (lease, packet) => this.#enter((functions) => functions.fogline_page_lease_packet(lease, ...library.slice(packet))));
    const library = await Library.start(module, (started) => ({
      ...this.#network.imports(started),
      ...this.#spareCores.imports(started),
      fetch_credentials: () => queueMicrotask(() => void this.#fetchCredentials()),
    }));
    this.library = library;
    this.shapes = new Shapes(library);
    library.onCrash = () => this.#end();
    this.handle = library.make((functions, out) => {
      const config = library.struct(abi.CONFIG);
      library.check(functions.fogline_config_init(config));
      abi.CONFIG.write(library.view, config, { ...options, spareCores: spareCores || -1 });
      return functions.fogline_session_start(config, out);
    });
    if (credentials) this.connect(credentials);
    this.#ticker = inBackground(setInterval(() => this.#tick(), TICK_MS));
    return this;
  }

  /** Connects in the background, or renews the token. The session reconnects for as long as it lives. */
  connect(credentials: Credentials | FetchCredentials): void {
    this.#fetch = typeof credentials === "function" ? credentials : undefined;
    if (typeof credentials === "function") void this.#fetchCredentials();
    else this.#renew(credentials);
  }

  /** The connection to the gateway, or undefined while that is out of reach. */
  connection(): Connection | undefined {
    const found = this.library.get(abi.CONNECTION, (functions, out) => functions.fogline_session_connection(this.handle, out));
    return found && { ...found, session: this.library.text(found.session), site: this.library.text(found.site) };
  }

  /** The seconds since the last frame began. It is 0 before the first, and after a pause. */
  sinceLastFrame(): number {
    return this.#lastFrameMs === undefined ? 0 : (performance.now() - this.#lastFrameMs) / 1000;
  }

  /**
   * Advances every group. Call it once in each frame. `elapsed` is the frame's whole length, and `busy` the part of
   * that which was not spent waiting. By default, the session measures both.
   */
  frame(elapsed: number = this.sinceLastFrame(), busy: number = (this.#busyMs ?? Infinity) / 1000): void {
    const nowMs = performance.now();
    // In an animation frame, the timeline has the time at which that began, before any of the game's own work.
    const frameMs = Number(globalThis.document?.timeline?.currentTime ?? nowMs);
    const beganMs = frameMs > (this.#lastFrameMs ?? nowMs) ? Math.min(frameMs, nowMs) : nowMs;
    this.#lastFrameMs = nowMs;
    this.#busyMs = undefined;
    this.#ticksSinceFrame = 0;
    // A task runs only once the rest of the frame, with its drawing, is done.
    inBackground(setTimeout(() => (this.#busyMs = performance.now() - beganMs)));
    this.#updateSuspension();
    this.library.call((functions) => functions.fogline_session_frame(this.handle, elapsed, Math.min(busy, elapsed)));
  }

  /** Takes the events since the last call. */
  events(): SessionEvent[] {
    return [...takeEvents(this.library, this.handle, sessionEvent), ...this.#ownEvents.splice(0)];
  }

  /** Adds a physics group that the game's own engine steps while it is in the game. */
  addOwnPhysics(name: string, options: GroupOptions = {}): OwnEngineGroup {
    return new OwnEngineGroup(this.library, this.addPhysicsHandle(name, options, true), name, this.shapes);
  }

  protected addPhysicsHandle(name: string, options: GroupOptions, hasOwnEngine: boolean): bigint {
    const { library } = this;
    return library.make((functions, out) => functions.fogline_session_add_physics(this.handle, library.string(name), groupConfig(library, options, hasOwnEngine), out));
  }

  /** While a session is suspended, as for loading, slow frames lead to no move. A hidden or paused page is suspended by itself. */
  setSuspended(isSuspended: boolean): void {
    this.#isSuspendedByGame = isSuspended;
    this.#updateSuspension();
  }

  setTargetFps(targetFps: number): void {
    this.library.call((functions) => functions.fogline_session_set_target_fps(this.handle, targetFps));
  }

  /** Replaces what the game knows of its device. */
  setHints(hints: Partial<abi.Hints>): void {
    this.library.call((functions) => functions.fogline_session_set_hints(this.handle, this.library.struct(abi.HINTS, hints)));
  }

  /** Puts a bad network between the game and every gateway, to see how it plays on one. Each call replaces the last. */
  emulate(link: EmulatedLink): void {
    this.#network.emulated = { ...link };
  }

  /** Ends the Web Workers at once, as a crash would, to see how the game copes. */
  killSpareCores(): void {
    this.#spareCores.stopAll();
  }

  /** Ends the session, and releases its workers. */
  dispose(): void {
    this.#enter((functions) => {
      functions.fogline_release(this.handle);
      functions.fogline_page_end();
    });
    this.#end();
  }

  #end(): void {
    this.#hasEnded = true;
    clearInterval(this.#ticker);
    this.#network.closeAll();
    this.#spareCores.stopAll();
  }

  /** Calls the library from a timer or a socket. If that traps, the game is told by its next call. */
  #enter(work: (functions: Functions) => void): void {
    try {
      if (!this.#hasEnded) this.library.run(work);
    } catch (error) {
      if (!this.library.crash) throw error;
    }
  }

  #tick(): void {
    this.#enter((functions) => {
      functions.fogline_page_tick();
      if (++this.#ticksSinceFrame < PAUSED_TICKS) return;
      // Frames of no length keep the leases while the game is paused or hidden.
      this.#lastFrameMs = undefined;
      this.#updateSuspension();
      functions.fogline_session_frame(this.handle, 0, 0);
    });
  }

  #updateSuspension(): void {
    const isSuspended = this.#isSuspendedByGame || this.#ticksSinceFrame >= PAUSED_TICKS || globalThis.document?.hidden === true;
    if (isSuspended !== this.#isSuspended) this.library.call((functions) => functions.fogline_session_set_suspended(this.handle, Number(isSuspended)));
    this.#isSuspended = isSuspended;
  }

  #renew(credentials: Credentials): void {
    this.library.call((functions) => functions.fogline_session_renew(this.handle, this.library.string(JSON.stringify(credentials))));
    this.#credentials = credentials;
  }

  async #fetchCredentials(): Promise<void> {
    if (!this.#fetch) this.#ownEvents = [{ kind: "tokenNeeded" }];
    if (this.#isFetching) return;
    this.#isFetching = true;
    while (this.#fetch && !this.#hasEnded) {
      try {
        this.#renew(await this.#fetch(this.#credentials));
        break;
      } catch (error) {
        let waitMs = 0;
        const reason = error instanceof Error ? error.message : String(error);
        this.#enter((functions) => (waitMs = functions.fogline_page_fetch_failed(...this.library.slice(reason))));
        await new Promise((resolve) => inBackground(setTimeout(resolve, waitMs)));
      }
    }
    this.#isFetching = false;
  }
}
