// Turns what the game has done to its bodies' motions into commands.

import type { OwnEngineGroup, Pose } from "@fogline/sdk/own-engine";

import { LEAP_METRES, type MirroredBody, motionOf, reportOf, type State } from "./body.js";
import { difference, DYNAMIC, inverse, isSame, KINEMATIC_BY_POSITION, KINEMATIC_BY_VELOCITY, length, type RigidBody, rotate, scaled, vector } from "./rapier.js";

export function isSamePose(a: Pose, b: Pose): boolean {
  return isSame(a.position, b.position) && isSame(a.rotation, b.rotation) && a.rotation.w === b.rotation.w;
}

export function hasChanged(before: State, state: State): boolean {
  return !isSamePose(before.pose, state.pose) || !isSame(before.linearVelocity, state.linearVelocity) || !isSame(before.angularVelocity, state.angularVelocity);
}

function sendImpulses(group: OwnEngineGroup, id: number, body: RigidBody, before: State, state: State): void {
  if (!isSame(before.linearVelocity, state.linearVelocity)) group.impulse(id, scaled(difference(state.linearVelocity, before.linearVelocity), body.mass()));
  if (isSame(before.angularVelocity, state.angularVelocity)) return;
  const [axes, moments, { rotation }] = [body.principalInertiaLocalFrame(), body.principalInertia(), state.pose];
  const spin = rotate(inverse(axes), rotate(inverse(rotation), difference(state.angularVelocity, before.angularVelocity)));
  group.angularImpulse(id, rotate(rotation, rotate(axes, vector(spin.x * moments.x, spin.y * moments.y, spin.z * moments.z))));
}

/** Sends the change from `before` to `state`. The near field follows a controlled body by itself, unless that has leapt. */
export function sendPush(group: OwnEngineGroup, id: number, mirrored: MirroredBody, before: State, state: State): void {
  const { body, sent } = mirrored;
  const hasLeapt = length(difference(state.pose.position, before.pose.position)) > LEAP_METRES;
  if (!isSamePose(before.pose, state.pose) && (hasLeapt || !sent.isControlled)) group.teleport(id, state.pose);
  if (sent.isControlled || mirrored.type !== DYNAMIC || !body) return;
  const isOnlyWoken = before.isAsleep && !state.isAsleep && !hasChanged(before, state);
  if (!mirrored.isVelocitySet && !isOnlyWoken) return sendImpulses(group, id, body, before, state);
  const { linearVelocity, angularVelocity } = motionOf(reportOf(state));
  group.setVelocity(id, linearVelocity, angularVelocity);
  if (!mirrored.isAway) mirrored.echoes++;
}

/** Sends a dynamic body's forces, or the velocity that drives a kinematic one. Returns whether the game had changed them. */
export function sendDrive(group: OwnEngineGroup, id: number, { body, type, sent }: MirroredBody): boolean {
  if (body && type === DYNAMIC) {
    const [force, torque] = [body.userForce(), body.userTorque()];
    if (isSame(force, sent.force) && isSame(torque, sent.torque)) return false;
    Object.assign(sent, { force, torque });
    group.setForce(id, force, torque);
    return true;
  }
  if (body && type === KINEMATIC_BY_VELOCITY && !sent.isControlled) {
    const [linear, angular] = [body.linvel(), body.angvel()];
    if (isSame(linear, sent.linear) && isSame(angular, sent.angular)) return false;
    Object.assign(sent, { linear, angular });
    group.setVelocity(id, linear, angular);
    return true;
  }
  return false;
}

/** Sends the pose that the game has given a body in a step of `seconds`. Returns whether it has moved. */
export function sendPose(group: OwnEngineGroup, id: number, mirrored: MirroredBody, seconds: number): boolean {
  const { sent } = mirrored;
  const { pose } = mirrored.state();
  if (sent.pose && isSamePose(sent.pose, pose)) return false;
  const hasLeapt = sent.pose !== undefined && length(difference(pose.position, sent.pose.position)) > LEAP_METRES;
  sent.pose = pose;
  const isSwept = group.isSimulatedElsewhere() && !hasLeapt;
  if (isSwept && sent.isControlled) return true;
  if (isSwept && mirrored.type === KINEMATIC_BY_POSITION) group.moveKinematic(id, pose, seconds);
  else group.teleport(id, pose);
  return true;
}
