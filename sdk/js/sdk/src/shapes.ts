// Shapes, which are plain objects here and handles in the library.

import * as abi from "./generated/abi.js";
import type { Library } from "./library.js";
import { type Place, poseOf, type Vec3 } from "./motions.js";

/** Triangles: three numbers for each vertex, and three indices for each triangle. */
export interface Mesh {
  vertices: Float32Array;
  indices: Uint32Array;
}

/** Capsules, cylinders and cones stand along Y. A mesh or a heightfield is built once for each object that describes it, so do not change that. */
export type Shape =
  | { kind: "box"; size: Vec3 }
  | { kind: "sphere"; radius: number }
  | { kind: "capsule" | "cylinder" | "cone"; halfHeight: number; radius: number }
  | { kind: "hull"; points: Float32Array }
  | { kind: "rounded"; inner: Shape; radius: number }
  | { kind: "compound"; parts: ({ shape: Shape } & Place)[] }
  | ({ kind: "mesh" } & Mesh)
  /** `heights` has rows of `columns` heights along X, which follow one another along Z. */
  | { kind: "heightfield"; heights: Float32Array; columns: number; width: number; depth: number };

function countOfPoints(numbers: Float32Array): number {
  if (!(numbers instanceof Float32Array) || numbers.length % 3 !== 0) throw new TypeError("points must be a Float32Array, with three numbers for each");
  return numbers.length / 3;
}

export class Shapes {
  #levels = new WeakMap<Shape, bigint>();
  #unused = new FinalizationRegistry<bigint>((handle) => this.library.crash ?? this.library.release(handle));

  constructor(private readonly library: Library) {}

  /** Runs `work`, which may turn shapes into handles that are good until it returns. */
  with<T>(work: (handleOf: (shape: Shape) => bigint) => T): T {
    const made: bigint[] = [];
    const handleOf = (shape: Shape): bigint => {
      const handle = this.#levels.get(shape) ?? this.#make(shape, handleOf);
      if (shape.kind !== "mesh" && shape.kind !== "heightfield") {
        made.push(handle);
      } else if (!this.#levels.has(shape)) {
        this.#levels.set(shape, handle);
        this.#unused.register(shape, handle);
      }
      return handle;
    };
    try {
      return work(handleOf);
    } finally {
      if (!this.library.crash) made.forEach((handle) => this.library.release(handle));
    }
  }

  #make(shape: Shape, handleOf: (shape: Shape) => bigint): bigint {
    const { library } = this;
    return library.make((functions, out) => {
      switch (shape.kind) {
        case "box":
          return functions.fogline_shape_box(library.struct(abi.VEC3, shape.size), out);
        case "sphere":
          return functions.fogline_shape_sphere(shape.radius, out);
        case "capsule":
          return functions.fogline_shape_capsule(shape.halfHeight, shape.radius, out);
        case "cylinder":
          return functions.fogline_shape_cylinder(shape.halfHeight, shape.radius, out);
        case "cone":
          return functions.fogline_shape_cone(shape.halfHeight, shape.radius, out);
        case "hull":
          return functions.fogline_shape_hull(library.array(shape.points), countOfPoints(shape.points), out);
        case "rounded":
          return functions.fogline_shape_rounded(handleOf(shape.inner), shape.radius, out);
        case "compound": {
          const parts = BigUint64Array.from(shape.parts, (part) => handleOf(part.shape));
          return functions.fogline_shape_compound(library.array(parts), library.structs(abi.POSE, shape.parts.map(poseOf)), parts.length, out);
        }
        case "mesh": {
          // A three.js geometry may have 16-bit indices.
          const indices = Uint32Array.from(shape.indices);
          return functions.fogline_level_new(library.array(shape.vertices), countOfPoints(shape.vertices), library.array(indices), indices.length, out);
        }
        case "heightfield":
          return functions.fogline_level_from_heights(library.array(Float32Array.from(shape.heights)), shape.heights.length, shape.columns, shape.width, shape.depth, out);
        default:
          throw new TypeError(`"${(shape as { kind: unknown }).kind}" is no kind of shape`);
      }
    });
  }
}
