// Describes Rapier's shapes in the SDK's terms.

import type { Mesh, Place, Quat, Shape, Vec3 } from "@fogline/sdk/own-engine";

import { type Collider, length, type Shape as RapierShape, scaled, vector } from "./rapier.js";

/** The game has something that a worker lacks. The message says what. */
export class Unsupported extends Error {}

/** `ShapeType`, which is the same in each release. */
const TYPES = ["ball", "cuboid", "capsule", "segment", "polyline", "triangle", "triMesh", "heightField", "compound", "hull", "cylinder", "cone", "roundCuboid", "roundTriangle", "roundCylinder", "roundCone", "roundHull", "halfSpace", "voxels"] as const;
/** A half-space becomes a slab, which reaches as far as a group's bodies may be from each other. */
const SLAB = vector(4000, 100, 4000);

/** The fields that Rapier's shapes have between them. */
interface Fields {
  type: number;
  halfExtents: Vec3;
  radius: number;
  halfHeight: number;
  borderRadius: number;
  vertices: Float32Array;
  indices: Uint32Array;
  normal: Vec3;
  a: Vec3;
  b: Vec3;
  c: Vec3;
  nrows: number;
  ncols: number;
  heights: Float32Array;
  scale: Vec3;
  shapes: RapierShape[];
  positions: Vec3[];
  rotations: Quat[];
}

type MeshShape = Extract<Shape, { kind: "mesh" }>;

/** The SDK builds a mesh once for each description, so colliders that were made from one shape share theirs. */
const meshes = new WeakMap<object, MeshShape>();
const described = new WeakMap<Collider, Shape>();

const areEqual = (first: Float32Array | Uint32Array, second: Float32Array | Uint32Array): boolean => first.length === second.length && first.every((value, index) => value === second[index]);

function mesh(source: object, { vertices, indices }: Mesh): Shape {
  const known = meshes.get(source);
  if (!known || !areEqual(known.vertices, vertices) || !areEqual(known.indices, indices)) meshes.set(source, { kind: "mesh", vertices, indices });
  return meshes.get(source)!;
}

/** Rapier's heights go down each column, along Z, and its cells are cut from their second corner to their third. */
function heightfieldTriangles({ nrows, ncols, heights, scale }: Fields): Mesh {
  const vertices = new Float32Array(3 * heights.length);
  const indices = new Uint32Array(6 * nrows * ncols);
  for (let column = 0; column <= ncols; column++) {
    for (let row = 0; row <= nrows; row++) {
      const at = column * (nrows + 1) + row;
      const across = at + nrows + 1;
      vertices.set([(column / ncols - 0.5) * scale.x, heights[at]! * scale.y, (row / nrows - 0.5) * scale.z], 3 * at);
      if (row < nrows && column < ncols) indices.set([at, at + 1, across, at + 1, across + 1, across], 6 * (column * nrows + row));
    }
  }
  return { vertices, indices };
}

function slab(direction: Vec3): { shape: Shape } & Place {
  const normal = scaled(direction, 1 / length(direction));
  const size = Math.hypot(normal.z, normal.x, 1 + normal.y);
  const rotation = size < 1e-6 ? { x: 1, y: 0, z: 0, w: 0 } : { x: normal.z / size, y: 0, z: -normal.x / size, w: (1 + normal.y) / size };
  return { shape: { kind: "box", size: SLAB }, position: scaled(normal, -SLAB.y / 2), rotation };
}

/** `original` is the object that the game made the shape from. */
function convert(source: Fields, original: object = source): Shape {
  const { radius, halfHeight } = source;
  const rounded = (inner: Shape): Shape => ({ kind: "rounded", inner, radius: source.borderRadius });
  const type = TYPES[source.type];
  switch (type) {
    case "ball":
      return { kind: "sphere", radius };
    case "cuboid":
      return { kind: "box", size: scaled(source.halfExtents, 2) };
    case "capsule":
    case "cylinder":
    case "cone":
      return { kind: type, halfHeight, radius };
    case "hull":
      return { kind: "hull", points: Float32Array.from(source.vertices) };
    case "roundCuboid":
      return rounded({ kind: "box", size: scaled(source.halfExtents, 2) });
    case "roundCylinder":
      return rounded({ kind: "cylinder", halfHeight, radius });
    case "roundCone":
      return rounded({ kind: "cone", halfHeight, radius });
    case "roundHull":
      return rounded({ kind: "hull", points: Float32Array.from(source.vertices) });
    case "halfSpace":
      return { kind: "compound", parts: [slab(source.normal)] };
    case "compound":
      return { kind: "compound", parts: source.shapes.map((part, at) => ({ shape: convert(part as unknown as Fields), position: source.positions[at], rotation: source.rotations[at] })) };
    case "triMesh":
      return mesh(original, source);
    case "heightField":
      return mesh(original, heightfieldTriangles(source));
    case "triangle":
      return mesh(original, { vertices: Float32Array.from([source.a, source.b, source.c].flatMap(({ x, y, z }) => [x, y, z])), indices: Uint32Array.of(0, 1, 2) });
    default:
      throw new Unsupported(`it has a collider whose shape is ${type ?? "unknown"}, which a worker lacks`);
  }
}

/** A collider's `shape` is the game's own object, which Rapier does not resize, and whose arrays the game may have used again. */
function currentFields(collider: Collider, shape: Fields): Fields {
  const fields = { ...shape };
  if ("halfExtents" in shape) fields.halfExtents = collider.halfExtents()!;
  if ("radius" in shape) fields.radius = collider.radius();
  if ("halfHeight" in shape) fields.halfHeight = collider.halfHeight();
  if ("borderRadius" in shape) fields.borderRadius = collider.roundRadius();
  if ("vertices" in shape) fields.vertices = collider.vertices();
  if (TYPES[shape.type] === "triMesh") fields.indices = collider.indices()!;
  if ("heights" in shape) Object.assign(fields, { heights: collider.heightfieldHeights(), scale: collider.heightfieldScale() });
  return fields;
}

export function describeShape(collider: Collider): Shape {
  const { shape } = collider;
  if (!described.has(collider)) described.set(collider, convert(currentFields(collider, shape as unknown as Fields), shape));
  return described.get(collider)!;
}

/** Call it when the game changes a collider's shape. */
export function forgetShape(collider: Collider): void {
  described.delete(collider);
}

/** The radius of a ball, round its origin, that holds a shape. */
export function reach(shape: Shape): number {
  switch (shape.kind) {
    case "box":
      return length(shape.size) / 2;
    case "sphere":
      return shape.radius;
    case "rounded":
      return reach(shape.inner) + shape.radius;
    case "capsule":
    case "cylinder":
    case "cone":
      return shape.halfHeight + shape.radius;
    case "hull":
      return Math.sqrt(3) * shape.points.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    default:
      return length(SLAB);
  }
}
