// One instance of the C library, built as WebAssembly, and the passing of arguments to it.

import * as abi from "./generated/abi.js";
import { type Layout, nameOf } from "./layout.js";
import { nodeModule } from "./node.js";

/** Most calls' arguments fit in this many bytes, which are allocated once. */
const SCRATCH_BYTES = 4096;
const ALIGNMENT = 8;

/** The functions that crates/c/src/page.rs adds to the header's. */
interface PageFunctions {
  memory: WebAssembly.Memory;
  fogline_page_init(seed: number): void;
  fogline_page_allocate(bytes: number): number;
  fogline_page_free(at: number, bytes: number): void;
  fogline_page_end(): void;
  fogline_page_tick(): void;
  fogline_page_opened(socket: number): void;
  fogline_page_received(socket: number, isDatagram: number, data: number, bytes: number): void;
  fogline_page_closed(socket: number, reason: number, bytes: number): void;
  fogline_page_lease_packet(lease: number, data: number, bytes: number): void;
  fogline_page_fetch_failed(reason: number, bytes: number): number;
}

export type Functions = abi.Functions & PageFunctions;

/** What the module calls. Each must return without calling the module. */
export interface Imports {
  open(isQuic: number, url: number, bytes: number, hashes: number, count: number): number;
  send(socket: number, isDatagram: number, data: number, bytes: number): void;
  close(socket: number): void;
  fetch_credentials(): void;
  start_lease(lease: number, isCrowd: number, epoch: bigint, tickHz: number): boolean;
  send_lease_packet(lease: number, data: number, bytes: number): void;
  stop_lease(lease: number): void;
}

/** A call has failed. Unless its `code` is `"panic"`, nothing has changed. */
export class FoglineError extends Error {
  override name = "FoglineError";

  constructor(
    message: string,
    /** The kind of failure. After `"panic"`, every call of the session fails. */
    readonly code: abi.Result,
    /** The reason, as far as a program can act on it. */
    readonly reason: abi.Cause = "other",
  ) {
    super(message);
  }
}

