// With each service down, the console says what it cannot read and how old the rest is, and claims nothing.

import assert from "node:assert/strict";

import { key, please, withConsole } from "./page.js";

const OUTAGES = [
  ["redis", ["report", "history", "decisions"], "Redis"],
  ["ingest", ["sessions", "report", "history"], "the ingest service"],
  ["nats", ["sites", "sessions", "report", "history", "decisions"], "NATS"],
  ["gateway", ["sites", "sessions", "report", "history", "decisions"], "the gateway cannot be reached"],
];

await withConsole({ width: 1300, height: 900 }, `key=${key}`, async (page, sees) => {
  for (const [service, parts, cause] of OUTAGES) {
    await sees("#verdict", "It is keeping its frame rate");
    await page.waitForFunction(() => !document.querySelector(".stale") && document.querySelector("#decisions li"));
    please(`kill ${service}`);
    for (const part of parts) await sees(`.stale #${part}-note`, new RegExp(`cannot be read: .*${cause}.*What is shown is \\d+ s old`));
    assert.doesNotMatch(await page.locator("#verdict").textContent(), /No report/);

    // A page that opens now has read nothing, and must not say that nothing has happened.
    if (service !== "gateway") {
      await page.reload();
      for (const part of parts) await sees(`#${part}-note`, new RegExp(`${cause}[^.]*\\.$`));
      const claims = [/No session has reported/, /No report of it/, /has no physics/, parts.includes("decisions") && /has not asked/, parts.includes("sites") && /No site/];
      const text = await page.locator("main").innerText();
      assert.deepEqual(claims.filter((claim) => claim && claim.test(text)), [], service);
    }
    please(`restart ${service}`);
  }
});
