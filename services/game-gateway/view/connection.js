// A connection to a gateway: WebTransport where the browser and the network allow it, and otherwise a WebSocket.

import { received, sent } from "./generated/codecs.js";
import { openWebSocket, openWebTransport } from "./sockets.js";

/** What the HTTP API answers with, of which only the token is needed. @typedef {{token: string, url?: string, certificate_hashes?: string[]}} Credentials */
/** @typedef {{message(message: received.ToGame): void, datagram(datagram: Uint8Array): void, closed(): void}} Listener */
/** @typedef {{name: string, say(message: sent.ToGateway): void, send(datagram: number[]): void, close(): void}} Connection */

/** A WebSocket is tried after the first of these, and given up after the second. */
const [QUIC_PATIENCE_MS, TCP_PATIENCE_MS] = [2000, 8000];

/**
 * @param {string} name
 * @param {number} patienceMs
 * @param {Listener} listener
 * @param {(listener: import("./sockets.js").SocketListener) => import("./sockets.js").Socket} open
 * @returns {Promise<Connection>}
 */
function dial(name, patienceMs, listener, open) {
  return new Promise((resolve, reject) => {
    let end = () => reject(new Error("the gateway cannot be reached"));
    const close = () => {
      clearTimeout(timer);
      socket.close();
      queueMicrotask(end);
    };
    const timer = setTimeout(close, patienceMs);
    const socket = open({
      opened() {
        clearTimeout(timer);
        end = listener.closed;
        const say = (/** @type {sent.ToGateway} */ message) => socket.control(sent.ToGateway.encode(message).finish());
        resolve({ name, say, send: (datagram) => socket.datagram(Uint8Array.from(datagram)), close });
      },
      control: (message) => listener.message(received.ToGame.decode(message)),
      datagram: listener.datagram,
      closed: close,
    });
  });
}

/** @param {Credentials} credentials @param {string} transport `quic`, `websocket` or `auto` @param {Listener} listener */
export function connect({ url = "", certificate_hashes = [] }, transport, listener) {
  // A WebSocket goes where the page came from, since a browser cannot pin its certificate.
  const ownUrl = new URL("../v1/connect", location.href).href.replace(/^http/, "ws");
  const overTcp = () => dial("WebSocket", TCP_PATIENCE_MS, listener, (events) => openWebSocket(ownUrl, events));
  if (transport === "websocket") return overTcp();
  const hashes = certificate_hashes.map((hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16)));
  const overQuic = dial("WebTransport", QUIC_PATIENCE_MS, listener, (events) => openWebTransport(url, hashes, events));
  return transport === "quic" ? overQuic : overQuic.catch(overTcp);
}
