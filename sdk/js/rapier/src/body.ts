// What a mirror keeps for one body, and the switching of that body between the game's simulation and the stream.

import { type BodyKind, type Motion, MOTION_NUMBERS, type ObjectId, type Pose, type Vec3 } from "@fogline/sdk/own-engine";

import type { Mirror } from "./mirror.js";
import { type Collider, DYNAMIC, FIXED, KINEMATIC_BY_POSITION, type RigidBody, vector, ZERO } from "./rapier.js";

/** A body is steered once the game has changed it this many times, with no more than `STEERING_GAP` seconds between two. */
const STEERING_CHANGES = 4;
const STEERING_GAP = 0.1;
/** It stays steered for this many seconds after the last change, as a player does who lets go of a key for a moment. */
const STEERING_MEMORY = 3;
/** A proxy that has this many metres to go in one step is teleported, so that it does not sweep others aside. */
export const LEAP_METRES = 1;
/** The SDK takes a body with no velocity at all to be asleep, so one that is awake has this much. */
const TRACE_OF_VELOCITY = -1e-12;
/** Where the velocities start among a motion's numbers. */
const LINEAR = 7;
const ANGULAR = 10;

export interface State extends Motion {
  isAsleep: boolean;
}

/** Each mirrored body, by its rigid body or else by its collider. */
export const mirroredBodies = new WeakMap<RigidBody | Collider, MirroredBody>();
export const mirroredOwnerOf = (collider: Collider): MirroredBody | undefined => mirroredBodies.get(collider) ?? mirroredBodies.get(collider.parent() ?? collider);

/** The bodies that the game has asked to keep in the game. */
export const keptLocal = new WeakSet<RigidBody | Collider>();

export function numbersOf({ pose: { position, rotation }, linearVelocity: linear, angularVelocity: angular }: Motion): number[] {
  return [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w, linear.x, linear.y, linear.z, angular.x, angular.y, angular.z];
}

/** A state's numbers, as the SDK is to be told them. */
export function reportOf(state: State): number[] {
  const numbers = numbersOf(state);
  if (state.isAsleep) return numbers.fill(0, LINEAR);
  if (numbers.findLastIndex((value) => value !== 0) < LINEAR) numbers[LINEAR + 1] = TRACE_OF_VELOCITY;
  return numbers;
}

export function motionOf(numbers: ArrayLike<number>): Motion {
  const at = (start: number): Vec3 => vector(numbers[start]!, numbers[start + 1]!, numbers[start + 2]!);
  return { pose: { position: at(0), rotation: { ...at(3), w: numbers[6]! } }, linearVelocity: at(LINEAR), angularVelocity: at(ANGULAR) };
}

// Proxies are moved in every frame, so these are used again.
const target = { position: vector(0, 0, 0), rotation: { x: 0, y: 0, z: 0, w: 1 } };

export class MirroredBody {
  /** Its id in the group, once it has been described. */
  id: ObjectId | undefined;
  kind: BodyKind = "static";
  lockedAxes = 0;
  /** Its enabled colliders, in the order of its description. */
  colliders: Collider[] = [];
  /** The kind that the SDK has ordered the game's engine to give it, if it has ordered it at all. */
  orderedKind: BodyKind | undefined;
  /** It is simulated elsewhere. */
  isAway = false;
  /** It is away, and Rapier has it as a kinematic body that follows the stream. A call of the game's may borrow it back until the next step. */
  isProxy = false;
  /** It has come into the game, and has yet to be stepped among its neighbours. */
  isJoining = false;
  /** The motion that a proxy has on screen, or is about to have. */
  readonly shown = new Float32Array(MOTION_NUMBERS);
  #hasJustMoved = false;
  /** The velocities that the game gave a kinematic body, while that is a proxy. */
  #ownVelocities: [Vec3, Vec3] = [ZERO, ZERO];
  /** Its state before the game's calls since the last step. */
  before: State | undefined;
  /** One of those calls set its velocity, and did not just add to it. */
  isVelocitySet = false;
  /** The game has pushed it as it changed it, so the worker gets the push before the change that may allow that. */
  mustResendVelocity = false;
  /** How many orders to set its velocity will only repeat what the game has done. */
  echoes = 0;
  /** The game has put it to sleep. No command does that, so it is spawned again. */
  mustRespawn = false;
  /** Why a worker cannot simulate it, or one of its joints. */
  fault: string | undefined;
  jointFault: string | undefined;
  /** The lasting state that the SDK was last given. */
  sent: { isControlled: boolean; force: Vec3; torque: Vec3; linear: Vec3; angular: Vec3; pose?: Pose } = { isControlled: false, force: ZERO, torque: ZERO, linear: ZERO, angular: ZERO };
  #changes = 0;
  #lastChange = -Infinity;

