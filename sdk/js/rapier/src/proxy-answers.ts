// Answers a proxy's getters as its own type would. They change nothing in Rapier, so a query's callback may call them.

import { AXIS, type Vec3 } from "@fogline/sdk/own-engine";

import { type MirroredBody, mirroredBodies } from "./body.js";
import { cross, difference, DYNAMIC, into, type RapierModule, type RigidBody, rotate, vector, wrap } from "./rapier.js";

/** The rows and columns of the six elements of Rapier's `SdpMatrix3`. */
const ELEMENTS = [["x", "x"], ["x", "y"], ["x", "z"], ["y", "y"], ["y", "z"], ["z", "z"]] as const;
const ANGULAR = { x: AXIS.angularX, y: AXIS.angularY, z: AXIS.angularZ };

/** Fills in the tensor, in the world's axes, that has these principal moments. */
function fillTensor(proxy: MirroredBody, body: RigidBody, moments: Vec3, tensor: unknown): unknown {
  const turned = (axis: Vec3): Vec3 => rotate(body.rotation(), rotate(body.principalInertiaLocalFrame(), axis));
  const [x, y, z] = [turned(vector(1, 0, 0)), turned(vector(0, 1, 0)), turned(vector(0, 0, 1))];
  ELEMENTS.forEach(([row, column], index) => {
    const isFree = proxy.type === DYNAMIC && (proxy.lockedAxes & (ANGULAR[row] | ANGULAR[column])) === 0;
    (tensor as { elements: Float32Array }).elements[index] = isFree ? moments.x * x[row] * x[column] + moments.y * y[row] * y[column] + moments.z * z[row] * z[column] : 0;
  });
  return tensor;
}

function velocityAt(proxy: MirroredBody, body: RigidBody, point: Vec3): Vec3 {
  const [linear, turning] = [proxy.proxyVelocity(false), cross(proxy.proxyVelocity(true), difference(point, body.worldCom()))];
  return vector(linear.x + turning.x, linear.y + turning.y, linear.z + turning.z);
}

function inverseMass(proxy: MirroredBody, body: RigidBody): Vec3 {
  const along = (axis: number): number => (proxy.type === DYNAMIC && (proxy.lockedAxes & axis) === 0 ? body.invMass() : 0);
  return vector(along(AXIS.x), along(AXIS.y), along(AXIS.z));
}

type Answer = (proxy: MirroredBody, body: RigidBody, parameters: (Vec3 | undefined)[], own: () => unknown) => unknown;

const ANSWERS: Record<string, Answer> = {
  bodyType: (proxy) => proxy.type,
  isDynamic: (proxy) => proxy.type === DYNAMIC,
  isKinematic: (proxy) => proxy.type !== DYNAMIC,
  isSleeping: (proxy) => proxy.isProxyAsleep,
  isMoving: (proxy) => !proxy.isProxyAsleep,
  linvel: (proxy, _, [target]) => into(target, proxy.proxyVelocity(false)),
  angvel: (proxy, _, [target]) => into(target, proxy.proxyVelocity(true)),
  userForce: (proxy, _, [target]) => into(target, { ...proxy.sent.force }),
  userTorque: (proxy, _, [target]) => into(target, { ...proxy.sent.torque }),
  velocityAtPoint: (proxy, body, [point, target]) => into(target, velocityAt(proxy, body, point!)),
  effectiveInvMass: (proxy, body, [target]) => into(target, inverseMass(proxy, body)),
  effectiveWorldInvInertia: (proxy, body, _, own) => fillTensor(proxy, body, body.invPrincipalInertia(), own()),
  effectiveAngularInertia: (proxy, body, _, own) => fillTensor(proxy, body, body.principalInertia(), own()),
};

export function installProxyAnswers(rapier: RapierModule): void {
  for (const [name, answer] of Object.entries(ANSWERS)) {
    wrap(rapier.RigidBody.prototype, name, (body, parameters, original) => {
      const mirrored = mirroredBodies.get(body);
      return mirrored?.isProxy ? answer(mirrored, body, parameters as Vec3[], () => original.apply(body, parameters)) : original.apply(body, parameters);
    });
  }
}
