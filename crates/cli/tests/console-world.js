// The browser's half of a test in fogline/console.rs, whose world has a player in each of two zones.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const [executablePath, gateway, key, name] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking", "--no-proxy-server"] });
try {
  const [page, faults] = [await browser.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(`${gateway}/console/#key=${key}`);
  await page.locator("#worlds a", { hasText: name }).click();
  await page.locator("#world-name", { hasText: name }).waitFor();
  await page.locator("#map circle.part1").waitFor();
  for (const part of ["part0", "part1"]) {
    const [zone, dot] = await Promise.all([`g.${part} rect`, `circle.${part}`].map((shape) => page.locator(`#map ${shape}`).boundingBox()));
    const map = await page.locator("#map").boundingBox();
    assert.ok(Math.abs(zone.width / map.width - 0.5) < 0.05 && dot.x > zone.x && dot.x < zone.x + zone.width, part);
  }
  assert.deepEqual(await page.locator("#parts td:nth-child(3)").allTextContents(), ["1", "1"]);
  assert.deepEqual((await page.locator("#players td:nth-child(3)").allTextContents()).sort(), ["-10.0", "10.0"]);
  assert.deepEqual([await page.locator("b, img[src=x]").count(), await page.locator(".note:not(:empty)").count(), faults], [0, 0, []]);
  await page.locator("#players a").first().click();
  await page.locator("#session-id").waitFor();
} finally {
  await browser.close();
}
