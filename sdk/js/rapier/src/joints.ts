// Follows the joints that the game adds, changes and removes.

import type { JointId, OwnEngineGroup } from "@fogline/sdk/own-engine";

import { type MirroredBody, mirroredBodies } from "./body.js";
import { describeJoint } from "./describe.js";
import { DYNAMIC, type ImpulseJoint, type World } from "./rapier.js";
import { refusalOf } from "./refusals.js";

interface MirroredJoint {
  /** Its description as JSON, which shows whether it has changed. */
  text: string;
  bodies: string;
  id?: JointId;
  fault?: string;
}

export class Joints {
  /** The joints that the game has changed. */
  readonly changed = new Set<ImpulseJoint>();
  /** A joint may have come or gone, or one of its bodies has a new id. */
  isStale = true;
  #mirrored = new Map<ImpulseJoint, MirroredJoint>();
  #faulty: MirroredBody[] = [];

  constructor(
    private readonly world: World,
    private readonly group: OwnEngineGroup,
  ) {}

  /** Brings the group's joints up to date. Returns the bodies that may have a new reason to stay in the game, or have lost one. */
  sync(now: number): MirroredBody[] {
    if (!this.isStale && this.changed.size === 0) return [];
    const affected = this.#faulty;
    for (const mirrored of affected) mirrored.jointFault = undefined;
    this.#faulty = [];
    const gone = new Set(this.#mirrored.keys());
    this.world.impulseJoints.forEach((joint) => {
      const ends = [mirroredBodies.get(joint.body1()), mirroredBodies.get(joint.body2())];
      const [first, second] = ends.map((end) => end?.id);
      if (first === undefined || second === undefined) return;
      gone.delete(joint);
      const known = this.#mirrored.get(joint);
      const current = known?.bodies === `${first} ${second}` && !this.changed.has(joint) ? known : this.#put(joint, [first, second], known);
      for (const end of ends.filter((it) => it?.type === DYNAMIC) as MirroredBody[]) {
        if (current.fault) this.#blame(end, current.fault);
        if (known?.bodies !== current.bodies || known.text === current.text) continue;
        // A joint that the game keeps changing, such as a wheel's motor, steers its bodies.
        end.countSteering(now);
        affected.push(end);
      }
    });
    for (const joint of gone) {
      this.#unjoin(this.#mirrored.get(joint));
      this.#mirrored.delete(joint);
    }
    this.#findMultibodies();
    this.changed.clear();
    this.isStale = false;
    return [...affected, ...this.#faulty];
  }

  #blame(mirrored: MirroredBody, fault: string): void {
    mirrored.jointFault = fault;
    this.#faulty.push(mirrored);
  }

  #findMultibodies(): void {
    if (this.world.multibodyJoints.len() === 0) return;
    this.world.bodies.forEach((body) => {
      let isLink = false;
      this.world.multibodyJoints.forEachJointHandleAttachedToRigidBody(body.handle, () => (isLink = true));
      const mirrored = mirroredBodies.get(body);
      if (isLink && mirrored?.type === DYNAMIC) this.#blame(mirrored, "it is a link of a multibody");
    });
  }

  /** A joint that went with its body is not there to remove. */
  #unjoin(known: MirroredJoint | undefined): void {
    if (known?.id !== undefined) refusalOf(() => this.group.unjoin(known.id!));
  }

  #put(joint: ImpulseJoint, ids: [number, number], known: MirroredJoint | undefined): MirroredJoint {
    const described = describeJoint(joint, ids);
    const current: MirroredJoint = { text: JSON.stringify(described) ?? "", bodies: ids.join(" ") };
    if (known?.text === current.text && known.bodies === current.bodies) return known;
    if (!described) {
      current.fault = "it has a joint from a snapshot, whose motors cannot be read";
    } else if (known?.id !== undefined && known.bodies === current.bodies && !refusalOf(() => this.group.setJoint(known.id!, described))) {
      current.id = known.id;
    } else {
      this.#unjoin(known);
      current.fault = refusalOf(() => (current.id = this.group.join(described)));
    }
    this.#mirrored.set(joint, current);
    return current;
  }
}
