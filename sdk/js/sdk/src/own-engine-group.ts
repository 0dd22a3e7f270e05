// A physics group that the game's own engine simulates.

import type { Touch } from "./events.js";
import * as abi from "./generated/abi.js";
import type { Motion, Motions, ObjectId, Pose, Vec3 } from "./motions.js";
import { BodyGroup } from "./physics.js";

/**
 * What the game's engine must do next. That engine has every body and joint already, so `spawn` and `remove` say which of
 * them it is to simulate, and an order names no shape. docs/c.md says which fields each kind has.
 */
export interface Order {
  kind: abi.OrderKind;
  id: ObjectId;
  vector: Vec3;
  secondVector: Vec3;
  pose: Pose;
  /** For `spawn` and `setKind`. */
  bodyKind: abi.BodyKind;
  /** For `spawn`. */
  motion?: Motion;
}

export class OwnEngineGroup extends BodyGroup {
  /** Takes the orders of the last frame. Carry them out before the next step. */
  orders(): Order[] {
    const { library } = this;
    return library.run((functions) => {
      const [order, body, joint] = [library.struct(abi.ORDER), library.struct(abi.BODY), library.struct(abi.JOINT)];
      const orders: Order[] = [];
      while (library.check(functions.fogline_physics_next_order(this.handle, order, body, joint))) {
        const { kind, object, vector, secondVector, pose, bodyKind } = abi.ORDER.read(library.view, order);
        const spawned = kind === "spawn" ? abi.BODY.read(library.view, body) : undefined;
        orders.push({ kind, id: Number(object), vector, secondVector, pose, bodyKind: spawned?.kind ?? bodyKind, motion: spawned?.motion });
      }
      return orders;
    });
  }

  /** Reports where the engine has put bodies. A body with no velocity at all is taken to be asleep. */
  reportMotions(motions: Motions): void {
    this.library.call((functions) => functions.fogline_physics_report_motions(this.handle, this.library.array(motions.bytes), motions.count));
  }

  /** Reports that a touch has begun or ended in the engine. */
  reportTouch({ bodies, colliders, isSensor }: Touch, isTouching: boolean): void {
    this.library.call((functions) => functions.fogline_physics_report_touch(this.handle, BigInt(bodies[0]), colliders[0], BigInt(bodies[1]), colliders[1], Number(isSensor), Number(isTouching)));
  }

  /** Says whether the engine has skipped reports. A move waits until they are fresh. */
  setReportsStale(isStale: boolean): void {
    this.library.call((functions) => functions.fogline_physics_set_reports_stale(this.handle, Number(isStale)));
  }

  /** Whether a spare core or a worker simulates the group, so that a push in the engine needs a command too. */
  isSimulatedElsewhere(): boolean {
    return this.library.call((functions) => functions.fogline_physics_is_simulated_elsewhere(this.handle));
  }
}
