// A Web Worker that runs its page's leases, as a worker of the platform does.

import { type Functions, Library } from "../library.js";
import { nodeModule } from "../node.js";
import type { FromWorker, ToWorker } from "../spare-cores.js";
import { compileEngine } from "./module.js";

interface LeaseFunctions {
  fogline_lease_start(lease: number, isCrowd: number, epoch: bigint, tickHz: number): void;
  fogline_lease_receive(lease: number, data: number, bytes: number): void;
  fogline_lease_poll(lease: number): number;
  fogline_lease_stop(lease: number): void;
}

const parentPort = nodeModule("node:worker_threads")?.parentPort;
const post = (message: FromWorker): void => (parentPort ? parentPort.postMessage(message) : postMessage(message));

let library: Library | undefined;
const inbox: ToWorker[] = [];
const leases = new Set<number>();
const outbox: Uint8Array[] = [];
let timer: ReturnType<typeof setTimeout> | undefined;
// A message to itself runs the next turn once the page's messages have been read, and is not slowed as a timer is.
const wake = new MessageChannel();
let isWaking = false;

function turnSoon(): void {
  if (isWaking) return;
  isWaking = true;
  wake.port2.postMessage(undefined);
}

function take(library: Library, functions: LeaseFunctions, message: ToWorker): void {
  if (message.kind === "start") {
    leases.add(message.lease);
    functions.fogline_lease_start(message.lease, message.isCrowd, message.epoch, message.tickHz);
  } else if (message.kind === "packet") {
    functions.fogline_lease_receive(message.lease, ...library.slice(message.packet));
  } else {
    leases.delete(message.lease);
    functions.fogline_lease_stop(message.lease);
  }
}

function turn(library: Library, functions: LeaseFunctions): void {
  for (const message of inbox.splice(0)) take(library, functions, message);
  let dueAt = Infinity;
  for (const lease of leases) {
    const waitMs = functions.fogline_lease_poll(lease);
    dueAt = Math.min(dueAt, performance.now() + waitMs);
    if (outbox.length > 0) post({ kind: "packets", lease, packets: outbox.splice(0) });
  }
  clearTimeout(timer);
  const waitMs = dueAt - performance.now();
  if (waitMs <= 0) turnSoon();
  else if (waitMs < Infinity) timer = setTimeout(turnSoon, Math.ceil(waitMs));
}

const fail = (error: unknown): void => post({ kind: "failed", reason: String(error) });

wake.port1.onmessage = () => {
  isWaking = false;
  try {
    library?.run((functions) => turn(library!, functions as Functions & LeaseFunctions));
  } catch (error) {
    fail(error);
  }
};

function receive(message: ToWorker): void {
  inbox.push(message);
  turnSoon();
}

if (parentPort) parentPort.on("message", receive);
else addEventListener("message", (event: MessageEvent<ToWorker>) => receive(event.data));

compileEngine()
  .then((module) => Library.start(module, (started) => ({ send_lease_packet: (_, at, count) => void outbox.push(started.bytes(at, count).slice()) })))
  .then((started) => {
    library = started;
    turnSoon();
  }, fail);
