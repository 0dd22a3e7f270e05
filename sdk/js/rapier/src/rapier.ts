// What the stand-in knows of Rapier's JavaScript API. It imports only types, since the game may have any copy from 0.19 to 0.21.

import type * as Rapier from "@dimforge/rapier3d-compat";
import type { Quat, Vec3 } from "@fogline/sdk/own-engine";

export type { Collider, EventQueue, ImpulseJoint, JointData, PhysicsHooks, RigidBody, Shape, World } from "@dimforge/rapier3d-compat";
export type RapierModule = typeof Rapier;

/** `RigidBodyType`, which is the same in each release. */
export const DYNAMIC = 0;
export const FIXED = 1;
export const KINEMATIC_BY_POSITION = 2;
export const KINEMATIC_BY_VELOCITY = 3;

/** `ActiveEvents`. */
export const COLLISION_EVENTS = 1;
export const CONTACT_FORCE_EVENTS = 2;

export const ZERO: Readonly<Vec3> = { x: 0, y: 0, z: 0 };
export const IDENTITY: Readonly<Quat> = { x: 0, y: 0, z: 0, w: 1 };

export const vector = (x: number, y: number, z: number): Vec3 => ({ x, y, z });
export const scaled = ({ x, y, z }: Vec3, factor: number): Vec3 => vector(x * factor, y * factor, z * factor);
export const difference = (a: Vec3, b: Vec3): Vec3 => vector(a.x - b.x, a.y - b.y, a.z - b.z);
export const cross = (a: Vec3, b: Vec3): Vec3 => vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
export const length = ({ x, y, z }: Vec3): number => Math.hypot(x, y, z);
export const isSame = (a: Vec3, b: Vec3): boolean => a.x === b.x && a.y === b.y && a.z === b.z;
export const inverse = ({ x, y, z, w }: Quat): Quat => ({ x: -x, y: -y, z: -z, w });

export function rotate(rotation: Quat, point: Vec3): Vec3 {
  const twice = scaled(cross(rotation, point), 2);
  const { x, y, z } = cross(rotation, twice);
  return vector(point.x + rotation.w * twice.x + x, point.y + rotation.w * twice.y + y, point.z + rotation.w * twice.z + z);
}

/** Writes a result into the `target` that the later releases take. */
export const into = <T extends object>(target: T | undefined, value: T): T => (target ? Object.assign(target, value) : value);

/** Calls one of the game's callbacks as Rapier does, which ignores an exception and carries on. */
export function callBack<Values extends unknown[]>(callback: unknown, ...values: Values): void {
  try {
    (callback as (...values: Values) => void)(...values);
  } catch {
    // Games rely on this, such as for the last event of a collider that they have removed.
  }
}

let depth = 0;

/** Whether the call under way is the stand-in's own, which the wrappers pass straight to Rapier. */
export const isOwnCall = (): boolean => depth > 0;

export function asOwnCalls<T>(work: () => T): T {
  depth++;
  try {
    return work();
  } finally {
    depth--;
  }
}

/** Wraps a method for the game's calls, if this release has it. */
export function wrap<Self extends object>(prototype: Self, name: string, around: (self: Self, parameters: unknown[], original: (...parameters: unknown[]) => unknown) => unknown): void {
  const original = (prototype as Record<string, ((...parameters: unknown[]) => unknown) | undefined>)[name];
  if (!original) return;
  const wrapper = function (this: Self, ...parameters: unknown[]): unknown {
    return depth > 0 ? original.apply(this, parameters) : around(this, parameters, original);
  };
  Object.defineProperty(prototype, name, { value: wrapper, writable: true, configurable: true });
}
