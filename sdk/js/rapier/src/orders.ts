// Carries out the SDK's orders.
//
// The game's Rapier has every body and joint already, and has done all that the game has. So an order counts only for
// which bodies the step simulates, and for what a body has missed while it was not among them.

import type { Order } from "@fogline/sdk/own-engine";

import type { MirroredBody } from "./body.js";
import { DYNAMIC } from "./rapier.js";

export function carryOut(order: Order, mirrored: MirroredBody): void {
  const { body } = mirrored;
  if (order.kind === "remove") mirrored.orderedKind = undefined;
  if (order.kind === "spawn" || order.kind === "setKind") mirrored.orderedKind = order.bodyKind;
  if (order.motion && mirrored.isProxy) mirrored.place(order.motion);
  if (!body || mirrored.type !== DYNAMIC || mirrored.orderedKind !== "dynamic") return;
  const hasMissed = mirrored.isAway;
  if (order.kind === "setVelocity" && mirrored.echoes > 0) {
    mirrored.echoes--;
  } else if (order.kind === "setVelocity") {
    // This is how the near field draws a body after the worker's copy.
    mirrored.restore();
    body.setLinvel(order.vector, true);
    body.setAngvel(order.secondVector, true);
  } else if (hasMissed && order.kind === "impulse") {
    mirrored.restore();
    body.applyImpulse(order.vector, true);
  } else if (hasMissed && order.kind === "angularImpulse") {
    mirrored.restore();
    body.applyTorqueImpulse(order.vector, true);
  } else if (hasMissed && order.kind === "teleport") {
    body.setTranslation(order.pose.position, true);
    body.setRotation(order.pose.rotation, true);
  }
}
