// `@fogline/sdk`: physics and crowds that run in the page, in a Web Worker or on the platform, wherever keeps the frame rate.

import type * as abi from "../generated/abi.js";
import { groupConfig, type GroupOptions } from "../group.js";
import { FoglineError } from "../library.js";
import { BaseSession, type SessionOptions } from "../session.js";
import { Crowd } from "./crowd.js";
import { compileEngine } from "./module.js";
import { type Level, NavMesh, NavMeshBuilder } from "./navigation.js";
import { PhysicsGroup } from "./physics-group.js";

export * from "../common.js";
export type { CrowdEvent } from "../events.js";
export type { Field, FieldId } from "../physics.js";
export type { Agent, Crowd, Goal, ObstacleId, Routing } from "./crowd.js";
export type { Area, AreaCosts, Level, Link, LinkId, NavMesh, NavMeshBuilder, NavQuery, Path, PieceId, QueryOptions, Volume } from "./navigation.js";
export type { Cast, Character, CharacterOptions, Hit, PhysicsGroup } from "./physics-group.js";

export class Session extends BaseSession {
  /** Loads the module and starts a session. It fails only if that does not load, or on a bad setting. */
  static async start(options: SessionOptions = {}): Promise<Session> {
    return new Session().open(await compileEngine(), options);
  }

  /** Adds an empty physics group, whose name is unique in the session. */
  addPhysics(name: string, options: GroupOptions = {}): PhysicsGroup {
    return new PhysicsGroup(this.library, this.addPhysicsHandle(name, options, false), name, this.shapes);
  }

  /** Adds a group that `PhysicsGroup.save` has written, in any of Fogline's SDKs. */
  loadPhysics(name: string, saved: Uint8Array, options: GroupOptions = {}): PhysicsGroup {
    const { library } = this;
    const handle = library.make((functions, out) => functions.fogline_session_load_physics(this.handle, library.string(name), groupConfig(library, options), ...library.slice(saved), out));
    return new PhysicsGroup(library, handle, name, this.shapes);
  }

  /** Finds where agents can walk on a level. A large one takes seconds. */
  bakeNavMesh(level: Level, settings: Partial<abi.BakeSettings> = {}): NavMesh {
    const builder = this.navMeshBuilder(settings);
    try {
      builder.addLevel(level);
      return builder.bake();
    } finally {
      builder.dispose();
    }
  }

  /** Starts a level that has areas, or that changes. */
  navMeshBuilder(settings: Partial<abi.BakeSettings> = {}): NavMeshBuilder {
    return new NavMeshBuilder(this.library, this.shapes, settings);
  }

  /** Reads a mesh that has been baked, by any of Fogline's SDKs. */
  loadNavMesh(baked: Uint8Array): NavMesh {
    const { library } = this;
    return new NavMesh(library, library.make((functions, out) => functions.fogline_navmesh_from_bytes(...library.slice(baked), out)));
  }

  /** Adds an empty group of agents. */
  addCrowd(name: string, mesh: NavMesh, options: GroupOptions = {}): Crowd {
    const { library } = this;
    if (mesh.library !== library) throw new FoglineError("the navigation mesh belongs to another session", "badHandle");
    const handle = library.make((functions, out) => functions.fogline_session_add_ai(this.handle, library.string(name), groupConfig(library, options), mesh.handle, out));
    return new Crowd(library, handle, name);
  }
}
