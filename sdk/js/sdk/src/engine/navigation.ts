// Navigation meshes, their builders, and the queries that a game makes of them.

import * as abi from "../generated/abi.js";
import { FoglineError, type Library } from "../library.js";
import { type Place, poseOf, type Vec3 } from "../motions.js";
import type { Shape, Shapes } from "../shapes.js";

/** A kind of ground, from 0 to 31. All ground that has not been given another has area 0. */
export type Area = number;
export type PieceId = number;
export type LinkId = number;
export type Level = Extract<Shape, { kind: "mesh" | "heightfield" }>;

/** The cost of a metre of each area that does not cost 1, from 0.001 to 1,000,000. */
export type AreaCosts = Record<Area, number | "forbidden">;

/** A jump, a drop, a ladder or a lift. Each end is on walkable ground. */
export interface Link {
  from: Vec3;
  to: Vec3;
  isTwoWay?: boolean;
  /** What it costs, as so many metres of its area. By default, its length. */
  cost?: number;
  area?: Area;
  /** How long it takes. By default, as long as walking its length would. */
  seconds?: number;
  /** How far above the straight line an agent is half way along. */
  arcHeight?: number;
  /** How many agents may be on it at once. By default, 1. */
  capacity?: number;
  isOpen?: boolean;
}

/** An upright shape that marks the ground inside it. */
export type Volume =
  | { kind: "box"; centre: Vec3; size: Vec3; yaw?: number }
  | { kind: "cylinder"; centre: Vec3; radius: number; height: number }
  /** A polygon between two heights. */
  | { kind: "prism"; corners: { x: number; z: number }[]; bottom: number; top: number };

export interface QueryOptions {
  /** How far paths keep from walls, drops and forbidden areas. */
  radius?: number;
  /** How far an end may be from walkable ground. By default, 2 m. */
  snap?: number;
  costs?: AreaCosts;
  links?: Link[];
  /** Whether a goal that cannot be reached gives the way to the nearest point that can. */
  allowsPartial?: boolean;
}

export interface Path {
  points: Vec3[];
  /** Each link that it takes leads from the point with that index to the next. */
  links: abi.PathLink[];
  cost: number;
  isPartial: boolean;
}

const AREAS = 32;

/** Returns where the costs are, their count, and a bit for each forbidden area. @internal */
export function writeCosts(library: Library, costs: AreaCosts): [at: number, count: number, forbidden: number] {
  const allowed: abi.AreaCost[] = [];
  let forbidden = 0;
  for (const [key, cost] of Object.entries(costs)) {
    const area = Number(key);
    if (!Number.isInteger(area) || area < 0 || area >= AREAS) throw new FoglineError(`an area's number is ${key}, and must be from 0 to 31`, "refused", "outOfRange");
    if (cost === "forbidden") forbidden += 2 ** area;
    else allowed.push({ area, cost });
  }
  return [library.structs(abi.AREA_COST, allowed), allowed.length, forbidden];
}

/** @internal */
export function linkStruct({ isOpen = true, ...link }: Link): Partial<abi.NavLink> {
  return { ...link, isClosed: !isOpen, hasCost: link.cost !== undefined, hasSeconds: link.seconds !== undefined };
}

/** Where agents can walk. It belongs to the session that made it. */
export class NavMesh {
  /** @internal */
  constructor(
    /** @internal */ readonly library: Library,
    /** @internal */ readonly handle: bigint,
  ) {}

  /** The corners of the shortest way for an agent of this radius, or undefined if there is none. Each end may be `snap` metres off the mesh. */
  path(from: Vec3, to: Vec3, radius: number, snap = 1): Vec3[] | undefined {
    const { library } = this;
    const take = (array: number, count: number): Vec3[] => library.readAll(abi.VEC3, array, count);
    return library.fill(abi.VEC3.bytes, 64, (functions, ...out) => functions.fogline_navmesh_path(this.handle, library.struct(abi.VEC3, from), library.struct(abi.VEC3, to), radius, snap, ...out), take);
  }

  /** Prepares to find paths, cast rays and choose points for one kind of agent. A link's number is its index in `links`. */
  query({ radius = 0, snap = -1, costs = {}, links = [], allowsPartial = false }: QueryOptions = {}): NavQuery {
    const { library } = this;
    const handle = library.make((functions, out) => {
      const [costsAt, costCount, forbidden] = writeCosts(library, costs);
      const options = { radius, snap, forbidden, costs: costsAt, costCount, links: library.structs(abi.NAV_LINK, links.map(linkStruct)), linkCount: links.length, allowsPartial };
      return functions.fogline_navmesh_query(this.handle, library.struct(abi.NAV_OPTIONS, options), out);
    });
    return new NavQuery(library, handle);
  }

  /** The baked mesh, for `Session.loadNavMesh`. */
  toBytes(): Uint8Array {
    const { library } = this;
    return library.fill(1, 0, (functions, ...out) => functions.fogline_navmesh_to_bytes(this.handle, ...out), (array, count) => library.bytes(array, count).slice())!;
  }

  /** The crowds that use it keep it for as long as they need it. */
  dispose(): void {
    this.library.release(this.handle);
  }
}

/** A mesh as one kind of agent sees it. It does not change once it is made. Each answer is undefined if there is no ground to start from. */
export class NavQuery {
  readonly #library: Library;
  readonly #handle: bigint;

  /** @internal */
  constructor(library: Library, handle: bigint) {
    this.#library = library;
    this.#handle = handle;
  }

