// The Web Workers that are a session's spare cores. None is started, and no engine is loaded, until a group needs one.

import type { Imports, Library } from "./library.js";
import { nodeModule } from "./node.js";

export type ToWorker =
  | { kind: "start"; lease: number; isCrowd: number; epoch: bigint; tickHz: number }
  | { kind: "packet"; lease: number; packet: Uint8Array }
  | { kind: "stop"; lease: number };

export type FromWorker = { kind: "packets"; lease: number; packets: Uint8Array[] } | { kind: "failed"; reason: string };

interface Thread {
  post(message: ToWorker): void;
  terminate(): void;
  leases: Set<number>;
}

const MAX_DEFAULT_SPARE_CORES = 4;

/** All of the device's cores but the game's own, up to a few. */
export function defaultSpareCores(): number {
  const cores = nodeModule("node:os")?.availableParallelism() ?? globalThis.navigator?.hardwareConcurrency ?? 1;
  return Math.min(cores - 1, MAX_DEFAULT_SPARE_CORES);
}

function startThread(receive: (message: FromWorker) => void): Thread {
  const node = typeof Worker === "undefined" ? nodeModule("node:worker_threads") : undefined;
  if (node) {
    const folder = import.meta.url;
    const worker = new node.Worker(new URL("./engine/worker.js", folder));
    worker.on("message", receive);
    worker.on("error", (error: Error) => receive({ kind: "failed", reason: error.message }));
    worker.unref();
    return { post: (message) => worker.postMessage(message), terminate: () => worker.terminate(), leases: new Set() };
  }
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL("./engine/worker.js", import.meta.url), { type: "module", name: "fogline" });
  worker.onmessage = (event: MessageEvent<FromWorker>) => receive(event.data);
  worker.onerror = (event) => {
    event.preventDefault();
    receive({ kind: "failed", reason: event.message ?? "its script has not loaded" });
  };
  return { post: (message) => worker.postMessage(message), terminate: () => worker.terminate(), leases: new Set() };
}

export class SpareCores {
  #threads = new Set<Thread>();

  constructor(
    private readonly count: number,
    private readonly onPacket: (lease: number, packet: Uint8Array) => void,
  ) {}

  imports(library: Library): Pick<Imports, "start_lease" | "send_lease_packet" | "stop_lease"> {
    return {
      start_lease: (lease, isCrowd, epoch, tickHz) => {
        const thread = this.#leastBusy();
        thread?.leases.add(lease);
        thread?.post({ kind: "start", lease, isCrowd, epoch, tickHz });
        return thread !== undefined;
      },
      send_lease_packet: (lease, at, count) => this.#threadOf(lease)?.post({ kind: "packet", lease, packet: library.bytes(at, count).slice() }),
      stop_lease: (lease) => {
        const thread = this.#threadOf(lease);
        thread?.leases.delete(lease);
        thread?.post({ kind: "stop", lease });
      },
    };
  }

  /** Ends every Web Worker. A group that one had falls silent, and so resumes in the game. */
  stopAll(): void {
    for (const thread of this.#threads) thread.terminate();
    this.#threads.clear();
  }

  #threadOf(lease: number): Thread | undefined {
    return [...this.#threads].find((thread) => thread.leases.has(lease));
  }

  #leastBusy(): Thread | undefined {
    const [least] = [...this.#threads].sort((first, second) => first.leases.size - second.leases.size);
    return least?.leases.size === 0 || this.#threads.size >= this.count ? least : (this.#start() ?? least);
  }

  #start(): Thread | undefined {
    try {
      const thread: Thread = startThread((message) => {
        if (message.kind === "packets") return message.packets.forEach((packet) => this.onPacket(message.lease, packet));
        console.warn(`Fogline has lost a Web Worker: ${message.reason}`);
        thread.terminate();
        this.#threads.delete(thread);
      });
      this.#threads.add(thread);
      return thread;
    } catch (error) {
      console.warn(`Fogline cannot start a Web Worker: ${String(error)}`);
      return undefined;
    }
  }
}
