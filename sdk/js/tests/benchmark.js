// Measures the stand-in beside plain Rapier in Chromium, with 2,000 stirred boxes and a character, and prints that as JSON.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import { findChromium, launch, open, serveProject, startPlatform } from "./browser.js";

const SETTLING_MS = 7000;
const MEASURING_MS = 6000;
/** How many times slower DevTools makes the main thread. */
const THROTTLE = Number(process.argv[2] ?? 1);

const [browser, project, platform] = [await launch(findChromium()), await serveProject(), await startPlatform()];

async function measure(query) {
  const { page, requests } = await open(browser, `${project.url}pile.html?${query}`, { platform });
  await (await page.context().newCDPSession(page)).send("Emulation.setCPUThrottlingRate", { rate: THROTTLE });
  const read = () => page.evaluate(() => ({ ms: performance.now(), frames: globalThis.game.frames, physicsMs: globalThis.game.physicsMs, status: globalThis.fogline?.status(globalThis.game.world) }));
  await sleep(SETTLING_MS);
  const first = await read();
  await sleep(MEASURING_MS);
  const last = await read();
  await page.close();
  const frames = last.frames - first.frames;
  const own = requests.filter((path) => /\.(js|wasm)$/.test(path) && !/engine.*\.wasm|worker/.test(path));
  return {
    fps: (1000 * frames) / (last.ms - first.ms),
    physics_ms: (last.physicsMs - first.physicsMs) / frames,
    loaded_kb: own.reduce((sum, path) => sum + gzipSync(readFileSync(join(project.folder, path)), { level: 9 }).length, 0) / 1000,
    placement: last.status && `${last.status.placement}: ${last.status.reason}`,
    stalled_s: last.status && last.status.stalled - first.status.stalled,
  };
}

try {
  const figures = { plain: await measure("plain") };
  let before = figures.plain;
  for (const [name, query] of [["web_worker", "cores=1"], ["worker", "cores=0&platform"]]) {
    const run = await measure(query);
    // A machine's speed drifts, so a run is set beside the mean of the plain runs before and after it.
    const after = await measure("plain");
    figures[name] = { ...run, physics_ratio: (2 * run.physics_ms) / (before.physics_ms + after.physics_ms), extra_kb: run.loaded_kb - before.loaded_kb };
    before = after;
  }
  console.log(JSON.stringify(figures, undefined, 2));
} finally {
  platform.kill();
  await Promise.all([browser.close(), project.close()]);
}
