// The protobuf runtime needs TextEncoder and TextDecoder, which k6 lacks. These do only what it asks of them.

class Utf8Encoder {
  /** @param {string} text */
  encode(text) {
    const bytes = encodeURIComponent(text).match(/%..|./g) ?? [];
    return Uint8Array.from(bytes, (byte) => (byte.length === 1 ? byte.charCodeAt(0) : parseInt(byte.slice(1), 16)));
  }
}

class Utf8Decoder {
  /** @param {Uint8Array} bytes */
  decode(bytes) {
    return decodeURIComponent(Array.from(bytes, (byte) => `%${byte.toString(16).padStart(2, "0")}`).join(""));
  }
}

if (!globalThis.TextEncoder) Object.assign(globalThis, { TextEncoder: Utf8Encoder, TextDecoder: Utf8Decoder });
