// The commands and events that every physics group has, whichever engine steps it in the game.

import { type Body, type Joint, writeBody, writeJoint } from "./bodies.js";
import { type PhysicsEvent, physicsEvent, takeEvents } from "./events.js";
import * as abi from "./generated/abi.js";
import { Group } from "./group.js";
import { numberOf } from "./layout.js";
import type { Library } from "./library.js";
import { type ObjectId, type Place, poseOf, type Vec3, ZERO } from "./motions.js";
import type { Shapes } from "./shapes.js";

export type JointId = number;
export type FieldId = number;
export type Field = Pick<abi.Field, "kind"> & Partial<abi.Field>;

/** Rigid bodies that move together. A command is checked at once, and takes effect in the next frame. */
export abstract class BodyGroup extends Group {
  /** @internal */
  constructor(
    library: Library,
    handle: bigint,
    name: string,
    protected readonly shapes: Shapes,
  ) {
    super(library, handle, name);
  }

  protected vector(vector: Vec3): number {
    return this.library.struct(abi.VEC3, vector);
  }

  /** Adds a body. Its id can be used in commands at once. */
  spawn(body: Body): ObjectId {
    const { library } = this;
    return Number(this.shapes.with((handleOf) => library.make((functions, out) => functions.fogline_physics_spawn_with(this.handle, ...writeBody(library, functions, body, handleOf), out))));
  }

  /** Gives a body the colliders, mass and settings of `body`. It keeps its id, its kind, its motion and its joints. */
  setBody(id: ObjectId, body: Body): void {
    const { library } = this;
    this.shapes.with((handleOf) => library.call((functions) => functions.fogline_physics_set_body(this.handle, BigInt(id), ...writeBody(library, functions, body, handleOf))));
  }

  /** Removes a body and its joints. */
  remove(id: ObjectId): void {
    this.library.call((functions) => functions.fogline_physics_remove(this.handle, BigInt(id)));
  }

  /** Pushes a dynamic body, in newton seconds: at a point in the world, or else at its centre of mass. */
  impulse(id: ObjectId, impulse: Vec3, point?: Vec3): void {
    this.library.call((functions) => functions.fogline_physics_impulse(this.handle, BigInt(id), this.vector(impulse), point ? this.vector(point) : 0));
  }

  angularImpulse(id: ObjectId, impulse: Vec3): void {
    this.library.call((functions) => functions.fogline_physics_angular_impulse(this.handle, BigInt(id), this.vector(impulse)));
  }

  /** Pushes dynamic bodies away from `centre`: with all of `impulse` there, and none at `radius`. */
  radialImpulse(centre: Vec3, radius: number, impulse: number): void {
    this.library.call((functions) => functions.fogline_physics_radial_impulse(this.handle, this.vector(centre), radius, impulse));
  }

  /** Sets the force and the torque that act on a body in every step, until they are set again. */
  setForce(id: ObjectId, force: Vec3, torque: Vec3 = ZERO): void {
    this.library.call((functions) => functions.fogline_physics_set_force(this.handle, BigInt(id), this.vector(force), this.vector(torque)));
  }

  setVelocity(id: ObjectId, linear: Vec3, angular: Vec3 = ZERO): void {
    this.library.call((functions) => functions.fogline_physics_set_velocity(this.handle, BigInt(id), this.vector(linear), this.vector(angular)));
  }

  /** Puts a body elsewhere, meeting nothing on the way. */
  teleport(id: ObjectId, place: Place): void {
    this.library.call((functions) => functions.fogline_physics_teleport(this.handle, BigInt(id), this.library.struct(abi.POSE, poseOf(place))));
  }

  /** Moves a kinematic body at a steady speed `within` these seconds, pushing what is in the way. */
  moveKinematic(id: ObjectId, place: Place, within: number): void {
    this.library.call((functions) => functions.fogline_physics_move_kinematic(this.handle, BigInt(id), this.library.struct(abi.POSE, poseOf(place)), within));
  }

  /** Switches a body between dynamic and kinematic. */
  setKind(id: ObjectId, kind: abi.BodyKind): void {
    this.library.call((functions) => functions.fogline_physics_set_kind(this.handle, BigInt(id), numberOf(abi.BODY_KIND, kind)));
  }

  /** Says whether the game steers a body. It and the bodies near it then always run in the game, with no lag. */
  setControlled(id: ObjectId, isControlled: boolean): void {
    this.library.call((functions) => functions.fogline_physics_set_controlled(this.handle, BigInt(id), Number(isControlled)));
  }

  /** Whether a body is simulated in the game, though its group is away. */
  isNear(id: ObjectId): boolean {
    return this.library.call((functions) => functions.fogline_physics_is_near(this.handle, BigInt(id)));
  }

  join(joint: Joint): JointId {
    return Number(this.library.make((functions, out) => functions.fogline_physics_join(this.handle, writeJoint(this.library, joint), out)));
  }

  /** Replaces a joint with another between the same bodies. */
  setJoint(id: JointId, joint: Joint): void {
    this.library.call((functions) => functions.fogline_physics_set_joint(this.handle, BigInt(id), writeJoint(this.library, joint)));
  }

  unjoin(id: JointId): void {
    this.library.call((functions) => functions.fogline_physics_unjoin(this.handle, BigInt(id)));
  }

  setGravity(gravity: Vec3): void {
    this.library.call((functions) => functions.fogline_physics_set_gravity(this.handle, this.vector(gravity)));
  }

  /** Changes the given settings of the solver. */
  setSolver(solver: Partial<abi.Solver>): void {
    const current = this.library.get(abi.SOLVER, (functions, out) => functions.fogline_physics_solver(this.handle, out));
    this.library.call((functions) => functions.fogline_physics_set_solver(this.handle, this.library.struct(abi.SOLVER, { ...current, ...solver })));
  }

  /** Takes the events that have shown since the last call. */
  events(): PhysicsEvent[] {
    return takeEvents(this.library, this.handle, physicsEvent);
  }
}
