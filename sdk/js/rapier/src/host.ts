// The one session that every world of the page shares, and its frames.

import { OwnEngineSession, type Pin, type SessionEvent, type SessionOptions } from "@fogline/sdk/own-engine";

import { Mirror, mirrors } from "./mirror.js";
import { asOwnCalls, type World } from "./rapier.js";
import type { Touches } from "./touches.js";

/** A world that has not been stepped for this long, as in a hidden tab, gives up its worker. */
const ABANDONED_MS = 30_000;
/** The steps a second that a group may have, and that it has if the game's steps vary. */
const [LEAST_HZ, MOST_HZ, USUAL_HZ] = [10, 240, 60];

export class Host {
  options: SessionOptions = {};
  session: OwnEngineSession | undefined;
  /** Why the game runs in plain Rapier, if Fogline has not loaded or has failed. */
  failure: string | undefined;
  defaultPin: Pin = "auto";
  readonly pins = new WeakMap<World, Pin>();
  readonly listeners = new Set<(event: SessionEvent) => void>();
  #starting: Promise<OwnEngineSession | undefined> | undefined;
  /** Each mirror, with when its world was last stepped. */
  #mirrors = new Map<Mirror, number>();
  #groupsMade = 0;
  #isInFrame = false;

  get hasStarted(): boolean {
    return this.#starting !== undefined;
  }

  /** Loads the module, the first time. The result is undefined if that fails. */
  start(): Promise<OwnEngineSession | undefined> {
    return (this.#starting ??= OwnEngineSession.start(this.options).then(
      (session) => {
        const timer = setInterval(() => this.guard(() => this.#dropAbandoned()), ABANDONED_MS / 3);
        (timer as { unref?(): void }).unref?.();
        return (this.session = session);
      },
      (error: unknown) => void this.#fail(error),
    ));
  }

  /** Does some of Fogline's work. If that fails, the game carries on in plain Rapier. */
  guard<T>(work: () => T): T | undefined {
    try {
      return asOwnCalls(work);
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  #fail(error: unknown): void {
    this.failure = error instanceof Error ? error.message : String(error);
    console.warn("Fogline has stopped, so the game runs in plain Rapier.", error);
    for (const mirror of this.#mirrors.keys()) asOwnCalls(() => mirror.detach());
    this.#mirrors.clear();
    this.session?.dispose();
    this.session = undefined;
  }

  /** Starts to mirror a world, whose steps all take `fixedSeconds` if that is given. */
  attach(world: World, touches: Touches, fixedSeconds: number | undefined): Mirror | undefined {
    const tickHz = Math.min(Math.max(fixedSeconds ? Math.round(1 / fixedSeconds) : USUAL_HZ, LEAST_HZ), MOST_HZ);
    const group = this.session?.addOwnPhysics(`rapier-${++this.#groupsMade}`, { tickHz });
    return group && new Mirror(world, group, touches);
  }

  detach(world: World): void {
    const mirror = mirrors.get(world);
    if (!mirror) return;
    this.#mirrors.delete(mirror);
    mirror.detach();
    mirror.group.dispose();
  }

  #dropAbandoned(): void {
    for (const [mirror, steppedMs] of this.#mirrors) if (performance.now() - steppedMs > ABANDONED_MS) this.detach(mirror.world);
  }

  /** Readies a world for a step. The steps that the game takes in one go make one frame, which begins with the first. */
  beforeStep(mirror: Mirror, seconds: number): void {
    const { session } = this;
    this.#mirrors.set(mirror, performance.now());
    mirror.beforeStep(seconds);
    if (this.#isInFrame || !session) return;
    this.#isInFrame = true;
    queueMicrotask(() => this.#endFrame());
    // After a pause, the frame is taken to be as long as its step.
    const elapsed = session.sinceLastFrame() || Math.max(seconds, 0);
    for (const each of this.#mirrors.keys()) {
      if (each !== mirror) each.sendChanges();
      each.beforeFrame(elapsed, this.pins.get(each.world) ?? this.defaultPin);
    }
    session.frame(elapsed);
    for (const each of this.#mirrors.keys()) each.afterFrame();
  }

  #endFrame(): void {
    this.#isInFrame = false;
    for (const event of this.guard(() => this.session?.events()) ?? []) {
      if (event.kind === "rejected") console.warn(`Fogline cannot use the platform: ${event.reason}`);
      this.listeners.forEach((listener) => listener(event));
    }
  }
}

export const host = new Host();
