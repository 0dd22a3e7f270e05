// Tells the mirrors of the game's calls on its bodies, colliders and joints.

import { type MirroredBody, mirroredBodies, mirroredOwnerOf } from "./body.js";
import { forgetShape } from "./describe-shapes.js";
import { mirrors } from "./mirror.js";
import { asOwnCalls, type Collider, type ImpulseJoint, type RapierModule, type RigidBody, wrap } from "./rapier.js";
import { MOTOR_SETTER_NAMES } from "./records.js";

const names = (text: string): string[] => text.trim().split(/\s+/);

/** These change a body's motion. */
export const BODY_MOTION_CALLS = names(`
  setTranslation setRotation setNextKinematicTranslation setNextKinematicRotation setLinvel setAngvel sleep wakeUp
  applyImpulse applyTorqueImpulse applyImpulseAtPoint addForce addTorque addForceAtPoint resetForces resetTorques`);
/** These change its description. */
export const BODY_STRUCTURE_CALLS = names(`
  lockTranslations lockRotations setEnabledTranslations setEnabledRotations setDominanceGroup setAdditionalSolverIterations
  setAdditionalPgsIterations enableCcd setSoftCcdPrediction setGravityScale setEnabled setBodyType setLinearDamping
  setAngularDamping recomputeMassPropertiesFromColliders setAdditionalMass setAdditionalMassProperties`);
const COLLIDER_SHAPE_CALLS = names("setShape setHalfExtents setRadius setRoundRadius setHalfHeight");
const COLLIDER_MOVING_CALLS = names("setTranslation setRotation");
export const COLLIDER_CALLS = [
  ...COLLIDER_SHAPE_CALLS,
  ...COLLIDER_MOVING_CALLS,
  ...names(`
    setSensor setEnabled setRestitution setFriction setFrictionCombineRule setRestitutionCombineRule setCollisionGroups
    setSolverGroups setContactSkin setActiveHooks setActiveEvents setContactForceEventThreshold setActiveCollisionTypes
    setDensity setMass setMassProperties setTranslationWrtParent setRotationWrtParent setVoxel`),
];
export const JOINT_CALLS = [...MOTOR_SETTER_NAMES, ...names("setAnchor1 setAnchor2 setFrameX1 setFrameX2 setLocalFrame1 setLocalFrame2 setContactsEnabled setLimits")];

function touch(mirrored: MirroredBody | undefined): void {
  if (mirrored) asOwnCalls(() => mirrored.mirror.touch(mirrored));
}

function change(mirrored: MirroredBody | undefined): void {
  if (mirrored) asOwnCalls(() => mirrored.mirror.change(mirrored));
}

function installBodyCalls(rapier: RapierModule): void {
  const { prototype } = rapier.RigidBody;
  for (const name of BODY_MOTION_CALLS) {
    const setsVelocity = name === "setLinvel" || name === "setAngvel";
    wrap(prototype, name, (body, parameters, original) => {
      const mirrored = mirroredBodies.get(body);
      touch(mirrored);
      if (mirrored && setsVelocity) mirrored.isVelocitySet = true;
      return original.apply(body, parameters);
    });
  }
  for (const name of BODY_STRUCTURE_CALLS) {
    wrap(prototype, name, (body, parameters, original) => {
      const mirrored = mirroredBodies.get(body);
      change(mirrored);
      const result = original.apply(body, parameters);
      if (mirrored) mirrored.type = body.bodyType();
      return result;
    });
  }
  for (const name of names("applyLinearCorrection applyAngularCorrection linearCorrection angularCorrection")) {
    wrap(rapier.PidController.prototype, name, (controller, parameters, original) => {
      touch(mirroredBodies.get(parameters[0] as RigidBody));
      return original.apply(controller, parameters);
    });
  }
}

function installColliderCalls(rapier: RapierModule): void {
  for (const name of COLLIDER_CALLS) {
    wrap(rapier.Collider.prototype, name, (collider, parameters, original) => {
      if (COLLIDER_SHAPE_CALLS.includes(name)) forgetShape(collider);
      if (COLLIDER_MOVING_CALLS.includes(name) && mirroredBodies.has(collider)) touch(mirroredOwnerOf(collider));
      else change(mirroredOwnerOf(collider));
      return original.apply(collider, parameters);
    });
  }
}

function installSetCalls(rapier: RapierModule): void {
  wrap(rapier.RigidBodySet.prototype, "createRigidBody", (set, parameters, original) => {
    const body = original.apply(set, parameters) as RigidBody;
    asOwnCalls(() => mirrors.get(set)?.addBody(body));
    return body;
  });
  wrap(rapier.RigidBodySet.prototype, "remove", (set, parameters, original) => {
    const body = set.get(parameters[0] as number);
    const mirrored = body?.handle === parameters[0] ? mirroredBodies.get(body!) : undefined;
    mirrored?.mirror.remove(mirrored);
    return original.apply(set, parameters);
  });
  wrap(rapier.ColliderSet.prototype, "createCollider", (set, parameters, original) => {
    const collider = original.apply(set, parameters) as Collider;
    asOwnCalls(() => mirrors.get(set)?.addCollider(collider));
    return collider;
  });
  wrap(rapier.ColliderSet.prototype, "remove", (set, parameters, original) => {
    const collider = set.get(parameters[0] as number);
    const mirrored = collider?.handle === parameters[0] ? mirroredOwnerOf(collider!) : undefined;
    if (mirrored?.body) change(mirrored);
    else mirrored?.mirror.remove(mirrored);
    return original.apply(set, parameters);
  });
}

function installJointCalls(rapier: RapierModule): void {
  for (const prototype of [rapier.ImpulseJointSet.prototype, rapier.MultibodyJointSet.prototype]) {
    for (const name of ["createJoint", "remove"]) {
      wrap<object>(prototype, name, (set, parameters, original) => {
        const mirror = mirrors.get(set);
        if (mirror) mirror.joints.isStale = true;
        return original.apply(set, parameters);
      });
    }
  }
  for (const { prototype } of [rapier.ImpulseJoint, rapier.UnitImpulseJoint, rapier.SphericalImpulseJoint]) {
    for (const name of JOINT_CALLS.filter((it) => Object.hasOwn(prototype, it))) {
      wrap<ImpulseJoint>(prototype, name, (joint, parameters, original) => {
        mirroredBodies.get(joint.body1())?.mirror.joints.changed.add(joint);
        return original.apply(joint, parameters);
      });
    }
  }
}

export function installCalls(rapier: RapierModule): void {
  installBodyCalls(rapier);
  installColliderCalls(rapier);
  installSetCalls(rapier);
  installJointCalls(rapier);
  wrap(rapier.World.prototype, "takeSnapshot", (world, _, original) => {
    asOwnCalls(() => mirrors.get(world)?.touchAll());
    return original.call(world);
  });
}
