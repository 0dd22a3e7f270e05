// The few protobuf messages that a thin client needs, as crates/protocol/proto defines them, and their bytes.

/** @typedef {"uint" | "bool" | "float" | "fixed32" | "fixed64" | "string" | "bytes" | Schema} Kind */
/** Each field has its number, its kind, and whether it is repeated. @typedef {{[name: string]: [number, Kind, boolean?]}} Schema */

/** @type {Schema} */
const TICKET = { worker: [1, "string"], lease: [2, "fixed32"] };
/** @type {Schema} */
const GROUP = { name: [1, "string"], kind: [2, "string"], objects: [4, "uint"], tier: [6, "uint"], awake: [7, "uint"], tickHz: [8, "uint"], site: [9, "string"] };
/** @type {Schema} */
const REPORT = { fps: [1, "float"], targetFps: [2, "float"], rttMs: [3, "float"], groups: [4, GROUP, true], isSuspended: [9, "bool"] };
/** @type {Schema} */
export const TO_GATEWAY = {
  hello: [1, { minVersion: [1, "uint"], maxVersion: [2, "uint"], capabilities: [3, "string", true], token: [4, "string"] }],
  report: [2, REPORT],
  ask: [3, { request: [1, "uint"], group: [2, GROUP], fps: [3, "float"], report: [4, REPORT], isPinned: [6, "bool"], review: [7, {}], onlyAt: [8, "string"] }],
  open: [4, { lease: [1, "fixed32"], epoch: [2, "uint"], group: [3, GROUP], grant: [4, "string"], replaces: [5, TICKET] }],
  attach: [5, TICKET],
  release: [6, TICKET],
  renew: [7, "string"],
};
/** @type {Schema} */
export const TO_GAME = {
  welcome: [1, { capabilities: [2, "string", true], site: [4, "string"], tokenTtlS: [5, "uint"] }],
  rejection: [2, { reason: [2, "string"], retryAfterMs: [3, "uint"] }],
  decision: [3, { reason: [2, "string"], site: [3, { tier: [2, "uint"] }], grant: [4, "string"], isFalsePositive: [7, "bool"] }],
  opened: [4, TICKET],
  refusal: [5, { lease: [1, "fixed32"], reason: [2, "string"] }],
  goAway: [6, {}],
  renewed: [7, "uint"],
};
/** @type {Schema} */
export const PACKET = {
  epoch: [1, "uint"],
  ack: [2, { largest: [1, "uint"], delayUs: [2, "uint"], runs: [3, "uint", true] }],
  segment: [3, { offset: [1, "uint"], data: [2, "bytes"] }],
  state: [4, { tick: [1, "uint"], samples: [5, "bytes"] }],
  inputs: [7, {
    notes: [1, "uint"],
    camera: [2, { target: [1, "float", true], yaw: [2, "float"], pitch: [3, "float"], distance: [4, "float"], field: [5, "float"], width: [6, "uint"], height: [7, "uint"] }],
    walk: [3, "float", true],
    jumps: [4, "uint"],
    shots: [5, "uint"],
  }],
  number: [15, "uint"],
};
/** @type {Schema} */
export const NOTE = {
  draining: [13, {}],
  failed: [14, "string"],
  retiring: [16, {}],
  render: [19, {
    wish: [1, { passes: [1, "string", true], world: [2, "string"], paints: [3, { tag: [1, "uint"], rgba: [2, "fixed32"] }, true], meshes: [4, "fixed64", true], budgetKbps: [5, "uint"] }],
    standing: [2, { isLive: [1, "bool"], isWhole: [2, "bool"], hasAvatar: [3, "bool"], objects: [4, "uint"], coarseness: [5, "uint"], focus: [6, "float", true], sites: [7, "string", true] }],
    mesh: [3, { id: [1, "uint"], hash: [2, "fixed64"], origin: [3, "float", true], step: [4, "float", true], vertices: [5, "bytes"], indices: [6, "bytes"] }],
    style: [4, { id: [1, "uint"], mesh: [2, "uint"], batch: [3, "uint"], scale: [4, "float", true], rgba: [5, "fixed32"] }],
    order: [5, { ids: [1, "uint", true] }],
    forget: [6, { ids: [1, "uint", true] }],
  }],
};

