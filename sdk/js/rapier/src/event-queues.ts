// The events that wait in a game's `EventQueue`. They are moved out of Rapier's own queue after each step, so that a
// worker's can go among them.

import type { Vec3 } from "@fogline/sdk/own-engine";

import { asOwnCalls, callBack, COLLISION_EVENTS, CONTACT_FORCE_EVENTS, type EventQueue, into, type RapierModule, vector, wrap } from "./rapier.js";

export type CollisionEvent = [first: number, second: number, hasStarted: boolean];

/** Has the methods of Rapier's `TempContactForceEvent`. */
export class ForceEvent {
  constructor(
    private readonly handles: [number, number],
    private readonly total: { force: Vec3; magnitude: number },
    private readonly largest: { direction: Vec3; magnitude: number },
  ) {}

  collider1(): number {
    return this.handles[0];
  }

  collider2(): number {
    return this.handles[1];
  }

  totalForce(target?: Vec3): Vec3 {
    return into(target, { ...this.total.force });
  }

  totalForceMagnitude(): number {
    return this.total.magnitude;
  }

  maxForceDirection(target?: Vec3): Vec3 {
    return into(target, { ...this.largest.direction });
  }

  maxForceMagnitude(): number {
    return this.largest.magnitude;
  }

  free(): void {}
}

export interface Events {
  collisions: CollisionEvent[];
  forces: ForceEvent[];
}

export const noEvents = (): Events => ({ collisions: [], forces: [] });

const waiting = new WeakMap<EventQueue, Events>();
const clearedByStep = new WeakMap<EventQueue, Record<keyof Events, boolean>>();

/**
 * Which kinds of event a step clears from a queue. Rapier does not say whether a queue was made with `autoDrain`, and before
 * 0.21 that spares contact forces. So a ball on a floor gives the queue events, and is stepped again.
 */
function findClearedByStep(rapier: RapierModule, queue: EventQueue): Record<keyof Events, boolean> {
  const world = new rapier.World(vector(0, -10, 0));
  world.createCollider(rapier.ColliderDesc.cuboid(1, 1, 1).setTranslation(0, -2, 0));
  world.createCollider(rapier.ColliderDesc.ball(1).setActiveEvents(COLLISION_EVENTS | CONTACT_FORCE_EVENTS), world.createRigidBody(rapier.RigidBodyDesc.dynamic()));
  for (let step = 0; step < 3; step++) world.step(queue);
  world.free();
  const { collisions, forces } = takeFromRapier(queue);
  return { collisions: collisions.length === 0, forces: forces.length === 1 };
}

/** Call it before a step, as the stand-in's own call. */
export function dropUndrained(rapier: RapierModule, queue: EventQueue): void {
  const events = waiting.get(queue);
  if (!events || events.collisions.length + events.forces.length === 0) return;
  const cleared = clearedByStep.get(queue) ?? findClearedByStep(rapier, queue);
  clearedByStep.set(queue, cleared);
  if (cleared.collisions) events.collisions = [];
  if (cleared.forces) events.forces = [];
}

export function takeFromRapier(queue: EventQueue): Events {
  const events = noEvents();
  asOwnCalls(() => {
    queue.drainCollisionEvents((...event) => events.collisions.push(event));
    queue.drainContactForceEvents((event) => {
      const total = { force: event.totalForce(), magnitude: event.totalForceMagnitude() };
      events.forces.push(new ForceEvent([event.collider1(), event.collider2()], total, { direction: event.maxForceDirection(), magnitude: event.maxForceMagnitude() }));
    });
  });
  return events;
}

export function enqueue(queue: EventQueue, events: Events): void {
  const all = waiting.get(queue) ?? noEvents();
  waiting.set(queue, all);
  for (const event of events.collisions) all.collisions.push(event);
  for (const event of events.forces) all.forces.push(event);
}

export function installEventQueues(rapier: RapierModule): void {
  const { prototype } = rapier.EventQueue;
  wrap(prototype, "drainCollisionEvents", (queue, [take], original) => {
    for (const event of waiting.get(queue)?.collisions.splice(0) ?? []) callBack(take, ...event);
    return original.call(queue, take);
  });
  wrap(prototype, "drainContactForceEvents", (queue, [take], original) => {
    for (const event of waiting.get(queue)?.forces.splice(0) ?? []) callBack(take, event);
    return original.call(queue, take);
  });
  wrap(prototype, "clear", (queue, _, original) => {
    waiting.delete(queue);
    return original.call(queue);
  });
}
