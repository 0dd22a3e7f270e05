// The sockets that a session's links ask for.

import { openWebSocket, openWebTransport, type Socket, type SocketListener } from "./generated/sockets.js";
import type { Functions, Imports, Library } from "./library.js";

const HASH_BYTES = 32;

/** A bad network, for trying a game on. */
export interface EmulatedLink {
  /** The seconds that are added to the round trip. */
  rtt?: number;
  /** The share of datagrams that is lost in each direction, from 0 to 1. */
  loss?: number;
}

/** A browser cannot pin a WebSocket's certificate. A gateway on this machine that signs its own is therefore reached without TLS. */
function webSocketUrl(url: string, isPinned: boolean): string {
  const isPlain = isPinned && /^https:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?\//i.test(url);
  return url.replace(/^https/i, isPlain ? "ws" : "wss");
}

export class Network {
  emulated: EmulatedLink = {};
  #sockets = new Map<number, Socket>();
  #lastId = 0;
  /** What the emulated link is holding back, oldest first. */
  #delayed: (() => void)[] = [];

  /** `enter` calls the library, unless the session has ended. */
  constructor(private readonly enter: (work: (functions: Functions) => void) => void) {}

  imports(library: Library): Pick<Imports, "open" | "send" | "close"> {
    return {
      open: (isQuic, at, bytes, hashes, count) => {
        const id = ++this.#lastId;
        // An address with no path stands for the usual one.
        const url = library.text(at, bytes).replace(/^(https:\/\/[^/]+)\/?$/i, "$1/v1/connect");
        const pins = Array.from({ length: count }, (_, index) => library.bytes(hashes + index * HASH_BYTES, HASH_BYTES).slice());
        const listener = this.#listener(library, id);
        this.#sockets.set(id, isQuic ? openWebTransport(url, pins, listener) : openWebSocket(webSocketUrl(url, count > 0), listener));
        return id;
      },
      send: (id, isDatagram, at, count) => {
        const [socket, bytes] = [this.#sockets.get(id), library.bytes(at, count).slice()];
        this.#carry(isDatagram !== 0, () => (isDatagram ? socket?.datagram(bytes) : socket?.control(bytes)));
      },
      close: (id) => {
        const socket = this.#sockets.get(id);
        this.#sockets.delete(id);
        this.#carry(false, () => socket?.close());
      },
    };
  }

  closeAll(): void {
    for (const socket of this.#sockets.values()) socket.close();
    this.#sockets.clear();
  }

  #listener(library: Library, id: number): SocketListener {
    const pass = (isDatagram: boolean, work: (functions: Functions) => void) => this.#carry(isDatagram, () => this.enter(work));
    return {
      opened: () => pass(false, (functions) => functions.fogline_page_opened(id)),
      control: (message) => pass(false, (functions) => functions.fogline_page_received(id, 0, ...library.slice(message))),
      datagram: (datagram) => pass(true, (functions) => functions.fogline_page_received(id, 1, ...library.slice(datagram))),
      closed: (reason) => pass(false, (functions) => functions.fogline_page_closed(id, ...library.slice(reason))),
    };
  }

  /** Carries something over the emulated link, which keeps the order however its delay changes. */
  #carry(mayBeLost: boolean, deliver: () => void): void {
    const { rtt = 0, loss = 0 } = this.emulated;
    if (mayBeLost && Math.random() < loss) return;
    if (rtt === 0 && this.#delayed.length === 0) return deliver();
    this.#delayed.push(deliver);
    setTimeout(() => this.#delayed.shift()?.(), (rtt / 2) * 1000);
  }
}
