// Answers questions about the narrow phase for proxies, which have no contacts with each other or with the scenery.
// The answers are worked out from the shapes on screen, so they have one point each and no impulse.

import type { Vec3 } from "@fogline/sdk/own-engine";

import { mirroredOwnerOf } from "./body.js";
import { describeShape, reach } from "./describe-shapes.js";
import { mirrors } from "./mirror.js";
import { callBack, type Collider, difference, DYNAMIC, into, inverse, length, type RapierModule, rotate, scaled, vector, type World, wrap, ZERO } from "./rapier.js";
import { areSimulatedHere } from "./touches.js";

/** Shapes touch within this many metres, which allows for the stream's rounding. */
const TOUCH_METRES = 0.03;
/** Two bodies that the game has been told are touching have a contact at up to this distance. */
const TOLD_METRES = 1000;
const GRAZING_METRES = 0.002;

type ShapeContact = NonNullable<ReturnType<Collider["contactCollider"]>>;

/** Rapier's normal for two shapes that only just touch may point anywhere, so it is found from the nearest point to one's centre. */
function steadied(first: Collider, second: Collider, contact: ShapeContact): ShapeContact {
  if (Math.abs(contact.distance) > GRAZING_METRES) return contact;
  const isFirstLoose = mirroredOwnerOf(first)?.type === DYNAMIC;
  const [loose, other] = isFirstLoose ? [first, second] : [second, first];
  const centre = loose.translation();
  const way = difference(other.projectPoint(centre, true)?.point ?? centre, centre);
  if (length(way) === 0) return contact;
  const normal1 = scaled(way, (isFirstLoose ? 1 : -1) / length(way));
  return { ...contact, normal1, normal2: scaled(normal1, -1) };
}

/** Has the methods of Rapier's `TempContactManifold`. */
function manifold(first: Collider, second: Collider, contact: ShapeContact): object {
  const local = (collider: Collider, direction: Vec3): Vec3 => rotate(inverse(collider.rotation()), direction);
  const point = (value: Vec3) => (index: number, target?: Vec3) => (index === 0 ? into(target, { ...value }) : null);
  const friction = (): number => (first.friction() + second.friction()) / 2;
  const restitution = (): number => (first.restitution() + second.restitution()) / 2;
  const none = (): number => 0;
  return {
    normal: (target?: Vec3) => into(target, { ...contact.normal1 }),
    localNormal1: (target?: Vec3) => into(target, local(first, contact.normal1)),
    localNormal2: (target?: Vec3) => into(target, local(second, contact.normal2)),
    localContactPoint1: point(local(first, difference(contact.point1, first.translation()))),
    localContactPoint2: point(local(second, difference(contact.point2, second.translation()))),
    solverContactPoint: point(contact.point1),
    solverContactTangentVelocity: point(ZERO),
    numContacts: () => 1,
    numSolverContacts: () => 1,
    contactDist: () => contact.distance,
    solverContactDist: () => contact.distance,
    ...{ friction, restitution, solverContactFriction: friction, solverContactRestitution: restitution },
    ...{ subshape1: none, subshape2: none, contactFid1: none, contactFid2: none },
    ...{ contactImpulse: none, contactTangentImpulseX: none, contactTangentImpulseY: none, free: none },
  };
}

const isElsewhere = (first: Collider, second: Collider): boolean => !areSimulatedHere(mirroredOwnerOf(first), mirroredOwnerOf(second));

/** The contact of two colliders that Rapier does not pair while they are away, if they have one. */
function contactOf(world: World, first: Collider, second: Collider, isSensing: boolean): ShapeContact | null {
  const [a, b] = [mirroredOwnerOf(first), mirroredOwnerOf(second)];
  if (![first, second].every((collider) => collider.isValid() && collider.isEnabled()) || a?.id === undefined || b?.id === undefined) return null;
  const meets = (own: Collider, other: Collider): boolean => ((own.collisionGroups() >>> 16) & other.collisionGroups()) !== 0;
  if (a === b || isSensing !== (first.isSensor() || second.isSensor()) || !meets(first, second) || !meets(second, first)) return null;
  if (mirrors.get(world)?.touches.isTold(first, second)) return first.contactCollider(second, TOLD_METRES);
  return a.type === DYNAMIC || b.type === DYNAMIC ? first.contactCollider(second, isSensing ? 0 : TOUCH_METRES) : null;
}

function pairsWith(world: World, collider: Collider, isSensing: boolean): Collider[] {
  const half = reach(describeShape(collider)) + TOUCH_METRES;
  const nearby: Collider[] = [];
  world.collidersWithAabbIntersectingAabb(collider.translation(), vector(half, half, half), (other) => nearby.push(other) > 0);
  return nearby.filter((other) => isElsewhere(collider, other) && contactOf(world, collider, other, isSensing));
}

export function installContacts(rapier: RapierModule): void {
  const { prototype } = rapier.World;
  wrap(prototype, "contactPair", (world, parameters, original) => {
    const [first, second, take] = parameters as [Collider, Collider, (manifold: object, isFlipped: boolean) => void];
    if (!mirrors.get(world)?.isOffloaded || !isElsewhere(first, second)) return original.apply(world, parameters);
    const contact = contactOf(world, first, second, false);
    if (contact) take(manifold(first, second, steadied(first, second, contact)), false);
  });
  wrap(prototype, "intersectionPair", (world, parameters, original) => {
    const [first, second] = parameters as [Collider, Collider];
    return mirrors.get(world)?.isOffloaded && isElsewhere(first, second) ? contactOf(world, first, second, true) !== null : original.apply(world, parameters);
  });
  for (const [name, isSensing] of [["contactPairsWith", false], ["intersectionPairsWith", true]] as const) {
    wrap(prototype, name, (world, parameters, original) => {
      const [collider, take] = parameters as [Collider, (other: Collider) => void];
      if (!mirrors.get(world)?.isOffloaded || mirroredOwnerOf(collider)?.id === undefined || !collider.isValid()) return original.apply(world, parameters);
      original.call(world, collider, (other: Collider) => isElsewhere(collider, other) || take(other));
      for (const other of pairsWith(world, collider, isSensing)) callBack(take, other);
    });
  }
}
