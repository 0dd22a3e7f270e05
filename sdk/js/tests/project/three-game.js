// A game on three.js's own add-on, which imports Rapier from a CDN and steps on a timer.

import * as THREE from "three";
import { RapierPhysics } from "three/addons/physics/RapierPhysics.js";

import { until } from "./harness.js";

const physics = await RapierPhysics();
const floor = new THREE.Mesh(new THREE.BoxGeometry(40, 1, 40));
floor.position.y = -0.5;
physics.addMesh(floor);
const boxes = Array.from({ length: 30 }, (_, index) => {
  const box = new THREE.Mesh(new THREE.BoxGeometry(1, 1, 1));
  box.position.set(2 * (index % 6) - 5, 0.5, 2 * Math.floor(index / 6) - 4);
  physics.addMesh(box, 1);
  return box;
});
const [box] = boxes;

globalThis.game = {
  world: physics.world,
  body: () => box.userData.physics.body,
  async trial() {
    physics.setMeshPosition(box, new THREE.Vector3(10, 0.5, 10));
    physics.applyImpulse(box, new THREE.Vector3(0, 6, 0));
    await until("the box has jumped", () => box.position.y > 1.5 && Math.abs(box.position.x - 10) < 0.1);
    await until("the box has landed", () => box.position.y < 0.55);
    const { Ray, QueryFilterFlags } = physics.RAPIER;
    const hit = physics.world.castRay(new Ray({ x: 10, y: 5, z: 10 }, { x: 0, y: -1, z: 0 }), 10, true, QueryFilterFlags.ONLY_DYNAMIC);
    return { isHit: hit?.collider.parent() === this.body(), areOthersStill: boxes.slice(1).every((other) => Math.abs(other.position.y - 0.5) < 0.05) };
  },
};
