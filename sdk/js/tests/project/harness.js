// Gives the test the controls of Fogline, and the games a way to wait.

import * as fogline from "@fogline/rapier/control";

const query = new URLSearchParams(location.search);
// The test stands for the game's backend.
const credentials = query.has("platform") ? () => globalThis.fetchCredentials() : undefined;
fogline.configure({ credentials, spareCores: Number(query.get("cores") ?? 1), transport: query.get("transport") ?? "auto" });
globalThis.fogline = fogline;

export async function until(what, isDone) {
  for (const end = performance.now() + 20_000; !isDone(); await new Promise(requestAnimationFrame)) {
    if (performance.now() > end) throw new Error(`gave up waiting until ${what}`);
  }
}
