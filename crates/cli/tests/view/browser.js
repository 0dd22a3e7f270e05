// What the browser's halves of the thin client's tests share. Their first argument is Chromium.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const flags = ["--disable-background-networking", "--no-proxy-server", "--enable-unsafe-swiftshader"];

/** Runs `job` with a page that has a touch screen, and fails on any error in it. */
export async function withPage(viewport, job) {
  const browser = await chromium.launch({ executablePath: process.argv[2], args: flags });
  const [page, faults] = [await (await browser.newContext({ viewport, hasTouch: true })).newPage(), []];
  page.setDefaultTimeout(45_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /WebGL:|GL_INVALID|Security Policy/.test(line.text()) && faults.push(line.text()));
  try {
    await job(page, browser);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.log(faults, await page.locator("p").allTextContents());
    throw error;
  } finally {
    await browser.close();
  }
}

export const whole = (page) => page.locator("body[data-state=whole]").waitFor({ state: "attached" });

/** Puts fingers down at each `[x, y]` of `from`, moves them to `to`, and lifts them after `meanwhile`. */
export async function drag(page, from, to, meanwhile = async () => {}) {
  const session = await page.context().newCDPSession(page);
  const touch = (type, points) => session.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y], id) => ({ x, y, id })) });
  await touch("touchStart", from);
  for (const share of [0.25, 0.5, 0.75, 1]) await touch("touchMove", from.map((start, finger) => start.map((at, axis) => at + share * (to[finger][axis] - at))));
  await meanwhile();
  await touch("touchEnd", []);
}
