// The few parts of Node.js that stand in for a browser's. They are reached without an import, which a bundler would follow.

export interface NodePort {
  postMessage(message: unknown): void;
  on(event: "message" | "error", listener: (value: never) => void): void;
}

interface Modules {
  "node:fs/promises": { readFile(url: URL): Promise<Uint8Array<ArrayBuffer>> };
  "node:worker_threads": {
    Worker: new (url: URL) => NodePort & { terminate(): void; unref(): void };
    parentPort: NodePort | null;
  };
  "node:os": { availableParallelism(): number };
}

/** Returns undefined in a browser. */
export function nodeModule<Name extends keyof Modules>(name: Name): Modules[Name] | undefined {
  const { process } = globalThis as { process?: { getBuiltinModule?(name: string): unknown } };
  return process?.getBuiltinModule?.(name) as Modules[Name] | undefined;
}

/** Lets a Node.js program end though this timer is pending. */
export function inBackground<Timer>(timer: Timer): Timer {
  (timer as { unref?(): void }).unref?.();
  return timer;
}
