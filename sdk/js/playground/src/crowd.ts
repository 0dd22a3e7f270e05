// Onlookers, who stroll between the towers and run from the player. They are a crowd of `@fogline/sdk`.

import { type Crowd, type ObjectId, Session } from "@fogline/sdk";
import * as THREE from "three";

import { ARENA_METRES, TOWER_RADIUS, TOWERS } from "./level.js";
import { instances, type View } from "./view.js";

const ONLOOKERS = 120;
const [STROLLING_SPEED, RUNNING_SPEED, ACCELERATION] = [1.4, 6, 20];
/** They run when the player is within the first of these, and stroll again past the second. */
const [ALARM_METRES, SAFE_METRES] = [6, 10];
const HEIGHT = 1.3;

function anywhere(): THREE.Vector3 {
  for (;;) {
    const spot = new THREE.Vector3(Math.random() - 0.5, 0, Math.random() - 0.5).multiplyScalar(ARENA_METRES - 6);
    if (TOWERS.every(({ x, z }) => Math.hypot(spot.x - x, spot.z - z) > TOWER_RADIUS + 2)) return spot;
  }
}

export class Onlookers {
  #crowd: Crowd;
  #player: ObjectId;
  #fleeing = new Set<ObjectId>();
  #mesh = instances(new THREE.CapsuleGeometry(0.25, HEIGHT - 0.5, 3, 8).translate(0, HEIGHT / 2, 0), ONLOOKERS);

  /** So few agents cost next to nothing, so they leave the spare cores to the physics. */
  static async start(view: View): Promise<Onlookers> {
    return new Onlookers(await Session.start({ spareCores: 0 }), view);
  }

  private constructor(
    private readonly session: Session,
    view: View,
  ) {
    const side = ARENA_METRES - 2;
    this.#crowd = session.addCrowd("onlookers", session.bakeNavMesh({ kind: "heightfield", heights: new Float32Array(4), columns: 2, width: side, depth: side }));
    for (const { x, z } of TOWERS) this.#crowd.addCylinder({ x, y: 1, z }, TOWER_RADIUS + 0.5, 2);
    this.#player = this.#crowd.addMarker({ x: 0, y: 0, z: 0 }, 1);
    for (let index = 0; index < ONLOOKERS; index++) {
      this.#stroll(this.#crowd.spawn({ position: anywhere(), radius: 0.3 }));
      this.#mesh.setColorAt(index, new THREE.Color().setHSL(0.7 + 0.25 * Math.random(), 0.55, 0.6));
    }
    view.add(this.#mesh);
  }

  #stroll(agent: ObjectId): void {
    this.#fleeing.delete(agent);
    this.#crowd.setSpeed(agent, STROLLING_SPEED, ACCELERATION);
    this.#crowd.setGoal(agent, { kind: "goTo", point: anywhere() });
  }

  #flee(agent: ObjectId): void {
    this.#fleeing.add(agent);
    this.#crowd.setSpeed(agent, RUNNING_SPEED, ACCELERATION);
    this.#crowd.setGoal(agent, { kind: "flee", target: this.#player, distance: SAFE_METRES + 2 });
  }

  frame(player: THREE.Vector3Like, elapsed: number): void {
    this.#crowd.moveMarker(this.#player, { ...player, y: 0 }, elapsed);
    this.session.frame(elapsed);
    for (const event of this.#crowd.events()) if (event.kind !== "path" && !this.#fleeing.has(event.agent)) this.#stroll(event.agent);
    const matrix = new THREE.Matrix4();
    this.#mesh.count = 0;
    for (const [agent, { pose }] of this.#crowd.motions()) {
      if (agent === this.#player) continue;
      const distance = Math.hypot(pose.position.x - player.x, pose.position.z - player.z);
      if (distance < ALARM_METRES && !this.#fleeing.has(agent)) this.#flee(agent);
      if (distance > SAFE_METRES && this.#fleeing.has(agent)) this.#stroll(agent);
      this.#mesh.setMatrixAt(this.#mesh.count++, matrix.makeTranslation(pose.position.x, pose.position.y, pose.position.z));
    }
    this.#mesh.instanceMatrix.needsUpdate = true;
  }
}
