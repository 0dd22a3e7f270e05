// A session that was never offloaded, shed load for an hour, and ended an hour ago.

import assert from "node:assert/strict";

import { key, rest, withConsole } from "./page.js";

await withConsole({ width: 1300, height: 900 }, `key=${key}&session=${rest[0]}`, async (page, sees) => {
  await sees("#verdict", /60 minutes ago.*was under its frame rate.*had cut rubble to 400 objects/);
  await sees("#placements", "rubble ran in the game: no site has room.");
  await sees("#caption", "not connected");
  await sees("#timeline text", "cutting load");
  const width = async (selector) => (await page.locator(selector).boundingBox()).width;
  await page.waitForFunction(() => document.querySelector("#timeline .fps").getAttribute("d").split("L").length > 400);
  for (const band of ["g.local rect", ".cuts"]) assert.ok((await width(`#timeline ${band}`)) > 0.8 * (await width("#timeline")), band);
});
