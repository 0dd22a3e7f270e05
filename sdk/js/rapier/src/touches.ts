// Tells the game of each touch's beginning and end once, wherever its bodies run.
//
// While the whole world is in the game, Rapier's events are passed on as they are. While it is away, the game is told of
// each difference between what it has been told and the truth. For a body in the game the truth is Rapier's, and for any
// other it is the worker's.

import type { Touch } from "@fogline/sdk/own-engine";

import { type MirroredBody, mirroredOwnerOf } from "./body.js";
import { type Events, ForceEvent, noEvents } from "./event-queues.js";
import type { Mirror } from "./mirror.js";
import { type Collider, COLLISION_EVENTS, DYNAMIC, length, scaled, type World } from "./rapier.js";
import { refusalOf } from "./refusals.js";

/** A worker has this many seconds to confirm a touch that a body had when it left the game, before that is ended. */
const CONFIRMING_SECONDS = 1;
/** Such a touch ends sooner if its colliders get this far apart, at over this many metres a second. */
const PARTED_METRES = 0.1;
const PARTING_SPEED = 0.5;

/** The handles of two colliders. */
type Pair = [number, number];

// A handle is two integers in the bits of a float, whose own text is slow to make.
const handles = new Float64Array(2);
const words = new Uint32Array(handles.buffer);

function keyOf(first: number, second: number): string {
  handles[0] = Math.min(first, second);
  handles[1] = Math.max(first, second);
  return words.join();
}

const touchKey = ({ bodies, colliders }: Touch): string => `${bodies} ${colliders}`;

/** Whether Rapier would have an event for a pair. A worker's sensor sees more. */
function isWanted(first: Collider, second: Collider): boolean {
  const [a = 0, b = 0] = [first, second].map((collider) => mirroredOwnerOf(collider)?.type);
  const types = first.activeCollisionTypes() | second.activeCollisionTypes();
  return ((first.activeEvents() | second.activeEvents()) & COLLISION_EVENTS) !== 0 && (types & ((1 << (4 * a + b)) | (1 << (4 * b + a)))) !== 0;
}

/** Whether the game's Rapier has the truth about two bodies. */
export function areSimulatedHere(first: MirroredBody | undefined, second: MirroredBody | undefined): boolean {
  // A worker pairs no two bodies of which neither is dynamic, and a proxy is paired just as such a body is.
  if (!first || !second || (first.type !== DYNAMIC && second.type !== DYNAMIC)) return true;
  return (!first.isAway && (!second.isAway || first.type === DYNAMIC)) || (!second.isAway && second.type === DYNAMIC);
}

export class Touches {
  /** The touches that the game has been told have begun, and those that Rapier has. */
  #told = new Map<string, Pair>();
  #here = new Map<string, Pair>();
  /** The touches that the SDK has said have begun, and those of Rapier's that it has been told of. */
  #shared = new Map<string, Pair>();
  #reported = new Map<string, Touch>();
  /** The told touches that the worker has not had, each with the time until which they stand if their bodies are away. */
  #unconfirmed = new Map<string, number>();
  /** The world has left the game, and no step has had every body since. */
  #isShared = false;
  #pending = noEvents();

  constructor(private readonly world: World) {}

  isTold(first: Collider, second: Collider): boolean {
    return this.#told.has(keyOf(first.handle, second.handle));
  }

  /** Forgets what an earlier group of this world has said. */
  forgetGroup(): void {
    this.#shared.clear();
    this.#reported.clear();
  }

  forgetReports(): void {
    this.#reported.clear();
  }