const [VARINT, EIGHT_BYTES, SIZED, FOUR_BYTES] = [0, 1, 2, 5];

/** @param {Kind} kind */
const wireType = (kind) => (kind === "uint" || kind === "bool" ? VARINT : kind === "fixed64" ? EIGHT_BYTES : kind === "float" || kind === "fixed32" ? FOUR_BYTES : SIZED);

/** It throws a RangeError at the end of its bytes. */
export class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get hasMore() {
    return this.at < this.bytes.length;
  }

  uint() {
    for (let [value, weight] = [0, 1]; ; weight *= 128) {
      const byte = this.view.getUint8(this.at++);
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
  }

  sint() {
    const folded = this.uint();
    return (folded >>> 1) ^ -(folded & 1);
  }

  /** Returns where they start. @param {number} count */
  skip(count) {
    if ((this.at += count) > this.bytes.length) throw new RangeError("a message is cut short");
    return this.at - count;
  }

  sized() {
    return this.bytes.subarray(this.skip(this.uint()), this.at);
  }

  /** @param {Kind} kind */
  value(kind) {
    if (kind === "uint") return this.uint();
    if (kind === "bool") return this.uint() > 0;
    if (kind === "float") return this.view.getFloat32(this.skip(4), true);
    if (kind === "fixed32") return this.view.getUint32(this.skip(4), true);
    if (kind === "fixed64") return this.view.getBigUint64(this.skip(8), true);
    if (kind === "bytes") return this.sized();
    return kind === "string" ? new TextDecoder().decode(this.sized()) : decode(kind, this.sized());
  }
}

/**
 * A field that was not sent is undefined, or if it is repeated, empty.
 * @param {Schema} schema @param {Uint8Array} bytes @returns {Record<string, any>}
 */
export function decode(schema, bytes) {
  const [reader, fields] = [new Reader(bytes), Object.entries(schema)];
  /** @type {Record<string, any>} */
  const message = {};
  for (const [name, [, , isRepeated]] of fields) if (isRepeated) message[name] = [];
  while (reader.hasMore) {
    const tag = reader.uint();
    const [type, field] = [tag & 7, fields.find(([, [number]]) => number === tag >>> 3)];
    if (!field) {
      reader.value(type === VARINT ? "uint" : type === SIZED ? "bytes" : type === FOUR_BYTES ? "fixed32" : "fixed64");
      continue;
    }
    const [name, [, kind, isRepeated]] = field;
    if (!isRepeated) message[name] = reader.value(kind);
    else if (type === wireType(kind)) message[name].push(reader.value(kind));
    else for (const packed = new Reader(reader.sized()); packed.hasMore; ) message[name].push(packed.value(kind));
  }
  return message;
}

/** @param {number} value @returns {number[]} */
const varint = (value) => (value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))]);

/** @param {Uint8Array | number[]} bytes */
export const sized = (bytes) => [...varint(bytes.length), ...bytes];

/** @param {Kind} kind @param {any} value @returns {number[]} */
function put(kind, value) {
  if (kind === "uint" || kind === "bool") return varint(Math.round(Number(value)));
  if (kind === "bytes") return sized(value);
  if (kind === "string") return sized(new TextEncoder().encode(value));
  if (typeof kind === "object") return sized(encode(kind, value));
  const view = new DataView(new ArrayBuffer(kind === "fixed64" ? 8 : 4));
  if (kind === "float") view.setFloat32(0, value, true);
  else if (kind === "fixed32") view.setUint32(0, value, true);
  else view.setBigUint64(0, value, true);
  return [...new Uint8Array(view.buffer)];
}

/** @param {Schema} schema @param {Record<string, any>} message */
export const encode = (schema, message) =>
  Object.entries(schema).flatMap(([name, [number, kind, isRepeated]]) => {
    const values = message[name] === undefined ? [] : isRepeated ? [...message[name]] : [message[name]];
    return values.flatMap((value) => [...varint(number * 8 + wireType(kind)), ...put(kind, value)]);
  });

/** @param {number} value */
export const bigEndian = (value) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255);

/** @param {Uint8Array} first @param {Uint8Array} second */
export function join(first, second) {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
