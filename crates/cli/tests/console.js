// The browser's half of a test in fogline/console.rs, which plays a game and offloads its group when this says so.

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const [executablePath, gateway, key, othersKey, group] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking", "--no-proxy-server"] });
try {
  const [page, faults] = [await browser.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(gateway) || faults.push(request.url()));
  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const enter = async (secret) => {
    await page.getByLabel("admin or read-only key").fill(secret);
    await page.keyboard.press("Enter");
  };

  await page.goto(gateway);
  await enter("wrong");
  await sees("#denied", "no game has this API key");
  await enter(othersKey);
  await sees("#nobody", "No session");
  await page.getByRole("button", { name: "Forget key" }).click();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  // This game's name is not one that a gateway would take, so it is put into the gateway's answer.
  await page.route("**/v1/game?*", async (route) => route.fulfill({ json: { ...(await (await route.fetch()).json()), game: group } }));
  await page.goto(`${gateway}/console/#key=${key}`);
  await sees("#caption", "in the game2 objects");
  assert.ok(!page.url().includes(key));
  const picture = () => page.locator("#objects").evaluate((canvas) => canvas.toDataURL());
  const first = await picture();
  await page.waitForFunction((old) => document.getElementById("objects").toDataURL() !== old, first);

  console.log("move it");
  await sees("#caption", "cloud hub");
  await sees("#sessions .cloud", "cloud");
  await sees("#decisions li", `Send ${group} to hub`);
  await sees("#decisions li", "hub has room");
  await sees("#decisions li", `${group} moved cloud hub`);
  await Promise.all(["local", "cloud"].map((placement) => page.locator(`#timeline g.${placement} rect`).first().waitFor()));
  await sees("#sites td:last-child", "1");
  await sees("#game", group);
  assert.equal(await page.locator("#group").inputValue(), group);
  assert.deepEqual([await page.locator("b, img[src=x]").count(), await page.title(), faults], [0, "Fogline console", []]);
  page.once("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "End session" }).click();
  await sees("#ended", "It has been ended");
  await page.unrouteAll({ behavior: "ignoreErrors" });

  // The gateway has its own WebTransport handshake, which a browser's must agree with.
  await page.goto(`${gateway}/healthz`);
  const echoed = await page.evaluate(async (secret) => {
    const made = await (await fetch("/v1/sessions", { method: "POST", headers: { Authorization: `Bearer ${secret}` } })).json();
    const pin = (hash) => ({ algorithm: "sha-256", value: Uint8Array.from(hash.match(/../g), (pair) => parseInt(pair, 16)) });
    const session = new globalThis.WebTransport(made.url, { serverCertificateHashes: made.certificate_hashes.map(pin) });
    const stream = await session.createBidirectionalStream();
    const field = (tag, bytes) => [tag, (bytes.length % 128) + 128, bytes.length >> 7, ...bytes];
    const hello = field(0x0a, [0x08, 1, 0x10, 1, ...field(0x22, new TextEncoder().encode(made.token))]);
    await stream.writable.getWriter().write(Uint8Array.of(0, 0, hello.length >> 8, hello.length % 256, ...hello));
    await stream.readable.getReader().read();
    await (session.datagrams.writable ?? session.datagrams.createWritable()).getWriter().write(Uint8Array.of(0, 0, 0, 0, 7));
    return [...(await session.datagrams.readable.getReader().read()).value];
  }, key);
  assert.deepEqual(echoed, [0, 0, 0, 0, 7]);
} finally {
  await browser.close();
}