  #vector(vector: Vec3): number {
    return this.#library.struct(abi.VEC3, vector);
  }

  /** The cheapest path, or undefined if there is none. */
  path(from: Vec3, to: Vec3): Path | undefined {
    const library = this.#library;
    const path = library.get(abi.PATH, (functions, out) => functions.fogline_nav_query_path(this.#handle, this.#vector(from), this.#vector(to), out));
    if (!path) return undefined;
    const { cost, isPartial } = path;
    return { points: library.readAll(abi.VEC3, path.points, path.pointCount), links: library.readAll(abi.PATH_LINK, path.links, path.linkCount), cost, isPartial };
  }

  /** Where a straight walk towards `to` ends. `normal` leads away from what stopped it, if anything did. */
  castRay(from: Vec3, to: Vec3): { point: Vec3; normal: Vec3 | undefined } | undefined {
    const library = this.#library;
    return library.run((functions) => {
      const [end, away] = [library.struct(abi.VEC3), library.struct(abi.VEC3)];
      if (!library.check(functions.fogline_nav_query_cast_ray(this.#handle, this.#vector(from), this.#vector(to), end, away))) return undefined;
      const normal = abi.VEC3.read(library.view, away);
      return { point: abi.VEC3.read(library.view, end), normal: normal.x === 0 && normal.z === 0 ? undefined : normal };
    });
  }

  /** A point that can be reached from `from`, within `distance` of it. The same whole `seed` gives the same point. */
  randomPoint(from: Vec3, distance: number, seed: number = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER)): Vec3 | undefined {
    return this.#library.get(abi.VEC3, (functions, out) => functions.fogline_nav_query_random_point(this.#handle, this.#vector(from), distance, BigInt(seed), out));
  }

  areaAt(point: Vec3): Area | undefined {
    const library = this.#library;
    return library.run((functions) => {
      const out = library.allocate(4);
      return library.check(functions.fogline_nav_query_area(this.#handle, this.#vector(point), out)) ? library.view.getUint32(out, true) : undefined;
    });
  }

  dispose(): void {
    this.#library.release(this.#handle);
  }
}

/** A level that is made of pieces, with areas marked on its ground. Keep it for as long as the level may change. */
export class NavMeshBuilder {
  readonly #library: Library;
  readonly #shapes: Shapes;
  readonly #handle: bigint;

  /** @internal */
  constructor(library: Library, shapes: Shapes, settings: Partial<abi.BakeSettings>) {
    const defaults = library.get(abi.BAKE_SETTINGS, (functions, out) => functions.fogline_bake_settings_init(out));
    this.#library = library;
    this.#shapes = shapes;
    this.#handle = library.make((functions, out) => functions.fogline_nav_builder_new(library.struct(abi.BAKE_SETTINGS, { ...defaults, ...settings }), out));
  }

  /** Adds a level's triangles. Whatever is walkable on them has `area`. */
  addLevel(level: Level, { area = 0, ...place }: Place & { area?: Area } = {}): PieceId {
    const library = this.#library;
    const add = (handle: bigint): bigint => library.make((functions, out) => functions.fogline_nav_builder_add_level(this.#handle, handle, library.struct(abi.POSE, poseOf(place)), area, out));
    return Number(this.#shapes.with((handleOf) => add(handleOf(level))));
  }

  /** Gives an area to an OBJ file's material or a grid map's character, in the files that are added from now on. */
  setMaterialArea(material: string, area: Area): void {
    this.#library.call((functions) => functions.fogline_nav_builder_set_material_area(this.#handle, this.#library.string(material), area));
  }

  /** Adds the contents of an OBJ file or a Moving AI grid map. */
  addFile(file: Uint8Array | string): PieceId {
    return Number(this.#library.make((functions, out) => functions.fogline_nav_builder_add_file(this.#handle, ...this.#library.slice(file), out)));
  }

  /** Gives an area to the ground in a volume. A later volume overrides an earlier one. */
  addVolume(volume: Volume, area: Area): PieceId {
    const library = this.#library;
    const vector = (value: Vec3): number => library.struct(abi.VEC3, value);
    const piece = library.make((functions, out) => {
      switch (volume.kind) {
        case "box":
          return functions.fogline_nav_builder_mark_box(this.#handle, vector(volume.centre), vector(volume.size), volume.yaw ?? 0, area, out);
        case "cylinder":
          return functions.fogline_nav_builder_mark_cylinder(this.#handle, vector(volume.centre), volume.radius, volume.height, area, out);
        case "prism": {
          const corners = library.structs(abi.VEC3, volume.corners.map(({ x, z }) => ({ x, y: 0, z })));
          return functions.fogline_nav_builder_mark_prism(this.#handle, corners, volume.corners.length, volume.bottom, volume.top, area, out);
        }
        default:
          throw new TypeError("a volume's kind is box, cylinder or prism");
      }
    });
    return Number(piece);
  }

  /** Removes a piece or a volume. Returns whether the level had it. */
  remove(piece: PieceId): boolean {
    return this.#library.call((functions) => functions.fogline_nav_builder_remove(this.#handle, BigInt(piece)));
  }

  /** The mesh of the level as it is now. After the first, only the tiles whose pieces have come or gone are baked. */
  bake(): NavMesh {
    return new NavMesh(this.#library, this.#library.make((functions, out) => functions.fogline_nav_builder_bake(this.#handle, out)));
  }

  dispose(): void {
    this.#library.release(this.#handle);
  }
}
