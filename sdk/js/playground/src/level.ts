// The arena, and all that can be knocked about in it. It is plain Rapier: nothing here knows of Fogline.

import RAPIER from "@dimforge/rapier3d-compat";
import * as THREE from "three";

import { instances, solid, type View } from "./view.js";

export const ARENA_METRES = 76;
const BRICK = new THREE.Vector3(1.2, 0.6, 0.6);
const BRICKS_IN_RING = 10;
export const TOWER_RADIUS = 2.3;
/** Each tower's place, and its height in bricks. */
export const TOWERS = [{ x: -8, z: -3, rings: 10 }, { x: 8, z: -5, rings: 12 }, { x: 0, z: -16, rings: 18 }, { x: -18, z: -14, rings: 14 }, { x: 19, z: -17, rings: 14 }, { x: -9, z: -27, rings: 12 }, { x: 10, z: -28, rings: 12 }];
const BRICK_COLOURS = [0xe07a5f, 0xf2cc8f, 0xd4a373, 0xcb997e];
const MAX_BOXES = 1200;
const MAX_BALLS = 24;
const BALL_RADIUS = 0.45;
/** A piece counts as down once it is this many metres from where it stood. */
const DOWN_METRES = 1;

/** A ragdoll's parts: the size and the centre of each, and the point where it hangs from the torso. */
const RAGDOLL = [
  { size: [0.5, 0.7, 0.3], centre: [0, 1.15, 0] },
  { size: [0.32, 0.32, 0.32], centre: [0, 1.7, 0], pivot: [0, 1.52, 0] },
  { size: [0.16, 0.66, 0.16], centre: [-0.36, 1.15, 0], pivot: [-0.3, 1.45, 0] },
  { size: [0.16, 0.66, 0.16], centre: [0.36, 1.15, 0], pivot: [0.3, 1.45, 0] },
  { size: [0.2, 0.78, 0.3], centre: [-0.14, 0.39, 0], pivot: [-0.14, 0.79, 0] },
  { size: [0.2, 0.78, 0.3], centre: [0.14, 0.39, 0], pivot: [0.14, 0.79, 0] },
];

export interface Piece {
  body: RAPIER.RigidBody;
  size: THREE.Vector3;
  home: THREE.Vector3;
  colour: THREE.Color;
}

const matrix = new THREE.Matrix4();
const position = new THREE.Vector3();
const rotation = new THREE.Quaternion();

export class Level {
  /** How many boxes are down, as of the last drawing. */
  down = 0;
  boxes: Piece[] = [];
  balls: Piece[] = [];
  #boxMesh = instances(new THREE.BoxGeometry(), MAX_BOXES);
  #ballMesh = instances(new THREE.SphereGeometry(BALL_RADIUS, 14, 10), MAX_BALLS);

