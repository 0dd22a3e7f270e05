// The groups of agents that walk on navigation meshes.

import { type CrowdEvent, crowdEvent, takeEvents } from "../events.js";
import * as abi from "../generated/abi.js";
import { Group } from "../group.js";
import { FoglineError } from "../library.js";
import type { ObjectId, Vec3 } from "../motions.js";
import { type AreaCosts, type Link, type LinkId, linkStruct, type NavMesh, NavQuery, writeCosts } from "./navigation.js";
import type { PhysicsGroup } from "./physics-group.js";

/** The kind of agent whose area costs apply, and whether a goal that cannot be reached gives the way to the nearest point that can. */
export type Routing = Partial<Pick<abi.Agent, "kind" | "allowsPartial">>;
export type Agent = Pick<abi.Agent, "position"> & Partial<Pick<abi.Agent, "radius" | "speed" | "acceleration">> & Routing;
export type ObstacleId = number;

export type Goal =
  | { kind: "stop" }
  | { kind: "goTo"; point: Vec3 }
  /** Keeps within `distance` of an agent or a marker, or at least that far from it. */
  | { kind: "follow" | "flee"; target: ObjectId; distance: number }
  | { kind: "patrol"; points: Vec3[] };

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

  /** Says where a box is now. Agents steer round it while it moves, and routes go round it once it has come to rest. */
  moveBox(obstacle: ObstacleId, centre: Vec3, size: Vec3, yaw = 0): void {
    this.library.call((functions) => functions.fogline_ai_move_box(this.handle, BigInt(obstacle), this.#vector(centre), this.#vector(size), yaw));
  }

  moveCylinder(obstacle: ObstacleId, centre: Vec3, radius: number, height: number): void {
    this.library.call((functions) => functions.fogline_ai_move_cylinder(this.handle, BigInt(obstacle), this.#vector(centre), radius, height));
  }

  /** Makes the agents avoid a group's dynamic and kinematic bodies that are on any of `layers`. 0 ends that. */
  avoidBodies(physics: PhysicsGroup, layers = 0xffff_ffff): void {
    this.library.call((functions) => functions.fogline_ai_avoid_bodies(this.handle, this.handleOf(physics), layers));
  }

  removeObstacle(obstacle: ObstacleId): void {
    this.library.call((functions) => functions.fogline_ai_remove_obstacle(this.handle, BigInt(obstacle)));
  }

  /** Gives the crowd another mesh, such as a builder's after the level has changed. Only the tiles that differ go to a worker. */
  setNavMesh(mesh: NavMesh): void {
    if (mesh.library !== this.library) throw new FoglineError("the navigation mesh belongs to another session", "badHandle");
    this.library.call((functions) => functions.fogline_ai_set_navmesh(this.handle, mesh.handle));
  }

  /** Sets what each area costs one kind of agent, from 0 to 15. */
  setCosts(kind: number, costs: AreaCosts): void {
    this.library.call((functions) => functions.fogline_ai_set_costs(this.handle, kind, ...writeCosts(this.library, costs)));
  }

  setRouting(agent: ObjectId, { kind = 0, allowsPartial = false }: Routing): void {
    this.library.call((functions) => functions.fogline_ai_set_routing(this.handle, BigInt(agent), kind, Number(allowsPartial)));
  }

  addLink(link: Link): LinkId {
    return Number(this.library.make((functions, out) => functions.fogline_ai_add_link(this.handle, this.library.struct(abi.NAV_LINK, linkStruct(link)), out)));
  }

  /** An agent that is on the link still gets over. */
  setLinkOpen(link: LinkId, isOpen: boolean): void {
    this.library.call((functions) => functions.fogline_ai_set_link_open(this.handle, link, Number(isOpen)));
  }

  removeLink(link: LinkId): void {
    this.library.call((functions) => functions.fogline_ai_remove_link(this.handle, link));
  }

  /** Asks for a path round the obstacles. An event brings it, with the number that this returns. */
  requestPath(from: Vec3, to: Vec3, radius: number, { kind = 0, allowsPartial = false }: Routing = {}): number {
    return Number(this.library.make((functions, out) => functions.fogline_ai_request_path_with(this.handle, this.#vector(from), this.#vector(to), radius, kind, Number(allowsPartial), out)));
  }

  /** A query that answers at once, with the crowd's costs, links and resting obstacles as they are now. */
  query(radius: number, { kind = 0, allowsPartial = false }: Routing = {}): NavQuery {
    return new NavQuery(this.library, this.library.make((functions, out) => functions.fogline_ai_query(this.handle, radius, kind, Number(allowsPartial), out)));
  }

  /** Takes the events that have shown since the last call. */
  events(): CrowdEvent[] {
    return takeEvents(this.library, this.handle, crowdEvent);
  }
}
