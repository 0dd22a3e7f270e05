// What the game has set that Rapier has no getter for. It is recorded from the first call, before any world is mirrored.

import type { JointAxis } from "@fogline/sdk/own-engine";

import { type ImpulseJoint, type JointData, type RapierModule, type RigidBody, wrap } from "./rapier.js";

/** `MassPropsMode.MassProps`. */
const WHOLE_MASS_PROPERTIES = 2;
/** `MotorModel.AccelerationBased`. */
const BY_ACCELERATION = 0;

export interface JointRecord extends Pick<JointData, "jointType" | "axesMask" | "length" | "stiffness" | "damping"> {
  /** By the index of their axis. */
  motors: Map<number, Partial<JointAxis>>;
}

export const neverSleeping = new WeakSet<RigidBody>();
/** The bodies and colliders whose inertia does not follow from a shape. */
export const withOwnInertia = new WeakSet<object>();
export const jointRecords = new WeakMap<ImpulseJoint, JointRecord>();

const MOTOR_SETTERS: Record<string, (...values: number[]) => Partial<JointAxis>> = {
  configureMotorModel: (model) => ({ isAccelerationBased: model === BY_ACCELERATION }),
  setMotorMaxForce: (maxForce) => ({ maxForce }),
  configureMotorVelocity: (targetVelocity, damping) => ({ targetVelocity, stiffness: 0, damping }),
  configureMotorPosition: (targetPosition, stiffness, damping) => ({ targetPosition, targetVelocity: 0, stiffness, damping }),
  configureMotor: (targetPosition, targetVelocity, stiffness, damping) => ({ targetPosition, targetVelocity, stiffness, damping }),
};

export const MOTOR_SETTER_NAMES = Object.keys(MOTOR_SETTERS);

function recordMotor(joint: ImpulseJoint, axis: number, change: Partial<JointAxis>): void {
  const motors = jointRecords.get(joint)?.motors;
  motors?.set(axis, { isAccelerationBased: true, ...motors.get(axis), ...change });
}

export function installRecords(rapier: RapierModule): void {
  wrap(rapier.RigidBodySet.prototype, "createRigidBody", (set, parameters, original) => {
    const desc = parameters[1] as InstanceType<RapierModule["RigidBodyDesc"]>;
    const body = original.apply(set, parameters) as RigidBody;
    if (!desc.canSleep) neverSleeping.add(body);
    if (!desc.massOnly && desc.mass > 0) withOwnInertia.add(body);
    return body;
  });
  wrap(rapier.ColliderSet.prototype, "createCollider", (set, parameters, original) => {
    const collider = original.apply(set, parameters) as object;
    if ((parameters[1] as { massPropsMode: number }).massPropsMode === WHOLE_MASS_PROPERTIES) withOwnInertia.add(collider);
    return collider;
  });
  for (const [prototype, name] of [[rapier.RigidBody.prototype, "setAdditionalMassProperties"], [rapier.Collider.prototype, "setMassProperties"]] as const) {
    wrap<object>(prototype, name, (self, parameters, original) => {
      withOwnInertia.add(self);
      return original.apply(self, parameters);
    });
  }
  wrap(rapier.ImpulseJointSet.prototype, "createJoint", (set, parameters, original) => {
    const { jointType, axesMask, length, stiffness, damping } = parameters[1] as JointData;
    const joint = original.apply(set, parameters) as ImpulseJoint;
    jointRecords.set(joint, { jointType, axesMask, length, stiffness, damping, motors: new Map() });
    return joint;
  });
  for (const [name, change] of Object.entries(MOTOR_SETTERS)) {
    wrap(rapier.UnitImpulseJoint.prototype, name, (joint, parameters, original) => {
      recordMotor(joint, (joint as unknown as { rawAxis(): number }).rawAxis(), change(...(parameters as number[])));
      return original.apply(joint, parameters);
    });
    wrap(rapier.SphericalImpulseJoint.prototype, name, (joint, parameters, original) => {
      const [axis = 0, ...values] = parameters as number[];
      recordMotor(joint, axis, change(...values));
      return original.apply(joint, parameters);
    });
  }
}
