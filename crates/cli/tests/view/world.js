// The browser's half of a test in fogline/rendering. It comes from the console, and walks for as long as the file `walk` is there.

import { existsSync } from "node:fs";

import { drag, whole, withPage } from "./browser.js";

const [gateway, key, world, folder] = process.argv.slice(3);

await withPage({ width: 360, height: 480 }, async (page) => {
  const until = async (check) => {
    while (!check()) await page.waitForTimeout(50);
  };
  await page.goto(`${gateway}/console/#key=${key}&world=${world}`);
  await page.getByText("Walk in it").click();
  await whole(page);
  await page.screenshot({ path: `${folder}/world.png` });
  await page.locator("#jump").tap();
  await page.locator("#shoot").tap();
  const { x, y, width } = await page.locator("#stick").boundingBox();
  await until(() => existsSync(`${folder}/walk`));
  await drag(page, [[x + width / 2, y + width / 2]], [[x + width / 2, y - 20]], () => until(() => !existsSync(`${folder}/walk`)));
  await whole(page);

  for (const [wish, words] of [[`world=${"0".repeat(40)}`, "this game has no such world"], ["pass=<b>", "that is not a pass"], ["pass=a.b&paint=<b>red", "paint=<b>red is wrong"], ["", "needs a pass= or a world="]]) {
    await page.evaluate((hash) => void (globalThis.location.hash = hash), wish);
    await page.locator("#trouble", { hasText: words }).waitFor();
  }
});
