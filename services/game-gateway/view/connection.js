// A connection to a gateway: WebTransport where the browser and the network allow it, and otherwise a WebSocket.

import { received, sent } from "./generated/codecs.js";
import { bigEndian, join, viewOf } from "./wire.js";

/** What the HTTP API answers with, of which only the token is needed. @typedef {{token: string, url?: string, certificate_hashes?: string[]}} Credentials */
/** @typedef {{message(message: received.ToGame): void, datagram(datagram: Uint8Array): void, closed(): void}} Listener */
/** @typedef {{name: string, say(message: sent.ToGateway): void, send(datagram: number[]): void, close(): void}} Connection */

/** A WebSocket is tried after the first of these, and given up after the second. */
const [QUIC_PATIENCE_MS, TCP_PATIENCE_MS] = [2000, 8000];
const QUEUED_DATAGRAMS = 512;
const [CONTROL, DATAGRAM] = [0, 1];
const ignore = () => {};

/** @param {ReadableStream} stream @param {(bytes: Uint8Array) => void} take */
async function drain(stream, take) {
  for (const reader = stream.getReader(); ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    take(value);
  }
}

/** @param {Credentials} credentials @param {Listener} listener @returns {Promise<Connection>} */
async function overQuic({ url = "", certificate_hashes = [] }, listener) {
  const pin = (/** @type {string} */ hex) => ({ algorithm: "sha-256", value: Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16)) });
  const transport = new WebTransport(url, certificate_hashes.length > 0 ? { serverCertificateHashes: certificate_hashes.map(pin) } : {});
  const timer = setTimeout(() => transport.close(), QUIC_PATIENCE_MS);
  transport.closed.catch(ignore);
  const stream = await transport.ready.then(() => transport.createBidirectionalStream()).finally(() => clearTimeout(timer));
  transport.datagrams.incomingHighWaterMark = transport.datagrams.outgoingHighWaterMark = QUEUED_DATAGRAMS;
  const [control, datagrams] = [stream.writable.getWriter(), transport.datagrams.writable.getWriter()];
  let unread = new Uint8Array();
  const read = (/** @type {Uint8Array} */ bytes) => {
    for (unread = join(unread, bytes); unread.length >= 4; ) {
      const end = 4 + viewOf(unread).getUint32(0);
      if (unread.length < end) return;
      listener.message(received.ToGame.decode(unread.subarray(4, end)));
      unread = unread.subarray(end);
    }
  };
  void drain(stream.readable, read).catch(ignore).then(listener.closed);
  void drain(transport.datagrams.readable, listener.datagram).catch(listener.closed);
  return {
    name: "WebTransport",
    say(message) {
      const bytes = sent.ToGateway.encode(message).finish();
      control.write(Uint8Array.from([...bigEndian(bytes.length), ...bytes])).catch(ignore);
    },
    send: (datagram) => void datagrams.write(Uint8Array.from(datagram)).catch(ignore),
    close: () => transport.close(),
  };
}

/** It goes where the page came from, since a browser cannot pin a WebSocket's certificate. @param {Listener} listener @returns {Promise<Connection>} */
async function overTcp(listener) {
  const socket = new WebSocket(new URL("../v1/connect", location.href).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const timer = setTimeout(() => socket.close(), TCP_PATIENCE_MS);
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onclose = () => reject(new Error("the gateway cannot be reached"));
  }).finally(() => clearTimeout(timer));
  socket.onclose = listener.closed;
  socket.onmessage = ({ data }) => {
    const bytes = new Uint8Array(data);
    if (bytes[0] === CONTROL) listener.message(received.ToGame.decode(bytes.subarray(1)));
    else if (bytes[0] === DATAGRAM) listener.datagram(bytes.subarray(1));
  };
  const write = (/** @type {number[]} */ bytes) => void (socket.readyState === WebSocket.OPEN && socket.send(Uint8Array.from(bytes)));
  return {
    name: "WebSocket",
    say: (message) => write([CONTROL, ...sent.ToGateway.encode(message).finish()]),
    send: (datagram) => write([DATAGRAM, ...datagram]),
    close: () => socket.close(),
  };
}

/** @param {Credentials} credentials @param {string} transport `quic`, `websocket` or `auto` @param {Listener} listener */
export function connect(credentials, transport, listener) {
  if (transport === "websocket") return overTcp(listener);
  return overQuic(credentials, listener).catch((fault) => (transport === "quic" ? Promise.reject(fault) : overTcp(listener)));
}