export async function compile(url: URL): Promise<WebAssembly.Module> {
  const files = url.protocol === "file:" ? nodeModule("node:fs/promises") : undefined;
  if (files) return WebAssembly.compile(await files.readFile(url));
  const response = await fetch(url);
  if (!response.ok) throw new FoglineError(`${url} answers ${response.status}`, "system");
  return WebAssembly.compile(await response.arrayBuffer());
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export class Library {
  /** Why the module has trapped, once it has. */
  crash: FoglineError | undefined;
  onCrash: (crash: FoglineError) => void = () => {};
  #functions!: Functions;
  #view = new DataView(new ArrayBuffer(0));
  #scratch = 0;
  #scratchUsed = 0;
  /** What the call under way has allocated beyond the scratch memory. */
  #allocations: [at: number, bytes: number][] = [];
  #panic: string | undefined;

  static async start(module: WebAssembly.Module, imports: (library: Library) => Partial<Imports>): Promise<Library> {
    const library = new Library();
    const unused = WebAssembly.Module.imports(module).map(({ name }) => [name, () => 0]);
    const page = {
      ...Object.fromEntries(unused),
      ...imports(library),
      now_ms: () => performance.now(),
      panicked: (text: number, bytes: number) => void (library.#panic = library.text(text, bytes)),
    };
    library.#functions = (await WebAssembly.instantiate(module, { page })).exports as unknown as Functions;
    library.#functions.fogline_page_init(Math.random());
    library.#scratch = library.#functions.fogline_page_allocate(SCRATCH_BYTES);
    return library;
  }

  /** The module's memory. It is good only until the module next runs, which may grow it. */
  get view(): DataView {
    if (this.#view.buffer.byteLength === 0) this.#view = new DataView(this.#functions.memory.buffer);
    return this.#view;
  }

  /** Runs `work`, and then frees the arguments that it has made. */
  run<T>(work: (functions: Functions) => T): T {
    if (this.crash) throw this.crash;
    const [scratchUsed, allocations] = [this.#scratchUsed, this.#allocations.length];
    try {
      return work(this.#functions);
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError)) throw error;
      this.crash = new FoglineError(`Fogline has met a bug of its own: ${this.#panic ?? error.message}`, "panic");
      this.onCrash(this.crash);
      throw this.crash;
    } finally {
      this.#scratchUsed = scratchUsed;
      while (!this.crash && this.#allocations.length > allocations) this.#functions.fogline_page_free(...this.#allocations.pop()!);
    }
  }

  /** Throws a result that is an error. Returns false if the call had nothing to give. */
  check(result: number): boolean {
    if (result >= 0) return result === abi.RESULT.ok;
    const message = this.text(this.#functions.fogline_last_error());
    throw new FoglineError(message, nameOf(abi.RESULT, result), nameOf(abi.CAUSE, this.#functions.fogline_last_cause()));
  }

  /** Makes a call that gives only its result. */
  call(work: (functions: Functions) => number): boolean {
    return this.run((functions) => this.check(work(functions)));
  }

  /** Makes a call that fills in a value at `out`. Returns undefined if it had nothing to give. */
  get<T>(layout: Layout<T>, work: (functions: Functions, out: number) => number): T | undefined {
    return this.run((functions) => {
      const out = this.struct(layout);
      return this.check(work(functions, out)) ? layout.read(this.view, out) : undefined;
    });
  }

  /** Makes a call that gives a handle or an id. */
  make(work: (functions: Functions, out: number) => number): bigint {
    return this.run((functions) => {
      const out = this.allocate(8);
      this.check(work(functions, out));
      return this.view.getBigUint64(out, true);
    });
  }

  /** Makes a call that fills an array, again with more room if need be. `take` reads the array. */
  fill<T>(itemBytes: number, expected: number, work: (functions: Functions, array: number, capacity: number, count: number) => number, take: (array: number, count: number) => T): T | undefined {
    return this.run((functions) => {
      for (let capacity = expected; ; ) {
        const [array, out] = [this.allocate(capacity * itemBytes), this.allocate(4)];
        if (!this.check(work(functions, array, capacity, out))) return undefined;
        const count = this.view.getUint32(out, true);
        if (count <= capacity) return take(array, count);
        capacity = count;
      }
    });
  }

  release(handle: bigint): void {
    this.call((functions) => functions.fogline_release(handle));
  }

  /** Zeroed memory, which lasts until the `run` under way ends. */
  allocate(bytes: number): number {
    if (this.#scratchUsed + bytes <= SCRATCH_BYTES) {
      const at = this.#scratch + this.#scratchUsed;
      this.#scratchUsed += Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
      this.bytes(at, bytes).fill(0);
      return at;
    }
    const at = this.#functions.fogline_page_allocate(bytes) >>> 0;
    if (at === 0) throw new FoglineError(`there is no memory for ${bytes} bytes`, "system");
    this.#allocations.push([at, bytes]);
    return at;
  }

  struct<T>(layout: Layout<T>, value: Partial<T> = {}): number {
    return this.structs(layout, [value]);
  }

  structs<T>(layout: Layout<T>, values: readonly Partial<T>[]): number {
    const at = this.allocate(layout.bytes * values.length);
    values.forEach((value, index) => {
      if (layout.isSized) this.view.setUint32(at + index * layout.bytes, layout.bytes, true);
      layout.write(this.view, at + index * layout.bytes, value);
    });
    return at;
  }

  readAll<T>(layout: Layout<T>, at: number, count: number): T[] {
    return Array.from({ length: count }, (_, index) => layout.read(this.view, at + index * layout.bytes));
  }

  /** Copies an array in, and returns where it is. */
  array(data: ArrayBufferView): number {
    const at = this.allocate(data.byteLength);
    this.bytes(at, data.byteLength).set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    return at;
  }

  /** Copies bytes or text in, and returns where they are and their length. */
  slice(data: Uint8Array | string): [at: number, bytes: number] {
    const bytes = typeof data === "string" ? encoder.encode(data) : data;
    return [this.array(bytes), bytes.length];
  }

  string(text: string): number {
    return this.array(encoder.encode(`${text}\0`));
  }

  /** A view of the module's memory, which is good only until the module next runs. */
  bytes(at: number, count?: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.view.buffer as ArrayBuffer, at >>> 0, count);
  }

  /** The text that ends in a zero, or after `count` bytes. */
  text(at: number, count: number = this.bytes(at).indexOf(0)): string {
    return decoder.decode(this.bytes(at, count));
  }
}