  constructor(
    private readonly world: RAPIER.World,
    view: View,
  ) {
    const scenery = (size: THREE.Vector3Tuple, centre: THREE.Vector3Tuple, colour: number): void => {
      world.createCollider(RAPIER.ColliderDesc.cuboid(size[0] / 2, size[1] / 2, size[2] / 2).setTranslation(...centre).setFriction(0.8));
      view.add(solid(new THREE.BoxGeometry(...size), colour)).position.set(...centre);
    };
    scenery([400, 1, 400], [0, -0.5, 0], 0x8fae7e);
    for (const side of [-ARENA_METRES / 2, ARENA_METRES / 2]) {
      scenery([1, 2, ARENA_METRES + 1], [side, 1, 0], 0xe9e4d8);
      scenery([ARENA_METRES + 1, 2, 1], [0, 1, side], 0xe9e4d8);
    }
    view.add(this.#boxMesh);
    view.add(this.#ballMesh);
    this.build();
  }

  /** Sets everything up again. */
  build(): void {
    for (const { body } of [...this.boxes.splice(0), ...this.balls.splice(0)]) this.world.removeRigidBody(body);
    for (const tower of TOWERS) this.#addTower(tower);
    for (let index = 0; index < 7; index++) this.#addRagdoll(new THREE.Vector3(1.6 * index - 4.8, 0, 3));
  }

  #addBox(size: THREE.Vector3, home: THREE.Vector3, yaw: number, colour: number): RAPIER.RigidBody {
    const turn = rotation.setFromAxisAngle(THREE.Object3D.DEFAULT_UP, yaw);
    const body = this.world.createRigidBody(RAPIER.RigidBodyDesc.dynamic().setTranslation(home.x, home.y, home.z).setRotation(turn).setSleeping(true));
    this.world.createCollider(RAPIER.ColliderDesc.cuboid(size.x / 2, size.y / 2, size.z / 2).setDensity(12).setFriction(0.6), body);
    this.boxes.push({ body, size, home, colour: new THREE.Color(colour) });
    return body;
  }

  #addTower({ x, z, rings }: (typeof TOWERS)[number]): void {
    for (let ring = 0; ring < rings; ring++) {
      for (let brick = 0; brick < BRICKS_IN_RING; brick++) {
        const angle = (2 * Math.PI * (brick + ring / 2)) / BRICKS_IN_RING;
        const home = new THREE.Vector3(x + TOWER_RADIUS * Math.sin(angle), BRICK.y * (ring + 0.5), z + TOWER_RADIUS * Math.cos(angle));
        this.#addBox(BRICK, home, angle, BRICK_COLOURS[(ring + brick) % BRICK_COLOURS.length]!);
      }
    }
  }

  #addRagdoll(feet: THREE.Vector3): void {
    const centres = RAGDOLL.map(({ centre }) => new THREE.Vector3(...centre));
    const bodies = RAGDOLL.map(({ size }, index) => this.#addBox(new THREE.Vector3(...size), feet.clone().add(centres[index]!), 0, index === 0 ? 0x3d405b : 0xf4d6b0));
    RAGDOLL.forEach(({ pivot }, index) => {
      if (!pivot) return;
      const anchor = (part: number): THREE.Vector3 => new THREE.Vector3(...pivot).sub(centres[part]!);
      this.world.createImpulseJoint(RAPIER.JointData.spherical(anchor(0), anchor(index)), bodies[0]!, bodies[index]!, false);
    });
  }

  throwBall(from: THREE.Vector3, velocity: THREE.Vector3): void {
    if (this.balls.length === MAX_BALLS) this.world.removeRigidBody(this.balls.shift()!.body);
    const body = this.world.createRigidBody(RAPIER.RigidBodyDesc.dynamic().setTranslation(from.x, from.y, from.z).setLinvel(velocity.x, velocity.y, velocity.z).setAngularDamping(1).setCcdEnabled(true));
    this.world.createCollider(RAPIER.ColliderDesc.ball(BALL_RADIUS).setMass(90), body);
    this.balls.push({ body, size: new THREE.Vector3(1, 1, 1), home: from, colour: new THREE.Color(0x22223b) });
  }

  /** `tint` may give a body another colour than its own. */
  draw(tint: (body: RAPIER.RigidBody) => THREE.Color | undefined): void {
    this.down = 0;
    for (const [mesh, pieces] of [[this.#boxMesh, this.boxes], [this.#ballMesh, this.balls]] as const) {
      pieces.forEach(({ body, size, home, colour }, index) => {
        mesh.setMatrixAt(index, matrix.compose(position.copy(body.translation()), rotation.copy(body.rotation()), size));
        mesh.setColorAt(index, tint(body) ?? colour);
        if (pieces === this.boxes && position.distanceTo(home) > DOWN_METRES) this.down++;
      });
      mesh.count = pieces.length;
      mesh.instanceMatrix.needsUpdate = mesh.instanceColor!.needsUpdate = true;
    }
  }
}
