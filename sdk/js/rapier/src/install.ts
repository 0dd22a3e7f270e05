// Puts Fogline into a copy of Rapier's module, by wrapping the methods of its classes.

import { installCalls } from "./calls.js";
import { installContacts } from "./contacts.js";
import { dropUndrained, enqueue, installEventQueues, noEvents, takeFromRapier } from "./event-queues.js";
import { host } from "./host.js";
import { type Mirror, mirrors } from "./mirror.js";
import { installProxyAnswers } from "./proxy-answers.js";
import { installQueries } from "./queries.js";
import { asOwnCalls, type EventQueue, type RapierModule, type World, wrap } from "./rapier.js";
import { installRecords } from "./records.js";
import { Touches } from "./touches.js";

/** A world is mirrored after this many steps. One that is made for a single question never is. */
const STEPS_BEFORE_MIRRORING = 3;

interface Stepping {
  touches: Touches;
  steps: number;
  lastSeconds: number;
}

const installed = new WeakSet<object>();
const worlds = new WeakMap<World, Stepping>();

function prepare(world: World, stepping: Stepping, seconds: number): Mirror | undefined {
  void host.start();
  const fixedSeconds = seconds === stepping.lastSeconds ? seconds : undefined;
  stepping.lastSeconds = seconds;
  const mirror = mirrors.get(world) ?? (++stepping.steps > STEPS_BEFORE_MIRRORING ? host.attach(world, stepping.touches, fixedSeconds) : undefined);
  if (mirror) host.beforeStep(mirror, seconds);
  return mirror;
}

function installStep(rapier: RapierModule): void {
  wrap(rapier.World.prototype, "step", (world, parameters, original) => {
    const queue = parameters[0] as EventQueue | undefined;
    const seconds = world.timestep;
    const stepping = worlds.get(world) ?? { touches: new Touches(world), steps: 0, lastSeconds: 0 };
    worlds.set(world, stepping);
    if (queue) asOwnCalls(() => dropUndrained(rapier, queue));
    host.guard(() => prepare(world, stepping, seconds));

    const began = performance.now();
    original.apply(world, parameters);
    const cost = (performance.now() - began) / 1000;

    const own = queue ? takeFromRapier(queue) : noEvents();
    const events = host.guard(() => stepping.touches.afterStep(own, mirrors.get(world))) ?? own;
    host.guard(() => mirrors.get(world)?.afterStep(seconds, cost));
    if (queue) enqueue(queue, events);
  });
  // Release 0.21 looks through every body after each step, for those that a soft body has made. An offloaded world has none.
  wrap(rapier.World.prototype, "mapNewSoftBodies", (world, _, original) => (mirrors.get(world)?.isOffloaded && world.softBodies.len() === 0 ? undefined : original.call(world)));
  wrap(rapier.World.prototype, "free", (world, _, original) => {
    host.guard(() => host.detach(world));
    return original.call(world);
  });
}

/** `rapier` is the module `@dimforge/rapier3d-compat`, from 0.19 to 0.21. Call it before any world is made. */
export function install(rapier: unknown): void {
  const module = rapier as RapierModule;
  if (installed.has(module.World)) return;
  installed.add(module.World);
  for (const part of [installRecords, installCalls, installProxyAnswers, installQueries, installContacts, installEventQueues, installStep]) part(module);
}
