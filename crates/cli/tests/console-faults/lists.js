// The list's order, the address, and what is left on screen of a world that is deleted or a key that is replaced.

import assert from "node:assert/strict";

import { call, gateway, key, rest, withConsole } from "./page.js";

const [othersKey] = rest;
const rates = new Map();
for (let index = 0; index < 30; index++) rates.set((await call("POST", "sessions")).session, 50 - index);
const report = () => Promise.all([...rates].map(([session, fps]) => call("POST", `sessions/${session}/reports`, { fps })));
await report();
const timer = setInterval(report, 1000);
const slowestFirst = () => [...rates].sort(([, a], [, b]) => a - b).map(([session]) => session.slice(0, 8));
const { world } = await call("POST", "worlds", { name: "meadow" });

await withConsole({ width: 400, height: 700 }, `key=${key}`, async (page, sees) => {
  const order = () => page.locator("#sessions a").allTextContents();
  const untilSorted = () => page.waitForFunction((ids) => [...document.querySelectorAll("#sessions a")].map((link) => link.textContent).join() === ids, slowestFirst().join());
  await untilSorted();
  assert.ok(page.url().includes(`session=${slowestFirst()[0]}`), page.url());

  const holds = { pointer: () => page.locator("#sessions a").nth(3).hover(), keyboard: () => page.locator("#search").press("Tab") };
  for (const hold of Object.values(holds)) {
    await hold();
    await sees("#count", "order held");
    const [before, focused] = [await order(), await page.evaluate(() => document.activeElement.href)];
    for (const [session, fps] of rates) rates.set(session, 71 - fps);
    await sees("#sessions tr:first-child", "50 / 60");
    assert.deepEqual([await order(), await page.evaluate(() => document.activeElement.href)], [before, focused]);
    await page.mouse.move(0, 0);
    await page.evaluate(() => document.activeElement.blur());
    await untilSorted();
  }

  await page.locator("#sessions a").nth(1).click();
  await sees("#session-id", slowestFirst()[1]);
  const { y } = await page.locator("#session-id").boundingBox();
  assert.ok(y >= 0 && y < 700, `the chosen session is at ${y}`);
  const chosen = page.url().split("session=")[1];

  await page.locator("#worlds a").click();
  await sees("#world-name", "meadow");
  await call("DELETE", `worlds/${world}`);
  await sees("#world-caption", "no such world");
  await page.waitForFunction(() => !document.body.textContent.includes("meadow"));
  assert.equal(await page.locator("#map *, #parts *").count(), 0);

  await page.goto(`${gateway}/console/#session=${chosen}`);
  await sees("#figures", "FPS");
  await page.goto(`${gateway}/console/#key=${othersKey}&session=${chosen}`);
  await sees("#verdict", "no such session");
  assert.equal(await page.locator("#figures *, #timeline *, #sessions *, #decisions *").count(), 0);
  await page.getByRole("button", { name: "Forget key" }).click();
  assert.ok(!page.url().includes(chosen) && !(await page.locator("body").textContent()).includes(chosen));
}).finally(() => clearInterval(timer));
