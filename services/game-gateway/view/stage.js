// The client's cache of meshes and instructions, kept in the very buffers that the GPU draws from.

/** @import { received } from "./generated/codecs.js" */
/** @typedef {received.Mesh} Mesh */
/** `slots` has that of each instance. @typedef {{mesh: Mesh, isSeeThrough: boolean, data: Float32Array, slots: Slot[], isDirty: boolean}} Batch */
/** @typedef {{builtMs: number, batch: Batch | undefined, at: number}} Slot */

/** An instance is five vectors: position and time, rotation, velocity and alpha, spin and colour, and scale. */
export const FLOATS = 20;
/** A motion is carried on for this long, which hides a lost instruction. */
export const HORIZON_MS = 400;
/** Times wrap here, so that a float holds them. */
export const WRAP_MS = 2 ** 20;
const [STEPS_PER_METRE, STEPS_PER_SPEED, HALF_TURN_STEPS] = [512, 64, 16383];
const MAX_BROUGHT = 2048;
const NOWHERE = new Float32Array(FLOATS);

/** @param {import("./wire.js").Reader} reader @param {Float32Array} data @param {number} at @param {number} steps */
function readVector(reader, data, at, steps) {
  for (let axis = 0; axis < 3; axis++) data[at + axis] = reader.sint32() / steps;
}

/** @param {import("./wire.js").Reader} reader @param {Float32Array} data @param {number} at */
function readRotation(reader, data, at) {
  const words = /** @type {const} */ ([reader.uint16(), reader.uint16(), reader.uint16()]);
  const largest = (words[0] >> 15) | ((words[1] >> 15) << 1);
  let rest = 1;
  for (const [index, word] of words.entries()) {
    const part = ((word & 0x7fff) / HALF_TURN_STEPS - 1) / Math.SQRT2;
    data[at + index + Number(index >= largest)] = part;
    rest -= part * part;
  }
  data[at + largest] = Math.sqrt(Math.max(rest, 0));
}

/** @param {Slot} slot @param {Batch | undefined} to */
function move(slot, to) {
  const [from, last] = [slot.batch, slot.batch?.slots.pop()];
  if (from && last && last !== slot) {
    from.data.copyWithin(slot.at * FLOATS, last.at * FLOATS, (last.at + 1) * FLOATS);
    from.slots[(last.at = slot.at)] = last;
  }
  if (from) from.isDirty = true;
  slot.batch = to;
  if (!to) return;
  slot.at = to.slots.push(slot) - 1;
  if (to.data.length > slot.at * FLOATS) return;
  const data = new Float32Array(2 * to.data.length);
  data.set(to.data);
  to.data = data;
}

export class Stage {
  /** In the order of drawing. @type {Map<number, Batch>} */
  batches = new Map();
  /** @type {Map<number, Mesh>} */
  meshes = new Map();
  /** @type {Map<number, {batch: Batch, scale: number[], rgba: number}>} */
  #styles = new Map();
  /** @type {Slot[]} */
  #slots = [];
  /** How many packets and notes have changed it, and the time from which nothing in it moves. */
  changes = 0;
  stillFromMs = 0;

  /** @param {Stage | undefined} earlier whose meshes need not be sent again */
  constructor(earlier) {
    const meshes = [...(earlier?.meshes.values() ?? []), ...(earlier?.brought.values() ?? [])];
    /** @type {Map<bigint, Mesh>} */
    this.brought = new Map(meshes.slice(0, MAX_BROUGHT).map((mesh) => [mesh.hash, mesh]));
  }

  /** @param {received.RenderNote} note */
  hear({ mesh, style, order, forget }) {
    this.changes += 1;
    if (mesh) {
      this.meshes.set(mesh.id, this.brought.get(mesh.hash) ?? mesh);
      this.brought.delete(mesh.hash);
    }
    const shape = style && this.meshes.get(style.mesh);
    if (style && shape) {
      const batch = this.batches.get(style.batch) ?? { mesh: shape, isSeeThrough: (style.rgba & 255) < 255, data: new Float32Array(FLOATS), slots: [], isDirty: true };
      this.batches.set(style.batch, batch);
      this.#styles.set(style.id, { batch, scale: style.scale, rgba: style.rgba });
    }
    if (order) {
      const listed = order.ids.flatMap((id) => [this.batches.get(id) ?? []].flat().map((batch) => /** @type {const} */ ([id, batch])));
      this.batches = new Map([...listed, ...this.batches]);
    }
    for (const id of forget?.ids ?? []) for (const table of [this.meshes, this.#styles, this.batches]) table.delete(id);
  }

  /** @param {import("./wire.js").Reader} reader @param {number} builtMs */
  execute(reader, builtMs) {
    [this.changes, this.stillFromMs] = [this.changes + 1, Math.max(this.stillFromMs, builtMs + HORIZON_MS)];
    while (reader.hasMore) {
      const [slot, head] = [(this.#slots[reader.uint32()] ??= { builtMs: 0, batch: undefined, at: 0 }), reader.uint32()];
      const [style, isLatest] = [this.#styles.get(head >>> 1), builtMs > slot.builtMs];
      if (isLatest) slot.builtMs = builtMs;
      if (isLatest && slot.batch !== style?.batch) move(slot, style?.batch);
      if (head === 0) continue;
      const [data, at] = isLatest && style ? [style.batch.data, slot.at * FLOATS] : [NOWHERE, 0];
      data.fill(0, at, at + FLOATS);
      readVector(reader, data, at, STEPS_PER_METRE);
      readRotation(reader, data, at + 4);
      if (head & 1) for (const start of [8, 12]) readVector(reader, data, at + start, STEPS_PER_SPEED);
      if (!style) continue;
      [data[at + 3], data[at + 11], data[at + 15]] = [builtMs % WRAP_MS, style.rgba & 255, style.rgba >>> 8];
      data.set(style.scale, at + 16);
      style.batch.isDirty = true;
    }
  }

  /** Where what is in slot 0 is shown. @param {number} timeMs */
  avatar(timeMs) {
    const { batch, at = 0, builtMs = 0 } = this.#slots[0] ?? {};
    const seconds = Math.min(Math.max(timeMs - builtMs, 0), HORIZON_MS) / 1000;
    return batch && [0, 1, 2].map((axis) => (batch.data[at * FLOATS + axis] ?? 0) + (batch.data[at * FLOATS + 8 + axis] ?? 0) * seconds);
  }
}