  #colliders(pair: Pair): (Collider | undefined)[] {
    return pair.map((handle) => {
      const collider = this.world.colliders.get(handle);
      return collider?.handle === handle ? collider : undefined;
    });
  }

  #bodies(pair: Pair): (MirroredBody | undefined)[] {
    return this.#colliders(pair).map((collider) => collider && mirroredOwnerOf(collider));
  }

  #isHere(pair: Pair): boolean {
    const [first, second] = this.#bodies(pair);
    return areSimulatedHere(first, second);
  }

  #tell(pair: Pair, isTouching: boolean): void {
    const key = keyOf(...pair);
    const told = this.#told.get(key);
    if (isTouching === (told !== undefined)) return;
    this.#pending.collisions.push([...(told ?? pair), isTouching]);
    if (isTouching) this.#told.set(key, pair);
    else this.#told.delete(key);
  }

  /** Reads the SDK's events, and passes on those of the bodies that run elsewhere. */
  afterFrame(mirror: Mirror): void {
    if (mirror.isOffloaded && !this.#isShared) {
      this.#isShared = true;
      for (const key of this.#told.keys()) this.#unconfirmed.set(key, mirror.now + CONFIRMING_SECONDS);
    }
    for (const event of mirror.group.events()) {
      if (!("colliders" in event)) continue;
      const [first, second] = event.bodies.map((id, end) => mirror.bodyWithId(id)?.colliders[event.colliders[end]!]);
      const pair: Pair | undefined = first?.isValid() && second?.isValid() ? [first.handle, second.handle] : undefined;
      const isElsewhere = pair !== undefined && !this.#isHere(pair);
      if (event.kind === "touchEnded") {
        if (this.#shared.delete(touchKey(event)) && isElsewhere) this.#tell(pair, false);
      } else if (event.kind === "touchBegan" && pair && isWanted(first!, second!)) {
        this.#shared.set(touchKey(event), pair);
        if (isElsewhere) this.#tell(pair, true);
      } else if (event.kind === "contactForce" && isElsewhere) {
        const size = length(event.force);
        this.#pending.forces.push(new ForceEvent(pair, event, { direction: scaled(event.force, size && 1 / size), magnitude: size }));
      }
    }
  }

  /** Takes Rapier's events of a step, and returns the game's. */
  afterStep(rapier: Events, mirror: Mirror | undefined): Events {
    for (const [first, second, hasStarted] of rapier.collisions) {
      if (hasStarted) this.#here.set(keyOf(first, second), [first, second]);
      else this.#here.delete(keyOf(first, second));
    }
    if (!this.#isShared) {
      for (const [first, second, hasStarted] of rapier.collisions) {
        if (hasStarted) this.#told.set(keyOf(first, second), [first, second]);
        else this.#told.delete(keyOf(first, second));
      }
      return rapier;
    }
    // A touch that has begun and ended within the step is in no list of touches.
    for (const [first, second, hasStarted] of rapier.collisions) if (hasStarted && this.#isHere([first, second])) this.#tell([first, second], true);
    if (mirror?.isOffloaded) this.#settle(mirror);
    else this.#comeBack();
    const events = { collisions: this.#pending.collisions, forces: rapier.forces.concat(this.#pending.forces) };
    this.#pending = noEvents();
    return events;
  }

  #settle(mirror: Mirror): void {
    const here = [...this.#here.values()].filter((pair) => this.#isHere(pair) && !this.#colliders(pair).includes(undefined));
    this.#report(mirror, here);
    // A body that has only just come into the game may have no contacts there yet.
    const elsewhere = [...this.#shared.values()].filter((pair) => !this.#isHere(pair) || this.#bodies(pair).some((body) => body?.isJoining));
    for (const pair of here) this.#unconfirmed.set(keyOf(...pair), mirror.now + CONFIRMING_SECONDS);
    for (const pair of this.#shared.values()) this.#unconfirmed.delete(keyOf(...pair));
    const awaited: Pair[] = [];
    for (const [key, until] of this.#unconfirmed) {
      const pair = this.#told.get(key);
      if (!pair || mirror.now > until) this.#unconfirmed.delete(key);
      else if (!this.#isHere(pair) && !this.#hasParted(pair)) awaited.push(pair);
    }
    this.#tellDifferences([...here, ...elsewhere, ...awaited]);
  }

  /** Whether the screen shows two colliders apart. Only those of a body that moves are looked at, since that takes time. */
  #hasParted(pair: Pair): boolean {
    const [first, second] = this.#colliders(pair);
    const isMoving = this.#bodies(pair).some((body) => body?.isProxy && length(body.proxyVelocity(false)) > PARTING_SPEED);
    return isMoving && first!.contactCollider(second!, PARTED_METRES) === null;
  }

  #comeBack(): void {
    this.#reported.clear();
    this.#unconfirmed.clear();
    this.#isShared = false;
    this.#tellDifferences([...this.#here.values()]);
  }

  #tellDifferences(truth: Pair[]): void {
    const touching = new Set<string>();
    for (const pair of truth) {
      const key = keyOf(...pair);
      touching.add(key);
      if (!this.#told.has(key)) this.#tell(pair, true);
    }
    for (const [key, pair] of this.#told) if (!touching.has(key)) this.#tell(pair, false);
  }

  /** Tells the SDK of the touches in the game, so that it goes on from them when a body leaves the near field. */
  #report({ group }: Mirror, here: Pair[]): void {
    const touches = new Map<string, Touch>();
    for (const pair of here) {
      const colliders = this.#colliders(pair) as [Collider, Collider];
      const [first, second] = colliders.map(mirroredOwnerOf);
      if (first?.id === undefined || second?.id === undefined) continue;
      const touch: Touch = { bodies: [first.id, second.id], colliders: [first.colliders.indexOf(colliders[0]), second.colliders.indexOf(colliders[1])], isSensor: false };
      const key = touchKey(touch);
      const known = this.#reported.get(key);
      if (!known) touch.isSensor = colliders.some((collider) => collider.isSensor());
      // The SDK refuses a touch of a body that it has yet to order, which is then tried again.
      if (known || (!touch.colliders.includes(-1) && !refusalOf(() => group.reportTouch(touch, true)))) touches.set(key, known ?? touch);
    }
    for (const [key, touch] of this.#reported) if (!touches.has(key)) refusalOf(() => group.reportTouch(touch, false));
    this.#reported = touches;
  }
}