  constructor(
    readonly mirror: Mirror,
    readonly source: RigidBody | Collider,
    /** Undefined for a collider with no rigid body. */
    readonly body: RigidBody | undefined,
    /** The `RigidBodyType` that the game has given it. */
    public type: number,
  ) {}

  /** Whether the game says where it is, so that no simulation does. */
  get isPositionedByGame(): boolean {
    return this.type === FIXED || this.type === KINEMATIC_BY_POSITION;
  }

  get isProxyAsleep(): boolean {
    for (let at = LINEAR; at < MOTION_NUMBERS; at++) if (this.shown[at] !== 0) return false;
    return !this.#hasJustMoved;
  }

  /** A proxy's linear or angular velocity, as the game is to see it. */
  proxyVelocity(isAngular: boolean): Vec3 {
    if (this.type !== DYNAMIC) return { ...this.#ownVelocities[isAngular ? 1 : 0] };
    const at = isAngular ? ANGULAR : LINEAR;
    return vector(this.shown[at]!, this.shown[at + 1]!, this.shown[at + 2]!);
  }

  /** Its state in Rapier. It must not be a proxy. */
  state(): State {
    const { body, source } = this;
    const pose = { position: source.translation(), rotation: source.rotation() };
    if (!body) return { pose, linearVelocity: ZERO, angularVelocity: ZERO, isAsleep: true };
    return { pose, linearVelocity: body.linvel(), angularVelocity: body.angvel(), isAsleep: body.isSleeping() || (this.type !== DYNAMIC && !body.isMoving()) };
  }

  /** Counts a change that the game has made at this simulated time. A controller's counts as enough. */
  countSteering(now: number, isByController = false): void {
    const goesOn = now - this.#lastChange <= STEERING_GAP || this.#isSteered(now);
    if (isByController) this.#changes = STEERING_CHANGES;
    else if (now > this.#lastChange) this.#changes = goesOn ? this.#changes + 1 : 1;
    this.#lastChange = now;
  }

  #isSteered(now: number): boolean {
    return this.#changes >= STEERING_CHANGES && now - this.#lastChange < STEERING_MEMORY;
  }

  /** Why it must run in the game, if it must. */
  localReason(now: number): string | undefined {
    if (keptLocal.has(this.source)) return "the game keeps it local";
    return this.fault ?? this.jointFault ?? (this.#isSteered(now) ? "the game steers it in every frame" : undefined);
  }

  makeProxy(): void {
    if (this.isProxy || !this.body) return;
    const state = this.state();
    this.shown.set(reportOf(state));
    this.#ownVelocities = [state.linearVelocity, state.angularVelocity];
    this.body.setBodyType(KINEMATIC_BY_POSITION, false);
    this.isProxy = true;
  }

  /** Gives a proxy its own type again, with the velocities that the game has been shown. It stays where it is. */
  restore(): void {
    const { body } = this;
    if (!this.isProxy || !body) return;
    const isAsleep = this.type === DYNAMIC && this.isProxyAsleep;
    body.setBodyType(this.type, !isAsleep);
    // Rapier works out a body's inverse mass only in a step, or here.
    body.recomputeMassPropertiesFromColliders();
    body.setLinvel(this.proxyVelocity(false), false);
    body.setAngvel(this.proxyVelocity(true), false);
    this.isProxy = false;
    if (isAsleep) body.sleep();
  }

  /** Puts a proxy straight at a motion that it is about to be simulated from. */
  place(motion: Motion): void {
    this.shown.set(numbersOf(motion));
    this.body?.setTranslation(motion.pose.position, false);
    this.body?.setRotation(motion.pose.rotation, false);
  }

  /** Has a proxy reach the motion that starts at `numbers[at]` in the next step. */
  follow(numbers: Float32Array, at: number): void {
    const { shown, body } = this;
    const { position, rotation } = target;
    const travel = Math.abs(numbers[at]! - shown[0]!) + Math.abs(numbers[at + 1]! - shown[1]!) + Math.abs(numbers[at + 2]! - shown[2]!);
    const hasTurned = numbers[at + 3] !== shown[3] || numbers[at + 4] !== shown[4] || numbers[at + 5] !== shown[5] || numbers[at + 6] !== shown[6];
    for (let index = 0; index < MOTION_NUMBERS; index++) shown[index] = numbers[at + index]!;
    this.#hasJustMoved = travel > 0 || hasTurned;
    if (travel > 0) {
      position.x = shown[0]!;
      position.y = shown[1]!;
      position.z = shown[2]!;
      if (travel > LEAP_METRES) body?.setTranslation(position, true);
      else body?.setNextKinematicTranslation(position);
    }
    if (hasTurned) {
      rotation.x = shown[3]!;
      rotation.y = shown[4]!;
      rotation.z = shown[5]!;
      rotation.w = shown[6]!;
      body?.setNextKinematicRotation(rotation);
    }
  }
}
