// Opens a thin client, and prints what its page says twice a second until it is told to stop.

import { withPage } from "./browser.js";

await withPage({ width: 320, height: 240 }, async (page) => {
  await page.goto(process.argv[3]);
  for (let turn = 0; turn < 600; turn++) {
    console.log(await page.locator("body").getAttribute("data-state"), ...(await page.locator("#trouble, #figures").allTextContents()));
    await page.waitForTimeout(500);
  }
});
