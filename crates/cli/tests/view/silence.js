// A page whose connection falls silent, for a moment and then for good. It views a group that is there and one that has gone.

import assert from "node:assert/strict";

import { whole, withPage } from "./browser.js";

const [gateway, key, pass, gone] = process.argv.slice(3);

/** Runs in the page. A socket that is cut off passes nothing, and says nothing of it. */
function watchSockets() {
  globalThis.sockets = [];
  globalThis.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      globalThis.sockets.push(this);
      this.addEventListener("message", (event) => this.isCutOff && event.stopImmediatePropagation());
    }
    send(bytes) {
      if (!this.isCutOff) super.send(bytes);
    }
  };
}

await withPage({ width: 320, height: 240 }, async (page) => {
  const { token } = await (await fetch(`${gateway}/v1/sessions`, { method: "POST", headers: { Authorization: `Bearer ${key}` } })).json();
  const cutOff = (isCutOff) => page.evaluate((is) => (globalThis.sockets[0].isCutOff = is), isCutOff);
  const sockets = () => page.evaluate(() => globalThis.sockets.length);
  await page.addInitScript(watchSockets);
  await page.goto(`${gateway}/view/#${new URLSearchParams([["token", token], ["transport", "websocket"], ["pass", pass]])}`);
  await whole(page);
  assert.ok(!page.url().includes(token));
  await page.reload();
  await whole(page);

  await cutOff(true);
  await page.getByText("fallen silent").waitFor();
  await cutOff(false);
  await whole(page);

  await cutOff(true);
  await page.getByText("fallen silent").waitFor();
  await whole(page);
  assert.equal(await sockets(), 2);

  await page.goto("about:blank");
  await page.goto(`${gateway}/view/#${new URLSearchParams([["key", key], ["pass", gone], ["pass", pass]])}`);
  await page.getByText(" 1 drawn").waitFor();
});
