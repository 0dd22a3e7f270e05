// As much of protobuf as the offload needs. Fields go by their numbers in crates/protocol/proto.

/** @typedef {number[]} Bytes */

/** @param {number} value @returns {Bytes} */
export const varint = (value) => (value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))]);

/** @param {number} field @param {number} value */
export const whole = (field, value) => [...varint(field * 8), ...varint(value)];

/** @param {number} field @param {...Bytes} parts */
export const nested = (field, ...parts) => [...varint(field * 8 + 2), ...varint(parts.flat().length), ...parts.flat()];

/** @param {number} field @param {string} ascii */
export const text = (field, ascii) => nested(field, [...ascii].map((letter) => letter.charCodeAt(0)));

/** @param {number} field @param {Float32Array | Uint32Array | Float64Array} one */
const fixed = (field, one) => [...varint(field * 8 + (one.byteLength === 8 ? 1 : 5)), ...new Uint8Array(one.buffer)];

export const float = (/** @type {number} */ field, /** @type {number} */ value) => fixed(field, Float32Array.of(value));
export const double = (/** @type {number} */ field, /** @type {number} */ value) => fixed(field, Float64Array.of(value));
export const fixed32 = (/** @type {number} */ field, /** @type {number} */ value) => fixed(field, Uint32Array.of(value));

/** A message that has been read. Of a repeated field, it keeps the last. */
export class Message {
  /** @param {Bytes} bytes */
  constructor(bytes) {
    /** @type {Map<number, number>} */
    this.numbers = new Map();
    /** @type {Map<number, Bytes>} */
    this.parts = new Map();
    let at = 0;
    /** @returns {number} */
    const read = () => {
      const byte = bytes[at++] ?? 0;
      return byte < 128 ? byte : byte - 128 + 128 * read();
    };
    while (at < bytes.length) {
      const key = read();
      if (key % 8 === 0) {
        this.numbers.set(key >> 3, read());
      } else {
        const length = key % 8 === 2 ? read() : key % 8 === 1 ? 8 : 4;
        this.parts.set(key >> 3, bytes.slice(at, (at += length)));
      }
    }
  }

  /** @param {number} field */
  whole(field) {
    return this.numbers.get(field) ?? 0;
  }

  /** @param {number} field */
  bytes(field) {
    return this.parts.get(field) ?? [];
  }

  /** A packed list of `sint32`. @param {number} field */
  signed(field) {
    const [bytes, values] = [this.bytes(field), /** @type {number[]} */ ([])];
    for (let [at, value, weight] = [0, 0, 1]; at < bytes.length; at++) {
      const byte = bytes[at] ?? 0;
      [value, weight] = [value + (byte % 128) * weight, weight * 128];
      if (byte >= 128) continue;
      values.push(value % 2 === 0 ? value / 2 : -(value + 1) / 2);
      [value, weight] = [0, 1];
    }
    return values;
  }

  /** @param {number} field */
  text(field) {
    return String.fromCharCode(...this.bytes(field));
  }

  /** @param {number} field */
  nested(field) {
    return this.parts.has(field) ? new Message(this.bytes(field)) : undefined;
  }
}
