// The console's 3D links, and a thin client whose game has ended or whose pass is wrong.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { whole } from "../view/browser.js";
import { call, gateway, key, please, withConsole } from "./page.js";

const { world } = await call("POST", "worlds", {});
const proxies = async () => Number((await (await fetch(`${gateway}/metrics`)).text()).match(/^fogline_render_worker_leases (\d+)/m)[1]);

await withConsole({ width: 700, height: 500 }, "key=reader", async (page, sees) => {
  await sees("#caption", "objects");
  await sees("body[data-role=read-only]", "");
  const game = page.url().split("#")[1];
  assert.equal(await page.locator("a[href*=view]").count(), 0);
  await page.goto(`${gateway}/console/#world=${world}`);
  await sees("#world-caption", "The map is");
  assert.equal(await page.locator("a[href*=view]").count(), 0);

  await page.goto(`${gateway}/console/#key=${key}&${game}`);
  const link = new URL(await page.getByText("See it in 3D").getAttribute("href"), page.url()).href;
  assert.ok(!link.includes(key));
  const [viewer, lost] = [await page.context().newPage(), await page.context().newPage()];
  for (const tab of [viewer, lost]) await tab.setViewportSize({ width: 200, height: 150 });
  await viewer.goto(link);
  await whole(viewer);
  await page.locator("#sessions tr", { hasText: "thin client" }).locator("a").click();
  await sees("#verdict", "This is a thin client");
  await sees("#caption", "no objects of its own");

  await lost.goto(`${gateway}/view/#key=${key}&pass=no.group`);
  please("end the game");
  await viewer.getByText("The game has ended").waitFor({ timeout: 60_000 });
  await lost.getByText("There is no game at this link").waitFor();
  await lost.getByRole("button", { name: "Try again" }).waitFor();
  for (let tries = 0; await proxies(); tries++) {
    assert.ok(tries < 100, "a proxy is still held");
    await sleep(100);
  }
});
