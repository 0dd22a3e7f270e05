// Bodies and joints, and how they are written for the library.

import * as abi from "./generated/abi.js";
import type { Functions, Library } from "./library.js";
import { type ObjectId, type Place, poseOf, type Vec3, ZERO } from "./motions.js";
import type { Shape } from "./shapes.js";

type Material = "friction" | "restitution" | "frictionCombine" | "restitutionCombine" | "density" | "forceThreshold" | "layers" | "collidesWith" | "isSensor" | "reportsTouches";

/** One shape of a body, with its own material. */
export interface Collider extends Partial<Pick<abi.Collider, Material>> {
  shape: Shape;
  /** Where the shape is on its body. */
  offset?: Place;
}

type Settings = "kind" | "mass" | "linearDamping" | "angularDamping" | "ccd" | "asleep" | "inertia" | "inertiaAxes" | "lockedAxes" | "extraSubsteps" | "neverSleeps";

/** A rigid body, which is its own first collider. By default it is dynamic, and weighs 1 kg. */
export interface Body extends Collider, Place, Partial<Pick<abi.Body, Settings>> {
  linearVelocity?: Vec3;
  angularVelocity?: Vec3;
  /** How much of the group's gravity acts on it. */
  gravityScale?: number;
  /** In the body's own space. By default, as its colliders give. */
  centreOfMass?: Vec3;
  /** Up to 255 more colliders, which get the indices from 1 on. */
  colliders?: Collider[];
}

type AxisName = "x" | "y" | "z" | "angularX" | "angularY" | "angularZ";

/** Holds a frame on one body to a frame on another. A hinge turns, and a slider slides, on the X axis of its frames. */
export interface Joint extends Partial<Pick<abi.Joint, "kind" | "breakForce" | "breakTorque" | "maxSwing" | "bodiesCollide">>, Partial<Record<AxisName, Partial<abi.JointAxis>>> {
  bodies: [ObjectId, ObjectId];
  /** Each is in its body's own space. */
  frames?: [Place, Place];
}

/** Writes a body, and returns the three arguments that stand for it. */
export function writeBody(library: Library, functions: Functions, body: Body, handleOf: (shape: Shape) => bigint): [body: number, colliders: number, count: number] {
  const { colliders = [], linearVelocity = ZERO, angularVelocity = ZERO } = body;
  const at = library.struct(abi.BODY);
  const shape = handleOf(body.shape);
  library.check(functions.fogline_body_init(at, shape));
  abi.BODY.write(library.view, at, {
    ...body,
    shape,
    offset: poseOf(body.offset),
    motion: { pose: poseOf(body), linearVelocity, angularVelocity },
    hasCentreOfMass: body.centreOfMass !== undefined,
    ignoresGravity: body.gravityScale === 0,
  });
  const array = library.structs(abi.COLLIDER, colliders.map(() => ({})));
  colliders.forEach((collider, index) => {
    const [at, shape] = [array + index * abi.COLLIDER.bytes, handleOf(collider.shape)];
    library.check(functions.fogline_collider_init(at, shape));
    abi.COLLIDER.write(library.view, at, { ...collider, shape, offset: poseOf(collider.offset) });
  });
  return [at, array, colliders.length];
}

export function writeJoint(library: Library, { bodies: [a, b], frames, ...joint }: Joint): number {
  return library.struct(abi.JOINT, { ...(joint as Partial<abi.Joint>), a: BigInt(a), b: BigInt(b), frameA: poseOf(frames?.[0]), frameB: poseOf(frames?.[1]) });
}
