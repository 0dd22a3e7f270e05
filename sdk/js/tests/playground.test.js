// Plays the playground from Vite's development server, as `make playground` serves it.
// With FOGLINE_SCREENSHOTS set to a folder, it leaves its pictures there.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { createServer } from "vite";

import { findChromium, launch, startPlatform } from "./browser.js";

const executablePath = findChromium();
const { FOGLINE_SCREENSHOTS } = process.env;
/** Drawing is done in software here, so the pictures are small unless they are wanted. */
const SCALE = FOGLINE_SCREENSHOTS ? 1 : 0.25;

async function play(context, options) {
  const server = await createServer({ root: fileURLToPath(new URL("../playground", import.meta.url)), logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  const browser = await launch(executablePath);
  context.after(() => Promise.all([browser.close(), server.close()]));
  const page = await browser.newPage({ deviceScaleFactor: SCALE, ...options });
  const faults = [];
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => (message.type() === "error" || message.text().startsWith("Fogline")) && faults.push(message.text()));
  await page.goto((await server.listen()).resolvedUrls.local[0]);
  const sees = (selector, hasText) => page.locator(selector, { hasText }).waitFor({ state: "attached" });
  await sees("#legend", /\d\d+ in the game/);
  const untilScore = (least) => page.waitForFunction((wanted) => Number(globalThis.document.getElementById("score").textContent) >= wanted, least);
  const picture = (name) => FOGLINE_SCREENSHOTS && page.screenshot({ path: `${FOGLINE_SCREENSHOTS}/${name}.png` });
  return { page, faults, sees, untilScore, picture };
}

test("a phone with no server plays by touch, in a Web Worker", { skip: !executablePath }, async (context) => {
  const { page, faults, sees, untilScore, picture } = await play(context, { viewport: { width: 390, height: 760 }, isMobile: true, hasTouch: true });
  await page.locator("summary").tap();
  await page.selectOption("#pin", "thread");
  await sees("#place", "in a Web Worker");
  await picture("phone-panel");
  await page.locator("summary").tap();
  await page.touchscreen.tap(195, 290);
  await untilScore(3);
  await picture("phone");
  assert.deepEqual(faults, []);
});

test("a desktop throws and drives on a server, and carries on when that is cut off", { skip: !executablePath }, async (context) => {
  const platform = await startPlatform();
  context.after(platform.kill);
  Object.assign(process.env, { FOGLINE_API_KEY: platform.key, FOGLINE_GATEWAY: platform.url });
  const { page, faults, sees, untilScore, picture } = await play(context, { viewport: { width: 1200, height: 680 } });
  await page.selectOption("#pin", "remote");
  await sees("#place", "on a server");
  await picture("desktop-start");
  for (const x of [420, 850, 600]) await page.mouse.click(x, 230);
  await page.keyboard.press("KeyE");
  await page.keyboard.down("KeyW");
  await untilScore(60);
  await picture("desktop");
  await page.click("#cut");
  await sees("#place", "in the game");
  await sees("#place", "on a server");
  assert.deepEqual(faults, []);
});
