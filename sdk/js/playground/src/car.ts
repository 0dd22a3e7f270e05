// The car, on Rapier's vehicle controller. Its nose points along its own X axis.

import RAPIER from "@dimforge/rapier3d-compat";
import * as THREE from "three";

import { solid, type View } from "./view.js";

const SIZE = new THREE.Vector3(3.6, 0.7, 1.9);
const MASS = 1100;
const WHEEL_RADIUS = 0.45;
const SUSPENSION_METRES = 0.3;
const CORNERS = [new THREE.Vector3(1.2, 0, 1), new THREE.Vector3(1.2, 0, -1), new THREE.Vector3(-1.2, 0, 1), new THREE.Vector3(-1.2, 0, -1)];
const ENGINE_NEWTONS = 3200;
const TOP_SPEED = 20;
const MOST_STEERING = 0.55;
const FACING_AWAY = new THREE.Quaternion().setFromAxisAngle(THREE.Object3D.DEFAULT_UP, Math.PI / 2);

export class Car {
  readonly body: RAPIER.RigidBody;
  #vehicle: RAPIER.DynamicRayCastVehicleController;
  #mesh: THREE.Mesh;
  #wheels: THREE.Mesh[];
  #steering = 0;

  constructor(world: RAPIER.World, view: View) {
    // Its weight is low, so that it is hard to roll.
    const chassis = RAPIER.RigidBodyDesc.dynamic().setAdditionalMassProperties(MASS, { x: 0, y: -0.55, z: 0 }, { x: 900, y: 1500, z: 1600 }, new THREE.Quaternion());
    this.body = world.createRigidBody(chassis.setCanSleep(false));
    world.createCollider(RAPIER.ColliderDesc.cuboid(SIZE.x / 2, SIZE.y / 2, SIZE.z / 2).setFriction(0.2), this.body);
    this.#vehicle = world.createVehicleController(this.body);
    CORNERS.forEach((corner, wheel) => {
      this.#vehicle.addWheel(corner, { x: 0, y: -1, z: 0 }, { x: 0, y: 0, z: 1 }, SUSPENSION_METRES, WHEEL_RADIUS);
      this.#vehicle.setWheelSuspensionStiffness(wheel, 40);
      this.#vehicle.setWheelSuspensionCompression(wheel, 3);
      this.#vehicle.setWheelSuspensionRelaxation(wheel, 4);
      this.#vehicle.setWheelMaxSuspensionForce(wheel, 20 * MASS);
      this.#vehicle.setWheelFrictionSlip(wheel, 2.5);
    });
    const cabin = solid(new THREE.BoxGeometry(1.7, 0.55, 1.6), 0x2b2d42);
    cabin.position.set(-0.3, 0.6, 0);
    this.#wheels = CORNERS.map(() => solid(new THREE.CylinderGeometry(WHEEL_RADIUS, WHEEL_RADIUS, 0.35, 12).rotateX(Math.PI / 2), 0x1b1b1e));
    this.#mesh = view.add(solid(new THREE.BoxGeometry(...SIZE.toArray()), 0xd62839).add(cabin, ...this.#wheels));
  }

  /** Sets it on its wheels, at rest. */
  place(at: THREE.Vector3Like): void {
    this.body.setTranslation(at, true);
    this.body.setRotation(FACING_AWAY, true);
    this.body.setLinvel(new THREE.Vector3(), true);
    this.body.setAngvel(new THREE.Vector3(), true);
  }

  step(movement: THREE.Vector2, isBraking: boolean, seconds: number): void {
    const isUpsideDown = new THREE.Vector3(0, 1, 0).applyQuaternion(this.body.rotation()).y < 0.2;
    if (isUpsideDown && new THREE.Vector3().copy(this.body.linvel()).length() < 0.5) this.place({ ...this.body.translation(), y: 2.5 });
    this.#steering = THREE.MathUtils.damp(this.#steering, -MOST_STEERING * movement.x, 8, seconds);
    const force = Math.abs(this.#vehicle.currentVehicleSpeed()) < TOP_SPEED ? ENGINE_NEWTONS * movement.y : 0;
    CORNERS.forEach((corner, wheel) => {
      this.#vehicle.setWheelSteering(wheel, corner.x > 0 ? this.#steering : 0);
      this.#vehicle.setWheelEngineForce(wheel, isBraking ? 0 : force);
      this.#vehicle.setWheelBrake(wheel, isBraking ? 80 : movement.y === 0 ? 8 : 0);
    });
    this.#vehicle.updateVehicle(seconds);
  }

  draw(): void {
    this.#mesh.position.copy(this.body.translation());
    this.#mesh.quaternion.copy(this.body.rotation());
    this.#wheels.forEach((mesh, wheel) => {
      mesh.position.copy(CORNERS[wheel]!).setY(-(this.#vehicle.wheelSuspensionLength(wheel) ?? 0));
      mesh.rotation.set(0, this.#vehicle.wheelSteering(wheel) ?? 0, -(this.#vehicle.wheelRotation(wheel) ?? 0));
    });
  }
}
