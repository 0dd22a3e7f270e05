// Keeps one Rapier world and one physics group of the SDK the same. The game's Rapier is the group's own engine.

import { type Body, type GroupStatus, Motions, type ObjectId, type OwnEngineGroup, type Pin } from "@fogline/sdk/own-engine";

import { keptLocal, MirroredBody, mirroredBodies, motionOf, reportOf } from "./body.js";
import { bodyFault, describeBody, standIn } from "./describe.js";
import { Unsupported } from "./describe-shapes.js";
import { Joints } from "./joints.js";
import { carryOut } from "./orders.js";
import { hasChanged, sendDrive, sendPose, sendPush } from "./pushes.js";
import { type Collider, DYNAMIC, FIXED, type RigidBody, type World, ZERO } from "./rapier.js";
import { refusalOf } from "./refusals.js";
import type { Touches } from "./touches.js";

/** While the group stays in the game, the SDK needs only its rough size, so it is brought up to date after this many steps. */
const IDLE_STEPS = 30;
const MAX_TIME_SCALE = 8;

/** Each mirror, by its world and by that world's sets. */
export const mirrors = new WeakMap<object, Mirror>();

export class Mirror {
  /** The simulated seconds of all steps so far. */
  now = 0;
  isOffloaded = false;
  status: GroupStatus | undefined;
  readonly joints: Joints;
  #bodies = new Set<MirroredBody>();
  #byId = new Map<ObjectId, MirroredBody>();
  /** The bodies that are new or whose structure has changed. Each is in the game for one step, in which Rapier works out its mass. */
  #changed = new Set<MirroredBody>();
  /** The bodies whose motion the game may have changed since they were last looked at. */
  #touched = new Set<MirroredBody>();
  /** The bodies that have had a reason to stay in the game, or may be about to. */
  #watched = new Set<MirroredBody>();
  #removedIds: ObjectId[] = [];
  /** The bodies that cannot even be stood in for, each with the reason. Any one keeps the whole world in the game. */
  #blockers = new Map<MirroredBody, string>();
  #settings = "";
  #settingsFault: string | undefined;
  #pin: Pin = "auto";
  #reports = new Motions();
  /** The simulated seconds of the steps that the session has not been told of. */
  #owedSeconds = 0;
  #isSyncing = false;
  #idleSteps = IDLE_STEPS;
  #syncedCost = 0;

  constructor(
    readonly world: World,
    readonly group: OwnEngineGroup,
    readonly touches: Touches,
  ) {
    this.joints = new Joints(world, group);
    touches.forgetGroup();
    for (const key of this.#keys()) mirrors.set(key, this);
    world.bodies.forEach((body) => this.addBody(body));
    world.colliders.forEach((collider) => this.addCollider(collider));
  }

  #keys(): object[] {
    const { world } = this;
    return [world, world.bodies, world.colliders, world.impulseJoints, world.multibodyJoints];
  }

  /** Why the whole world stays in the game, if it must. */
  get localReason(): string | undefined {
    return this.#settingsFault ?? this.#blockers.values().next().value;
  }

  bodyWithId(id: ObjectId): MirroredBody | undefined {
    return this.#byId.get(id);
  }

  addBody(body: RigidBody): void {
    this.#add(new MirroredBody(this, body, body, body.bodyType()));
  }

  addCollider(collider: Collider): void {
    // In a world from a snapshot, a collider with no body gives the first body as its parent.
    const parent = collider.translationWrtParent() && collider.parent();
    if (parent) this.change(mirroredBodies.get(parent));
    else this.#add(new MirroredBody(this, collider, undefined, FIXED));
  }

