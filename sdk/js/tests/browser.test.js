// Games that were not written for Fogline, and what may befall a page, in Chromium.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { findChromium, launch, open, serveProject, startPlatform, untilPlaced } from "./browser.js";

const executablePath = findChromium();
const pin = (page, where) => page.evaluate((to) => globalThis.fogline.pin(to), where);
const kill = async (page) => page.evaluate(async () => (await globalThis.fogline.session()).killSpareCores());
const connection = (page) => page.evaluate(async () => (await globalThis.fogline.session()).connection());

/** Checks that the pile's paddle turns on from where it was, and that no box has left the pit. */
async function assertCarriesOn(page) {
  const angle = () => page.evaluate(() => 2 * Math.atan2(globalThis.game.paddle.rotation().y, globalThis.game.paddle.rotation().w));
  const from = await angle();
  const frames = await page.evaluate(() => globalThis.game.frames);
  await page.waitForFunction((end) => globalThis.game.frames > end, frames + 60);
  assert.ok(Math.abs(Math.sin(((await angle()) - from) / 2)) > 0.1);
  assert.ok(await page.evaluate(() => globalThis.game.boxes.every((box) => box.isDynamic() && box.translation().y > 0.1 && Math.abs(box.translation().x) < 9)));
}

describe("in Chromium", { skip: !executablePath }, () => {
  let browser, project;
  before(async () => ([browser, project] = [await launch(executablePath), await serveProject()]));
  after(() => Promise.all([browser?.close(), project?.close()]));

  async function play(context, path, { flags = [], ...options } = {}) {
    const platform = await startPlatform(...flags);
    context.after(platform.kill);
    const opened = await open(browser, `${project.url}${path}`, { platform, ...options });
    context.after(() => opened.page.close());
    return { ...opened, platform };
  }

  for (const [library, path] of [["three.js's RapierPhysics", "three.html"], ["@react-three/rapier", "fiber.html"], ["ecctrl", "ecctrl.html"]]) {
    test(`${library} runs unchanged in a Web Worker and on a worker, and after each has died`, async (context) => {
      const { page, faults, requests, platform } = await play(context, `${path}?platform`);
      const trial = async (placement) => {
        const outcome = await page.evaluate(() => globalThis.game.trial());
        assert.deepEqual(Object.entries(outcome).filter(([, holds]) => holds !== true), [], placement);
        assert.equal(await page.evaluate(() => globalThis.fogline.placement(globalThis.game.body())), placement);
      };
      await pin(page, "local");
      await trial("local");
      assert.ok(requests.some((name) => /session.*\.wasm/.test(name)) && !requests.some((name) => /engine.*\.wasm|worker/.test(name)), String(requests));
      for (const [where, placement, end] of [["thread", "thread", () => kill(page)], ["remote", "cloud", platform.kill]]) {
        await pin(page, where);
        await untilPlaced(page, placement);
        await trial("offloaded");
        await end();
        await untilPlaced(page, "local");
        await pin(page, "local");
        await trial("local");
      }
      assert.deepEqual(faults, []);
    });
  }

  const transports = {
    "WebTransport is used where it can be": ["quic", () => {}],
    "a browser with no WebTransport falls back to a WebSocket": ["webSocket", () => delete globalThis.WebTransport],
    "Safari's form of the datagram API is used where that is all there is": [
      "quic",
      () => {
        const { prototype } = globalThis.WebTransportDatagramDuplexStream;
        prototype.createWritable = Object.getOwnPropertyDescriptor(prototype, "writable").get;
        delete prototype.writable;
      },
    ],
  };
  for (const [name, [transport, alter]] of Object.entries(transports)) {
    test(name, async (context) => {
      const { page, faults } = await play(context, "pile.html?platform&boxes=200", { prepare: (fresh) => fresh.addInitScript(alter) });
      await pin(page, "remote");
      await untilPlaced(page, "cloud");
      await assertCarriesOn(page);
      assert.deepEqual([(await connection(page)).transport, faults], [transport, []]);
    });
  }

  for (const [transport, alter] of Object.values(transports).slice(0, 2)) {
    test(`a page of another origin is refused over ${transport}, and plays on`, async (context) => {
      const options = { flags: ["--allow-origin=https://game.example"], prepare: (fresh) => fresh.addInitScript(alter) };
      const { page, faults } = await play(context, "pile.html?platform&boxes=200", options);
      await pin(page, "remote");
      if (faults.length === 0) await page.waitForEvent("console", (message) => message.text().startsWith("Fogline"));
      assert.ok(faults[0].includes(`does not allow the origin "${new URL(project.url).origin}"`), faults[0]);
      await assertCarriesOn(page);
    });
  }

  test("a page on localhost can call the API of `fogline dev`, unless only others are allowed", async (context) => {
    for (const [flags, answer] of [[[], 201], [["--allow-origin=https://game.example"], "TypeError"]]) {
      const { page, platform } = await play(context, "pile.html?boxes=1", { flags });
      const post = ([url, key]) => fetch(`${url}/v1/sessions`, { method: "POST", headers: { Authorization: `Bearer ${key}` } }).then(({ status }) => status, ({ name }) => name);
      assert.equal(await page.evaluate(post, [platform.url, platform.key]), answer);
    }
  });

  test("a game that stops stepping lets its worker go, and resumes from the screen", async (context) => {
    const { page, faults, platform } = await play(context, "pile.html?platform&boxes=200");
    await pin(page, "remote");
    await untilPlaced(page, "cloud");
    const leases = async () => Number((await (await fetch(`${platform.url}/metrics`)).text()).match(/^fogline_physics_worker_leases (\d+)/m)[1]);
    assert.equal(await leases(), 1);
    await page.evaluate(() => (globalThis.game.isPaused = true));
    for (let seconds = 0; await leases(); seconds++) {
      assert.ok(seconds < 60, "the lease is still held");
      await sleep(1000);
    }
    await page.evaluate(() => (globalThis.game.isPaused = false));
    await assertCarriesOn(page);
    await untilPlaced(page, "cloud");
    assert.deepEqual(faults, []);
  });

  test("a paused game keeps its worker, and a frozen page or a lost network resumes from the screen", async (context) => {
    const { page, faults } = await play(context, "pile.html?platform&boxes=200");
    const offload = async () => (await pin(page, "remote"), await untilPlaced(page, "cloud"));
    await offload();
    await page.evaluate(() => {
      globalThis.moves = 0;
      globalThis.fogline.onEvent(({ kind }) => (globalThis.moves += kind === "moved"));
      globalThis.game.isPaused = true;
    });
    await sleep(3000);
    await page.evaluate(() => (globalThis.game.isPaused = false));
    await assertCarriesOn(page);
    assert.equal(await page.evaluate(() => globalThis.moves), 0);

    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Debugger.enable");
    await devtools.send("Debugger.pause");
    await sleep(11_000);
    await devtools.send("Debugger.resume");
    await assertCarriesOn(page);

    await page.waitForFunction(() => globalThis.moves > 0);
    await offload();
    await page.evaluate(async () => (await globalThis.fogline.session()).emulate({ loss: 1 }));
    await untilPlaced(page, "local");
    await assertCarriesOn(page);
    assert.deepEqual(faults, []);
  });

  test("the game runs in plain Rapier if the module does not load", async (context) => {
    const { page, faults } = await play(context, "pile.html?boxes=200", { prepare: (fresh) => fresh.route("**/*.wasm", (route) => route.fulfill({ status: 404 })) });
    await assertCarriesOn(page);
    assert.match(String(faults), /^Fogline has stopped.*404/);
  });

  test("the game runs on in plain Rapier if the module traps while its bodies are away", async (context) => {
    const trapOnDemand = () => {
      const instantiate = WebAssembly.instantiate;
      WebAssembly.instantiate = (module, imports) => {
        const now = imports.page?.now_ms;
        if (now) imports.page.now_ms = () => (globalThis.mustTrap ? new WebAssembly.Instance(new WebAssembly.Module(globalThis.mustTrap)) : now());
        return instantiate(module, imports);
      };
    };
    const { page, faults } = await play(context, "pile.html?boxes=200", { prepare: (fresh) => fresh.addInitScript(trapOnDemand) });
    await pin(page, "thread");
    await untilPlaced(page, "thread");
    // A module whose start function is `unreachable`.
    await page.evaluate(() => (globalThis.mustTrap = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 8, 1, 0, 10, 5, 1, 3, 0, 0, 11)));
    await assertCarriesOn(page);
    assert.match(String(faults), /^Fogline has stopped.*unreachable/);
    assert.equal(faults.length, 1);
  });
});
