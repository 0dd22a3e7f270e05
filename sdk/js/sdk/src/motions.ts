// Poses and velocities, one at a time and in bulk.

import * as abi from "./generated/abi.js";

export type Vec3 = abi.Vec3;
export type Quat = abi.Quat;
export type Pose = abi.Pose;
export type Motion = abi.Motion;

/** Names a body, an agent or a marker within its group. An id is never used again. */
export type ObjectId = number;

export const ZERO: Readonly<Vec3> = { x: 0, y: 0, z: 0 };
export const IDENTITY: Readonly<Quat> = { x: 0, y: 0, z: 0, w: 1 };

/** A position, and a rotation if there is one. */
export interface Place {
  position?: Vec3;
  rotation?: Quat;
}

export const poseOf = ({ position = ZERO, rotation = IDENTITY }: Place = {}): Pose => ({ position, rotation });

/** The numbers of one motion: its position, its rotation, its linear velocity and its angular velocity. */
export const MOTION_NUMBERS = 13;
const WORDS = abi.OBJECT_MOTION.bytes / 4;
/** An object's id takes the two words before its motion. */
const ID_WORDS = 2;

/** Many objects' motions in one array, which is used again from frame to frame. */
export class Motions {
  count = 0;
  /** The motion of the object at `index` starts at `offset(index)`. */
  numbers = new Float32Array(0);
  #words = new Uint32Array(0);

  offset(index: number): number {
    return index * WORDS + ID_WORDS;
  }

  id(index: number): ObjectId {
    return this.#words[index * WORDS]! + this.#words[index * WORDS + 1]! * 2 ** 32;
  }

  /** Adds an object's `MOTION_NUMBERS` numbers. */
  push(id: ObjectId, motion: ArrayLike<number>): void {
    const index = this.count;
    this.resize(index + 1);
    this.#words[index * WORDS] = id % 2 ** 32;
    this.#words[index * WORDS + 1] = id / 2 ** 32;
    this.numbers.set(motion, this.offset(index));
  }

  resize(count: number): void {
    if (count * WORDS > this.#words.length) {
      const words = new Uint32Array(2 * count * WORDS);
      words.set(this.#words);
      this.#words = words;
      this.numbers = new Float32Array(words.buffer);
    }
    this.count = count;
  }

  get bytes(): Uint8Array {
    return new Uint8Array(this.#words.buffer, 0, this.count * abi.OBJECT_MOTION.bytes);
  }

  *[Symbol.iterator](): Iterator<[ObjectId, Motion]> {
    const view = new DataView(this.#words.buffer);
    for (let index = 0; index < this.count; index++) yield [this.id(index), abi.MOTION.read(view, 4 * this.offset(index))];
  }
}
