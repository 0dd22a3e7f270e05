// The player on foot, on Rapier's character controller.

import RAPIER from "@dimforge/rapier3d-compat";
import * as THREE from "three";

import type { Input } from "./input.js";
import { solid, type View } from "./view.js";

const [RADIUS, HALF_HEIGHT] = [0.4, 0.5];
const SPEED = 7;
const JUMP_SPEED = 8;
const GRAVITY = 20;

export class Walker {
  readonly body: RAPIER.RigidBody;
  #controller: RAPIER.KinematicCharacterController;
  #mesh: THREE.Mesh;
  #rising = 0;

  constructor(world: RAPIER.World, view: View) {
    this.body = world.createRigidBody(RAPIER.RigidBodyDesc.kinematicPositionBased());
    world.createCollider(RAPIER.ColliderDesc.capsule(HALF_HEIGHT, RADIUS), this.body);
    this.#controller = world.createCharacterController(0.02);
    this.#controller.setApplyImpulsesToDynamicBodies(true);
    this.#controller.setCharacterMass(80);
    this.#controller.enableAutostep(0.65, 0.2, true);
    const figure = solid(new THREE.CapsuleGeometry(RADIUS, 2 * HALF_HEIGHT, 6, 14), 0xffffff);
    const visor = solid(new THREE.BoxGeometry(0.5, 0.16, 0.3), 0x22223b);
    visor.position.set(0, 0.5, 0.3);
    this.#mesh = view.add(figure.add(visor));
    this.#mesh.rotation.y = Math.PI;
  }

  /** Puts the walker somewhere, or with no place takes it out of the world. */
  place(at: THREE.Vector3Like | undefined): void {
    this.body.setEnabled(at !== undefined);
    if (at) this.body.setTranslation(at, true);
    this.#mesh.visible = at !== undefined;
    this.#rising = 0;
  }

  step(input: Input, seconds: number): void {
    const { x, y } = input.movement.clampLength(0, 1);
    const isGrounded = this.#controller.computedGrounded() && this.#rising <= 0;
    this.#rising = isGrounded ? (input.isJumping ? JUMP_SPEED : -1) : this.#rising - GRAVITY * seconds;
    this.#controller.computeColliderMovement(this.body.collider(0), new THREE.Vector3(SPEED * x, this.#rising, -SPEED * y).multiplyScalar(seconds));
    this.body.setNextKinematicTranslation(new THREE.Vector3().copy(this.body.translation()).add(this.#controller.computedMovement()));
    if (x !== 0 || y !== 0) this.#mesh.rotation.y = Math.atan2(x, -y);
  }

  draw(): void {
    this.#mesh.position.copy(this.body.translation());
  }
}
