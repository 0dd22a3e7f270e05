// The bytes that lie round and inside the protobuf messages: frames, the reliable stream and a state's samples.

import { BinaryReader, BinaryWriter } from "./generated/codecs.js";

/** Reads varints, and the 16-bit numbers that protobuf lacks. It throws a RangeError at the end of its bytes. */
export class Reader extends BinaryReader {
  #view;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    super(bytes);
    this.#view = viewOf(bytes);
  }

  get hasMore() {
    return this.pos < this.len;
  }

  /** The number is little-endian. */
  uint16() {
    const value = this.#view.getUint16(this.pos, true);
    this.pos += 2;
    return value;
  }
}

/** @param {Uint8Array} bytes */
export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Puts the length of some bytes before them, as a varint. @param {Uint8Array} bytes */
export const sized = (bytes) => new BinaryWriter().bytes(bytes).finish();

/** @param {number} value */
export const bigEndian = (value) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255);
