// The events of a session and of its groups.

import * as abi from "./generated/abi.js";
import type { Library } from "./library.js";
import type { ObjectId, Vec3 } from "./motions.js";

/** `group` is a group's name. */
export type SessionEvent =
  | { kind: "connected"; site: string }
  | { kind: "disconnected" | "rejected"; reason: string }
  /** The session was given credentials, and not a function for them. Pass new ones to `connect`. */
  | { kind: "tokenNeeded" }
  | { kind: "moved"; group: string; to: abi.Placement; site: string; cause: abi.PlacementCause; reason: string }
  | { kind: "noHelp"; group: string; cause: abi.PlacementCause; reason: string }
  /** Nobody can help, so keep the group to `keep` objects until it is restored. */
  | { kind: "shed"; group: string; keep: number }
  | { kind: "restore"; group: string; upTo: number }
  /** Draw this many steps below the game's own level of detail. */
  | { kind: "lod"; steps: number }
  | { kind: "groupFailed"; group: string; reason: string };

/** Two bodies, and the index of a collider of each. A body's own shape is 0. */
export interface Touch {
  bodies: [ObjectId, ObjectId];
  colliders: [number, number];
  isSensor: boolean;
}

export type PhysicsEvent =
  | { kind: "contact"; bodies: [ObjectId, ObjectId]; point: Vec3; normal: Vec3; impulse: number }
  | { kind: "jointBroken"; joint: number }
  | ({ kind: "touchBegan" | "touchEnded" } & Touch)
  | ({ kind: "contactForce"; force: Vec3; magnitude: number } & Touch);

export type CrowdEvent =
  | { kind: "arrived"; agent: ObjectId; count: number }
  | { kind: "noPath"; agent: ObjectId }
  /** The answer to `requestPath`. It has no points if there is no path. */
  | { kind: "path"; request: number; points: Vec3[]; links: abi.PathLink[]; isPartial: boolean }
  | { kind: "linkStarted"; agent: ObjectId; link: number; from: Vec3; to: Vec3; seconds: number }
  | { kind: "linkEnded"; agent: ObjectId; link: number };

/** Takes all of a handle's events. `convert` returns undefined for those that are not wanted. */
export function takeEvents<T>(library: Library, source: bigint, convert: (event: abi.Event, library: Library) => T | undefined): T[] {
  const events: T[] = [];
  for (;;) {
    const event = library.get(abi.EVENT, (functions, out) => functions.fogline_next_event(source, out));
    if (!event) return events;
    const converted = convert(event, library);
    if (converted) events.push(converted);
  }
}

const UNLIMITED = 2n ** 64n - 1n;

export function sessionEvent(event: abi.Event, library: Library): SessionEvent | undefined {
  const { kind, cause } = event;
  const [group, site, reason] = [library.text(event.name), library.text(event.site), library.text(event.text)];
  switch (kind) {
    case "connected":
      return { kind, site };
    case "disconnected":
    case "rejected":
      return { kind, reason };
    case "moved":
      return { kind, group, to: event.placement, site, cause, reason };
    case "noHelp":
      return { kind, group, cause, reason };
    case "shed":
      return { kind, group, keep: Number(event.number) };
    case "restore":
      return { kind, group, upTo: event.number === UNLIMITED ? Infinity : Number(event.number) };
    case "lod":
      return { kind, steps: Number(event.number) };
    case "groupFailed":
      return { kind, group, reason };
  }
}

export function physicsEvent(event: abi.Event): PhysicsEvent | undefined {
  const { kind } = event;
  const bodies: Touch["bodies"] = [Number(event.object), Number(event.other)];
  const touch: Touch = { bodies, colliders: [event.collider, event.otherCollider], isSensor: event.number === 1n };
  switch (kind) {
    case "contact":
      return { kind, bodies, point: event.point, normal: event.vector, impulse: event.amount };
    case "jointBroken":
      return { kind, joint: Number(event.number) };
    case "touchBegan":
    case "touchEnded":
      return { kind, ...touch };
    case "contactForce":
      return { kind, force: event.vector, magnitude: event.amount, ...touch };
  }
}

export function crowdEvent(event: abi.Event, library: Library): CrowdEvent | undefined {
  const { kind } = event;
  switch (kind) {
    case "arrived":
      return { kind, agent: Number(event.object), count: Number(event.number) };
    case "noPath":
      return { kind, agent: Number(event.object) };
    case "path": {
      const points = library.readAll(abi.VEC3, event.points, event.pointCount);
      return { kind, request: Number(event.number), points, links: library.readAll(abi.PATH_LINK, event.links, event.linkCount), isPartial: event.amount === 1 };
    }
    case "linkStarted":
      return { kind, agent: Number(event.object), link: Number(event.number), from: event.point, to: event.vector, seconds: event.amount };
    case "linkEnded":
      return { kind, agent: Number(event.object), link: Number(event.number) };
  }
}
