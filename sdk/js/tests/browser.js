// Builds the packed packages into an empty Vite project, and opens its pages in Chromium beside a real platform.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { apiKey } from "@fogline/sdk";
import { chromium } from "playwright-core";
import { preview } from "vite";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const TARGET = process.env.CARGO_TARGET_DIR ?? join(ROOT, "target");
const KEY = "a-key-for-the-tests";

/** Returns the path of Chromium, or undefined if tests are to be skipped for the lack of it. */
export function findChromium() {
  try {
    return execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  } catch {
    assert.notEqual(process.env.CI, "true", "chromium is not installed");
    console.error("SKIPPED: chromium is not installed");
  }
}

export function launch(executablePath) {
  return chromium.launch({ executablePath, args: ["--disable-background-networking", "--no-proxy-server", "--enable-unsafe-swiftshader"] });
}

export async function serveProject() {
  const root = join(TARGET, "web-project");
  const packages = join(ROOT, "target/npm");
  const npm = (...parameters) => execFileSync("npm", [...parameters, "--no-audit", "--no-fund", "--loglevel=error"], { cwd: root });
  cpSync(fileURLToPath(new URL("project", import.meta.url)), root, { recursive: true });
  npm("install", "--no-save", ...readdirSync(packages).map((name) => join(packages, name)));
  execFileSync("npx", ["vite", "build", "--logLevel=error"], { cwd: root, stdio: "inherit" });
  const server = await preview({ root, configFile: false, preview: { host: "127.0.0.1", port: 0 } });
  return { url: server.resolvedUrls.local[0], folder: join(root, "dist"), close: () => server.close() };
}

/** Starts `fogline dev`: the program that `FOGLINE_BIN` names, or else the one that `cargo build` makes. */
export async function startPlatform(...flags) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const address = `127.0.0.1:${probe.address().port}`;
  await new Promise((resolve) => probe.close(resolve));
  const program = process.env.FOGLINE_BIN ?? join(TARGET, "debug/fogline");
  const child = spawn(program, ["dev", `--listen=${address}`, `--api-key=${KEY}`, "--cpu-budget=2", ...flags], { stdio: "ignore" });
  await once(child, "spawn");
  const url = `http://${address}`;
  for (let tries = 0; !(await fetch(`${url}/readyz`).then(({ ok }) => ok, () => false)); tries++) {
    assert.ok(tries < 200, "fogline dev has not started");
    await sleep(100);
  }
  return { url, key: KEY, kill: () => child.kill("SIGKILL") };
}

/** Opens a page. `faults` gathers its errors and Fogline's warnings, and `requests` the paths that it loads. */
export async function open(browser, url, { platform, prepare = () => {}, ...options } = {}) {
  const page = await browser.newPage(options);
  const [faults, requests] = [[], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().startsWith("Fogline") && faults.push(message.text()));
  page.context().on("request", (request) => requests.push(new URL(request.url()).pathname));
  if (platform) await page.exposeFunction("fetchCredentials", apiKey(platform.url, platform.key));
  await prepare(page);
  await page.goto(url);
  await page.waitForFunction(() => globalThis.game);
  return { page, faults, requests };
}

/** Waits until the page's world runs at `placement`. */
export async function untilPlaced(page, placement) {
  const describe = () => page.evaluate(() => JSON.stringify([globalThis.fogline.status(globalThis.game.world), globalThis.fogline.localReason(globalThis.game.world)]));
  const isPlaced = (wanted) => globalThis.fogline.status(globalThis.game.world)?.placement === wanted;
  await page.waitForFunction(isPlaced, placement, { polling: 50 }).catch(async () => assert.fail(`the world is not ${placement}: ${await describe()}`));
}