  #add(mirrored: MirroredBody): void {
    mirroredBodies.set(mirrored.source, mirrored);
    this.#bodies.add(mirrored);
    this.#changed.add(mirrored);
  }

  remove(mirrored: MirroredBody): void {
    mirroredBodies.delete(mirrored.source);
    for (const set of [this.#bodies, this.#changed, this.#touched, this.#watched, this.#blockers]) set.delete(mirrored);
    this.#forget(mirrored);
  }

  #forget(mirrored: MirroredBody): void {
    if (mirrored.id === undefined) return;
    this.#removedIds.push(mirrored.id);
    this.#byId.delete(mirrored.id);
    mirrored.id = undefined;
    mirrored.orderedKind = undefined;
    this.joints.isStale = true;
  }

  /** The game is about to change a body's structure. */
  change(mirrored: MirroredBody | undefined): void {
    if (!mirrored) return;
    this.touch(mirrored);
    this.#changed.add(mirrored);
  }

  /** The game is about to change a body's motion, which needs its own type. */
  touch(mirrored: MirroredBody): void {
    mirrored.restore();
    if (this.#isSyncing) mirrored.before ??= mirrored.state();
    this.#touched.add(mirrored);
  }

  touchAll(): void {
    for (const mirrored of this.#bodies) if (mirrored.isProxy) this.touch(mirrored);
  }

  watch(mirrored: MirroredBody): void {
    this.#watched.add(mirrored);
  }

  /** Takes in what the game has done since the last step. The next is to take `seconds`. */
  beforeStep(seconds: number): void {
    this.#owedSeconds += seconds;
    this.sendChanges();
  }

  sendChanges(): void {
    if (!this.#isSyncing) return;
    this.#syncSettings();
    this.#sendRemovals();
    this.#reports.count = 0;
    for (const mirrored of this.#touched) this.#sendPush(mirrored);
    this.#sendReports();
  }

  #syncSettings(): void {
    const { gravity, integrationParameters: parameters, softBodies } = this.world;
    const solver = { substeps: parameters.numSolverIterations, iterations: parameters.numInternalPgsIterations, allowedPenetration: parameters.normalizedAllowedLinearError, contactDistance: parameters.normalizedPredictionDistance };
    const hasSoftBodies = softBodies !== undefined && softBodies.len() > 0;
    const settings = [gravity.x, gravity.y, gravity.z, ...Object.values(solver), parameters.lengthUnit, hasSoftBodies].join();
    if (settings === this.#settings) return;
    this.#settings = settings;
    this.#settingsFault = refusalOf(() => this.group.setGravity(gravity)) ?? refusalOf(() => this.group.setSolver(solver));
    if (parameters.lengthUnit !== 1) this.#settingsFault = "its length unit is not the metre";
    if (hasSoftBodies) this.#settingsFault = "it has a soft body, which a worker lacks";
  }

  #sendRemovals(): void {
    for (const id of this.#removedIds.splice(0)) refusalOf(() => this.group.remove(id));
  }

  /** Keeps a body in the game if the SDK will not do to it what the game has done. */
  #command(mirrored: MirroredBody, work: () => void): void {
    mirrored.fault = refusalOf(work) ?? mirrored.fault;
    if (mirrored.fault) this.#watched.add(mirrored);
  }

  #steer(mirrored: MirroredBody): void {
    mirrored.countSteering(this.now);
    this.#watched.add(mirrored);
  }

  #sendPush(mirrored: MirroredBody): void {
    const { id, before } = mirrored;
    if (id === undefined || mirrored.isPositionedByGame || mirrored.isProxy) return;
    const state = mirrored.state();
    const isPushed = before !== undefined && hasChanged(before, state);
    this.#command(mirrored, () => {
      if (sendDrive(this.group, id, mirrored) || isPushed) this.#steer(mirrored);
      const isWoken = mirrored.isAway && before?.isAsleep && !state.isAsleep;
      if (before && (isPushed || isWoken) && (mirrored.isAway || this.group.isSimulatedElsewhere())) sendPush(this.group, id, mirrored, before, state);
    });
    if (mirrored.isAway && mirrored.type === DYNAMIC && state.isAsleep && before?.isAsleep === false) {
      mirrored.mustRespawn = true;
      this.#changed.add(mirrored);
    }
    mirrored.mustResendVelocity ||= isPushed && this.#changed.has(mirrored);
    // A checkpoint or a guide may be made before the next step, and must have the push.
    if (!mirrored.isAway) this.#reports.push(id, reportOf(state));
    mirrored.before = undefined;
    mirrored.isVelocitySet = false;
    this.#touched.delete(mirrored);
    this.#assignRole(mirrored);
  }

  #sendReports(): void {
    if (this.#reports.count > 0) refusalOf(() => this.group.reportMotions(this.#reports));
  }

  /** Tells the SDK how fast the world's time has gone, in a frame of `elapsed` seconds, and where it is to run. */
  beforeFrame(elapsed: number, pin: Pin): void {
    if (elapsed > 0) this.group.setTimeScale(Math.min(Math.max(this.#owedSeconds / elapsed, 0), MAX_TIME_SCALE) || 0);
    this.#owedSeconds = 0;
    const wanted = this.localReason ? "local" : pin;
    if (wanted !== this.#pin) this.group.pin(wanted);
    this.#pin = wanted;
  }

  /** Carries out what the session's frame has brought. */
  afterFrame(): void {
    const wasOffloaded = this.isOffloaded;
    this.status = this.group.status();
    this.isOffloaded = this.status.placement !== "local" && this.status.cause !== "failed";
    for (const order of this.group.orders()) {
      const mirrored = this.#byId.get(order.id);
      if (mirrored) carryOut(order, mirrored);
      if (order.kind === "stop") this.#stop();
    }
    if (wasOffloaded || this.isOffloaded) for (const mirrored of this.#bodies) this.#assignRole(mirrored);
    if (this.isOffloaded) {
      const motions = this.group.motions();
      for (let index = 0; index < motions.count; index++) {
        const mirrored = this.#byId.get(motions.id(index));
        if (mirrored?.isProxy) mirrored.follow(motions.numbers, motions.offset(index));
      }
    }
    this.touches.afterFrame(this);
    this.#isSyncing = this.isOffloaded || this.status.isMoving || this.#idleSteps >= IDLE_STEPS;
  }

  #stop(): void {
    this.touches.forgetReports();
    for (const mirrored of this.#bodies) {
      mirrored.orderedKind = undefined;
      mirrored.echoes = 0;
    }
  }

  #assignRole(mirrored: MirroredBody): void {
    const mayLeave = this.isOffloaded && mirrored.id !== undefined && !mirrored.isPositionedByGame && !mirrored.sent.isControlled;
    const isAway = mayLeave && mirrored.orderedKind !== "dynamic" && !this.#changed.has(mirrored);
    if (isAway !== mirrored.isAway) {
      mirrored.isAway = isAway;
      mirrored.isJoining = !isAway;
      mirrored.echoes = 0;
    }
    if (isAway) mirrored.makeProxy();
    else mirrored.restore();
  }

  /** Tells the SDK what a step of `seconds` has cost, and what has become of the bodies. */
  afterStep(seconds: number, cost: number): void {
    this.now += seconds;
    this.group.spend(cost);
    this.group.setReportsStale(!this.#isSyncing);
    if (!this.#isSyncing) {
      // A sudden load may need help at once, and the SDK must then know its size.
      this.#idleSteps = cost > 2 * this.#syncedCost + 1e-3 ? IDLE_STEPS : this.#idleSteps + 1;
      return;
    }
    this.#idleSteps = 0;
    this.#syncedCost = cost;
    this.#syncSettings();
    this.#syncStructure();
    for (const mirrored of this.#touched) this.#sendPose(mirrored, seconds);
    this.#syncControl();
    this.#reports.count = 0;
    for (const mirrored of this.#bodies) {
      mirrored.isJoining = false;
      if (mirrored.id !== undefined && !mirrored.isAway && mirrored.kind !== "static") this.#reports.push(mirrored.id, reportOf(mirrored.state()));
    }
    this.#sendReports();
  }

  #sendPose(mirrored: MirroredBody, seconds: number): void {
    const { id } = mirrored;
    if (id !== undefined && mirrored.isPositionedByGame) this.#command(mirrored, () => sendPose(this.group, id, mirrored, seconds) && this.#steer(mirrored));
    else if (id !== undefined) this.#command(mirrored, () => sendDrive(this.group, id, mirrored));
    mirrored.before = undefined;
    mirrored.isVelocitySet = false;
    this.#touched.delete(mirrored);
  }

  #syncStructure(): void {
    // Only a body that can move can be controlled, so a fixed one that must be becomes kinematic in the group.
    for (const mirrored of this.#watched) if (mirrored.kind === "static" && mirrored.localReason(this.now)) this.#changed.add(mirrored);
    for (const mirrored of this.#changed) this.#describe(mirrored);
    this.#changed.clear();
    this.#sendRemovals();
    for (const mirrored of this.joints.sync(this.now)) this.#watched.add(mirrored);
  }

  #describe(mirrored: MirroredBody): void {
    const { body, source } = mirrored;
    this.#blockers.delete(mirrored);
    if (!source.isEnabled()) return this.#forget(mirrored);
    const all = body ? Array.from({ length: body.numColliders() }, (_, index) => body.collider(index)) : [source as Collider];
    mirrored.colliders = all.filter((collider) => collider.isEnabled());
    if (mirrored.id !== undefined && mirrored.type === DYNAMIC) this.#steer(mirrored);
    try {
      const described = describeBody(body, mirrored.colliders);
      mirrored.fault = bodyFault(body, mirrored.colliders);
      const refusal = refusalOf(() => this.#put(mirrored, described));
      mirrored.fault ??= refusal;
      if (refusal && refusalOf(() => this.#put(mirrored, standIn(described)))) throw new Unsupported(`it has a body that is refused: ${refusal}`);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      this.#blockers.set(mirrored, error.message);
      return this.#forget(mirrored);
    }
    if (mirrored.fault || keptLocal.has(source)) this.#watched.add(mirrored);
    this.#touched.add(mirrored);
  }

  #put(mirrored: MirroredBody, described: Body): void {
    const isStatic = mirrored.type === FIXED && !mirrored.localReason(this.now);
    const kind = mirrored.type === DYNAMIC ? "dynamic" : isStatic ? "static" : "kinematic";
    const state = mirrored.state();
    // A kinematic body is given its velocity by a command, if the game drives it by one.
    const { pose, ...velocities } = motionOf(reportOf(state));
    const body: Body = { ...described, ...pose, ...(kind === "dynamic" ? velocities : {}), kind, asleep: state.isAsleep && kind === "dynamic" };
    const { id } = mirrored;
    if (id === undefined || mirrored.mustRespawn || (mirrored.kind === "static") !== isStatic) {
      const fresh = this.group.spawn(body);
      this.#forget(mirrored);
      this.#byId.set(fresh, mirrored);
      Object.assign(mirrored, { id: fresh, mustRespawn: false, sent: { isControlled: false, force: ZERO, torque: ZERO, linear: ZERO, angular: ZERO, pose } });
      this.joints.isStale ||= this.world.impulseJoints.len() + this.world.multibodyJoints.len() > 0;
    } else {
      this.group.setBody(id, body);
      if (mirrored.kind !== kind) this.#changeKind(id, mirrored, body);
      else if (mirrored.mustResendVelocity) this.#sendVelocity(id, mirrored, body);
    }
    Object.assign(mirrored, { kind, lockedAxes: body.lockedAxes ?? 0, mustResendVelocity: false });
  }

  #changeKind(id: ObjectId, mirrored: MirroredBody, body: Body): void {
    this.group.setKind(id, body.kind!);
    Object.assign(mirrored.sent, { linear: ZERO, angular: ZERO, pose: undefined });
    this.joints.isStale = true;
    // The game may have thrown the body as it let go of it.
    if (body.kind === "dynamic" && this.group.isSimulatedElsewhere()) this.group.teleport(id, body);
    this.#sendVelocity(id, mirrored, body);
  }

  #sendVelocity(id: ObjectId, mirrored: MirroredBody, body: Body): void {
    if (body.kind !== "dynamic" || !this.group.isSimulatedElsewhere()) return;
    this.group.setVelocity(id, body.linearVelocity!, body.angularVelocity);
    mirrored.echoes++;
  }

  /** Tells the SDK which bodies must stay in the game. */
  #syncControl(): void {
    for (const mirrored of this.#watched) {
      const { id, sent } = mirrored;
      const isControlled = mirrored.localReason(this.now) !== undefined;
      if (!isControlled) this.#watched.delete(mirrored);
      if (id === undefined || isControlled === sent.isControlled || refusalOf(() => this.group.setControlled(id, isControlled))) continue;
      // The moves that stood for a controlled body's velocity have replaced it.
      Object.assign(sent, { isControlled, linear: ZERO, angular: ZERO });
      if (!isControlled) this.#command(mirrored, () => sendDrive(this.group, id, mirrored));
    }
  }

  /** Leaves the world as plain Rapier, which carries on from what is on screen. It makes no call to the SDK. */
  detach(): void {
    for (const mirrored of this.#bodies) {
      mirrored.isAway = false;
      mirrored.restore();
      mirroredBodies.delete(mirrored.source);
    }
    for (const key of this.#keys()) mirrors.delete(key);
  }
}
