// Navigation meshes, and the groups of agents that walk on them.

import { type CrowdEvent, crowdEvent, takeEvents } from "../events.js";
import * as abi from "../generated/abi.js";
import { Group } from "../group.js";
import type { Library } from "../library.js";
import type { ObjectId, Vec3 } from "../motions.js";

export type Agent = Pick<abi.Agent, "position"> & Partial<Pick<abi.Agent, "radius" | "speed" | "acceleration">>;
export type ObstacleId = number;

export type Goal =
  | { kind: "stop" }
  | { kind: "goTo"; point: Vec3 }
  /** Keeps within `distance` of an agent or a marker, or at least that far from it. */
  | { kind: "follow" | "flee"; target: ObjectId; distance: number }
  | { kind: "patrol"; points: Vec3[] };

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

export class Crowd extends Group {
  #vector(vector: Vec3): number {
    return this.library.struct(abi.VEC3, vector);
  }

  spawn(agent: Agent): ObjectId {
    const defaults = this.library.get(abi.AGENT, (functions, out) => functions.fogline_agent_init(out));
    return Number(this.library.make((functions, out) => functions.fogline_ai_spawn(this.handle, this.library.struct(abi.AGENT, { ...defaults, ...agent }), out)));
  }

  /** Adds something that the game moves, such as a player, which agents avoid and can follow or flee. */
  addMarker(position: Vec3, radius: number): ObjectId {
    return Number(this.library.make((functions, out) => functions.fogline_ai_add_marker(this.handle, this.#vector(position), radius, 0n, out)));
  }

  moveMarker(marker: ObjectId, position: Vec3, within: number): void {
    this.library.call((functions) => functions.fogline_ai_move_marker(this.handle, BigInt(marker), this.#vector(position), within));
  }

  remove(id: ObjectId): void {
    this.library.call((functions) => functions.fogline_ai_remove(this.handle, BigInt(id)));
  }

  setGoal(agent: ObjectId, goal: Goal): void {
    const { library } = this;
    library.call((functions) => {
      const points = goal.kind === "patrol" ? goal.points : [];
      const target = "target" in goal ? BigInt(goal.target) : undefined;
      const written = library.struct(abi.GOAL, { ...goal, target, points: library.structs(abi.VEC3, points), pointCount: points.length });
      return functions.fogline_ai_set_goal(this.handle, BigInt(agent), written);
    });
  }

  setSpeed(agent: ObjectId, speed: number, acceleration: number): void {
    this.library.call((functions) => functions.fogline_ai_set_speed(this.handle, BigInt(agent), speed, acceleration));
  }

  teleport(id: ObjectId, position: Vec3): void {
    this.library.call((functions) => functions.fogline_ai_teleport(this.handle, BigInt(id), this.#vector(position)));
  }

  /** Blocks a box, which is turned by `yaw` radians about Y. */
  addBox(centre: Vec3, size: Vec3, yaw = 0): ObstacleId {
    return Number(this.library.make((functions, out) => functions.fogline_ai_add_box(this.handle, this.#vector(centre), this.#vector(size), yaw, out)));
  }

  addCylinder(centre: Vec3, radius: number, height: number): ObstacleId {
    return Number(this.library.make((functions, out) => functions.fogline_ai_add_cylinder(this.handle, this.#vector(centre), radius, height, out)));
  }

  removeObstacle(obstacle: ObstacleId): void {
    this.library.call((functions) => functions.fogline_ai_remove_obstacle(this.handle, BigInt(obstacle)));
  }

  /** Asks for a path round the obstacles. An event brings it, with the number that this returns. */
  requestPath(from: Vec3, to: Vec3, radius: number): number {
    return Number(this.library.make((functions, out) => functions.fogline_ai_request_path(this.handle, this.#vector(from), this.#vector(to), radius, out)));
  }

  /** Takes the events that have shown since the last call. */
  events(): CrowdEvent[] {
    return takeEvents(this.library, this.handle, crowdEvent);
  }
}
