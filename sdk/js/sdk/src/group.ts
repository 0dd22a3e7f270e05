// What groups of every kind have.

import * as abi from "./generated/abi.js";
import { numberOf } from "./layout.js";
import { FoglineError, type Library } from "./library.js";
import { type Motion, Motions, type ObjectId } from "./motions.js";

export type GroupOptions = Partial<Pick<abi.GroupConfig, "priority" | "tickHz" | "pin" | "mode" | "isEssential">> & {
  /** Lets the group be shed when nobody can help, first down to this many objects. */
  core?: number;
  /** Whether a command shows at once, as it is expected to turn out. By default it does. */
  prediction?: boolean;
};

export interface GroupStatus extends Pick<abi.GroupStatus, "placement" | "cause" | "objects" | "isMoving" | "time" | "stepCost" | "lag" | "stalled" | "rtt" | "loss"> {
  /** The site that runs it, if that is remote. */
  site: string;
  /** Why it is where it is. */
  reason: string;
}

export function groupConfig(library: Library, { prediction = true, ...options }: GroupOptions, hasOwnEngine = false): number {
  return library.struct(abi.GROUP_CONFIG, { ...options, canBeShed: options.core !== undefined, showsNoGuesses: !prediction, hasOwnEngine });
}

/** The unit that moves between the game, a spare core and a worker. Times are in seconds. */
export abstract class Group {
  #motions = new Motions();

  /** @internal */
  constructor(
    protected readonly library: Library,
    protected readonly handle: bigint,
    readonly name: string,
  ) {}

  /** The handle of another group, which must be of the same session. */
  protected handleOf(other: Group): bigint {
    if (other.library !== this.library) throw new FoglineError("the group belongs to another session", "badHandle");
    return other.handle;
  }

  status(): GroupStatus {
    const status = this.library.get(abi.GROUP_STATUS, (functions, out) => functions.fogline_group_status(this.handle, out))!;
    const { placement, cause, objects, isMoving, time, stepCost, lag, stalled, rtt, loss } = status;
    return { placement, cause, objects, isMoving, time, stepCost, lag, stalled, rtt, loss, site: this.library.text(status.site), reason: this.library.text(status.reason) };
  }

  /** Says where the group is to run. It moves there over the next frames. */
  pin(pin: abi.Pin): void {
    this.library.call((functions) => functions.fogline_group_pin(this.handle, numberOf(abi.PIN, pin)));
  }

  /** Sets the simulated seconds for each real second, from 0 (paused) to 8. */
  setTimeScale(scale: number): void {
    this.library.call((functions) => functions.fogline_group_set_time_scale(this.handle, scale));
  }

  /** Says that about `awake` objects will be awake within these seconds, so that the group can move in good time. */
  expectLoad(awake: number, within: number): void {
    this.library.call((functions) => functions.fogline_group_expect_load(this.handle, awake, within));
  }

  /** Counts the time that the game itself has spent on the group in this frame. */
  spend(cpu: number, gpu = 0): void {
    this.library.call((functions) => functions.fogline_group_spend(this.handle, cpu, gpu));
  }

  /** Says how the group is streamed while it is on a worker. */
  setStream(stream: Partial<abi.StreamConfig>): void {
    this.library.call((functions) => functions.fogline_set_stream(this.handle, this.library.struct(abi.STREAM_CONFIG, stream)));
  }

  /** An object's pose and velocities, or undefined unless it is on screen. */
  motion(id: ObjectId): Motion | undefined {
    return this.library.get(abi.MOTION, (functions, out) => functions.fogline_motion(this.handle, BigInt(id), out));
  }

  /** Every object's motion. The next call overwrites the result. */
  motions(): Motions {
    const motions = this.#motions;
    const take = (array: number, count: number): void => {
      motions.resize(count);
      motions.bytes.set(this.library.bytes(array, count * abi.OBJECT_MOTION.bytes));
    };
    this.library.fill(abi.OBJECT_MOTION.bytes, motions.count + 16, (functions, ...out) => functions.fogline_motions(this.handle, ...out), take);
    return motions;
  }

  /** Removes the group with its objects, and releases its worker. */
  dispose(): void {
    this.library.release(this.handle);
  }
}
