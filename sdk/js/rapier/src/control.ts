// `@fogline/rapier/control`: what a game or a page may say and ask beyond Rapier's own API. None of it is needed.

import type { GroupStatus, OwnEngineSession, Pin, SessionEvent, SessionOptions } from "@fogline/sdk/own-engine";

import { keptLocal, mirroredBodies } from "./body.js";
import { host } from "./host.js";
import { mirrors } from "./mirror.js";
import type { RigidBody, World } from "./rapier.js";

export { apiKey } from "@fogline/sdk/own-engine";
export type { Credentials, GroupStatus, Pin, SessionEvent, SessionOptions } from "@fogline/sdk/own-engine";

/** `"near"` is in the game, though its world is offloaded: the game steers it, or it is near a body that the game steers. */
export type BodyPlacement = "local" | "near" | "offloaded";

/** Sets the session's options. Call it before the first step. To sign in later, call `connect` on the session. */
export function configure(options: SessionOptions): void {
  if (host.hasStarted) throw new Error("Fogline has started already: call configure before the first step");
  host.options = options;
}

/** The session, once it has loaded. It is undefined if Fogline has failed, and the game runs in plain Rapier. */
export async function session(): Promise<OwnEngineSession | undefined> {
  await host.start();
  return host.session;
}

/** Says where a world is to run, or every world that has not been told. */
export function pin(where: Pin, world?: World): void {
  if (world) host.pins.set(world, where);
  else host.defaultPin = where;
}

/** Where a world runs, why, and with what lag. It is undefined until the world has been stepped a few times. */
export function status(world: World): GroupStatus | undefined {
  return mirrors.get(world)?.status;
}

export function placement(body: RigidBody): BodyPlacement {
  const mirrored = mirroredBodies.get(body);
  if (!mirrored?.mirror.isOffloaded) return "local";
  return mirrored.isAway ? "offloaded" : "near";
}

/** Why a body or a whole world always runs in the game. It is undefined if that may leave. */
export function localReason(subject: RigidBody | World): string | undefined {
  const mirrored = mirroredBodies.get(subject as RigidBody);
  return host.failure ?? mirrors.get(subject)?.localReason ?? mirrored?.localReason(mirrored.mirror.now);
}

/** Keeps a body in the game with its neighbours, such as one whose contacts the game reads, or lets it go again. */
export function keepLocal(body: RigidBody, isKept = true): void {
  if (isKept) keptLocal.add(body);
  else keptLocal.delete(body);
  const mirrored = mirroredBodies.get(body);
  mirrored?.mirror.watch(mirrored);
}

/** Listens for moves and changes of connection. Returns the function that stops listening. */
export function onEvent(listener: (event: SessionEvent) => void): () => void {
  host.listeners.add(listener);
  return () => void host.listeners.delete(listener);
}
