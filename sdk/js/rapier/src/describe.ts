// Describes Rapier's bodies and joints in the SDK's terms.

import { AXIS, type Body, type Collider as ColliderDescription, type Combine, type Joint, type ObjectId } from "@fogline/sdk/own-engine";

import { describeShape } from "./describe-shapes.js";
import { type Collider, COLLISION_EVENTS, CONTACT_FORCE_EVENTS, DYNAMIC, type ImpulseJoint, type RigidBody } from "./rapier.js";
import { jointRecords, neverSleeping, withOwnInertia } from "./records.js";

/** `CoefficientCombineRule`. */
const COMBINE: Combine[] = ["average", "min", "multiply", "max"];
const ALL_GROUPS = 0xffffffff;
/** `ActiveCollisionTypes.DEFAULT`. */
const USUAL_PAIRS = 0b1111;
/** The least and the most that the SDK takes. */
const LEAST_MASS = 1e-3;
const MOST_MASS = 1e9;
const FURTHEST_LIMIT = 1e6;
/** The SDK takes a threshold of 0 for none. */
const LEAST_THRESHOLD = 1e-6;

/** `JointType`, with the axes that each locks. */
const [REVOLUTE, FIXED_JOINT, PRISMATIC, ROPE, SPRING, SPHERICAL] = [0, 1, 2, 3, 4, 5];
const ALL_AXES = 63;
const LOCKED = new Map([[REVOLUTE, ALL_AXES - AXIS.angularX], [FIXED_JOINT, ALL_AXES], [PRISMATIC, ALL_AXES - AXIS.x], [SPHERICAL, ALL_AXES - AXIS.angular]]);
const AXES = ["x", "y", "z", "angularX", "angularY", "angularZ"] as const;

const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

function describeCollider(collider: Collider): ColliderDescription {
  const groups = collider.collisionGroups();
  const events = collider.activeEvents();
  const position = collider.translationWrtParent();
  return {
    shape: describeShape(collider),
    offset: position ? { position, rotation: collider.rotationWrtParent()! } : undefined,
    friction: collider.friction(),
    restitution: collider.restitution(),
    frictionCombine: COMBINE[collider.frictionCombineRule()],
    restitutionCombine: COMBINE[collider.restitutionCombineRule()],
    layers: groups >>> 16,
    collidesWith: groups & 0xffff,
    isSensor: collider.isSensor(),
    reportsTouches: (events & COLLISION_EVENTS) !== 0,
    forceThreshold: events & CONTACT_FORCE_EVENTS ? Math.max(collider.contactForceEventThreshold(), LEAST_THRESHOLD) : undefined,
  };
}

/** Rapier has no getter for these, but a locked axis has no inverse mass. */
function lockedAxes(body: RigidBody): number {
  const { x, y, z } = body.effectiveInvMass();
  const { m11, m22, m33 } = body.effectiveWorldInvInertia();
  return [x, y, z, m11, m22, m33].reduce((axes, value, index) => (value === 0 ? axes | (1 << index) : axes), 0);
}

/** The body as a worker would simulate it. The caller gives it its kind and its motion. */
export function describeBody(body: RigidBody | undefined, colliders: Collider[]): Body {
  // A body needs a collider, so one that has none gets a ball that meets nothing.
  const [first = { shape: { kind: "sphere", radius: 0.01 }, layers: 0 }, ...others] = colliders.map(describeCollider);
  const described: Body = { ...first, colliders: others };
  if (body?.bodyType() !== DYNAMIC) return described;
  // The SDK predicts only a body whose inertia it has worked out itself.
  const isEven = colliders.length === 1 && first.shape.kind !== "mesh" && !withOwnInertia.has(body) && !withOwnInertia.has(colliders[0]!);
  return {
    ...described,
    ...(isEven ? {} : { centreOfMass: body.localCom(), inertia: body.principalInertia(), inertiaAxes: body.principalInertiaLocalFrame() }),
    mass: body.mass(),
    linearDamping: body.linearDamping(),
    angularDamping: body.angularDamping(),
    gravityScale: body.gravityScale(),
    ccd: body.isCcdEnabled() || body.softCcdPrediction() > 0,
    lockedAxes: lockedAxes(body),
    neverSleeps: neverSleeping.has(body),
    extraSubsteps: body.additionalSolverIterations(),
  };
}

/** What a worker's bodies meet in place of one that the SDK has refused: its shapes, with the default material. */
export function standIn(body: Body): Body {
  const plain = ({ shape, offset, layers, collidesWith, isSensor, reportsTouches }: ColliderDescription): ColliderDescription => ({ shape, offset, layers, collidesWith, isSensor, reportsTouches });
  return { ...plain(body), colliders: body.colliders?.map(plain), mass: clamp(body.mass ?? 1, LEAST_MASS, MOST_MASS), lockedAxes: body.lockedAxes };
}

/** Why a worker could not simulate a body as the game does, if it could not. */
export function bodyFault(body: RigidBody | undefined, colliders: Collider[]): string | undefined {
  const isDynamic = body?.bodyType() === DYNAMIC;
  const lacking = (what: string): string => `it has ${what}, which a worker lacks`;
  for (const collider of colliders) {
    if (collider.activeHooks() !== 0) return "it has a contact hook, which is the game's own code";
    if (collider.solverGroups() >>> 0 !== ALL_GROUPS) return lacking("solver groups");
    if (collider.contactSkin() !== 0) return lacking("a contact skin");
    if (isDynamic && (collider.activeCollisionTypes() & USUAL_PAIRS) !== USUAL_PAIRS) return lacking("fewer active collision types than the default");
  }
  if (isDynamic && body.dominanceGroup() !== 0) return lacking("a dominance group");
}

/** Returns undefined for a joint that came from a snapshot, since its motors cannot be read. */
export function describeJoint(joint: ImpulseJoint, bodies: [ObjectId, ObjectId]): Joint | undefined {
  const record = jointRecords.get(joint);
  if (!record) return undefined;
  const frames: Joint["frames"] = [{ position: joint.anchor1(), rotation: joint.frameX1() }, { position: joint.anchor2(), rotation: joint.frameX2() }];
  const described: Joint = { kind: "generic", bodies, frames, bodiesCollide: joint.contactsEnabled() };
  const type: number = record.jointType;
  if (type === ROPE) return { ...described, kind: "rope", x: { isLimited: true, min: 0, max: record.length } };
  if (type === SPRING) return { ...described, kind: "spring", x: { hasMotor: true, targetPosition: record.length, stiffness: record.stiffness, damping: record.damping } };
  const locked = LOCKED.get(type) ?? record.axesMask;
  AXES.forEach((axis, index) => {
    const motor = record.motors.get(index);
    const hasMotor = (motor?.stiffness ?? 0) + (motor?.damping ?? 0) > 0 && motor?.maxForce !== 0;
    described[axis] = locked & (1 << index) ? { isLocked: true } : hasMotor ? { ...motor, hasMotor } : {};
  });
  const unit = joint as ImpulseJoint & { limitsEnabled?(): boolean; limitsMin(): number; limitsMax(): number };
  if (unit.limitsEnabled?.()) {
    const [min, max] = [Math.max(unit.limitsMin(), -FURTHEST_LIMIT), Math.min(unit.limitsMax(), FURTHEST_LIMIT)];
    if (type === PRISMATIC) described.x = { ...described.x, isLimited: true, min, max };
    else if (max - min < 2 * Math.PI) described.angularX = { ...described.angularX, isLimited: true, min, max };
  }
  return described;
}
