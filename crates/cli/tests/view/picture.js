// The browser's half of a test in fogline/rendering: on each transport, clean and at 5% loss, fingers bring the camera to where the expected picture was drawn from.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { readFileSync, writeFileSync } from "node:fs";

import { drag, whole, withPage } from "./browser.js";

const [gateway, key, pass, camera, folder, draws] = process.argv.slice(3);
const [width, height, LOSS] = [640, 360, 0.05];
/** A pixel differs if it is off by more than this from the expected one and all eight round it, or the other way about. */
const [LEVELS, TOLERATED_SHARE] = [12, 0.0005];
/** A page that has stalled is sent less detail, and its picture counts as whole in that. The proxy takes up to 13 s to restore it. */
const SHARPENING_MS = 25_000;
const expected = readFileSync(`${folder}/expected.rgba`);

function differing(picture) {
  const isNear = (one, other, at) => [-1, 0, 1].some((row) => [-1, 0, 1].some((column) => [0, 1, 2].every((part) => Math.abs(one[at + part] - other[at + 4 * (row * width + column) + part]) <= LEVELS)));
  let count = 0;
  for (let at = 0; at < expected.length; at += 4) {
    if (picture.readUInt32LE(at) !== expected.readUInt32LE(at)) count += !isNear(picture, expected, at) || !isNear(expected, picture, at);
  }
  return count / (width * height);
}

/** Passes UDP on to a port on loopback, and loses some each way. */
async function lossyRelay(port) {
  const [socket, count] = [createSocket("udp4").unref(), { lost: 0 }];
  let client;
  socket.on("message", (packet, from) => {
    if (from.port !== port) client = from.port;
    if (Math.random() < LOSS) count.lost += 1;
    else socket.send(packet, from.port === port ? client : port, "127.0.0.1");
  });
  await new Promise((resolve) => socket.bind(0, "127.0.0.1", resolve));
  return Object.assign(count, { port: socket.address().port });
}

/** Runs in the page. TCP loses nothing, but a gateway or the bus can. */
function loseOnWebSockets(loss) {
  const isLost = (bytes) => globalThis.location.hash.includes("lossy") && new Uint8Array(bytes)[0] === 1 && Math.random() < loss && (globalThis.lost += 1);
  globalThis.lost = 0;
  globalThis.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      this.addEventListener("message", (event) => isLost(event.data) && event.stopImmediatePropagation());
    }
    send(bytes) {
      if (!isLost(bytes)) super.send(bytes);
    }
  };
}

await withPage({ width, height }, async (page, browser) => {
  const blank = await browser.newPage();
  await page.addInitScript(loseOnWebSockets, LOSS);
  const pixels = async (png) => {
    const read = async ([base64, width, height]) => {
      const pen = new globalThis.OffscreenCanvas(width, height).getContext("2d");
      pen.drawImage(await globalThis.createImageBitmap(new Blob([Uint8Array.fromBase64(base64)])), 0, 0);
      return new Uint8Array(pen.getImageData(0, 0, width, height).data).toBase64();
    };
    return Buffer.from(await blank.evaluate(read, [png.toString("base64"), width, height]), "base64");
  };
  for (const [transport, name, isLossy] of [["quic", "WebTransport", false], ["quic", "WebTransport", true], ["websocket", "WebSocket", false], ["websocket", "WebSocket", true]]) {
    const { token, url, certificate_hashes } = await (await fetch(`${gateway}/v1/sessions`, { method: "POST", headers: { Authorization: `Bearer ${key}` } })).json();
    const [address, relay] = [new URL(url), await lossyRelay(Number(new URL(url).port))];
    if (isLossy) address.port = relay.port;
    const [x, y, z, yaw, pitch, distance] = JSON.parse(camera);
    const wishes = [["pass", pass], ["link", isLossy ? "lossy" : "clean"], ["token", token], ["url", address], ["transport", transport], ["camera", [x, y, z, yaw + 1, pitch, 2 * distance].map((number) => number.toFixed(5))]];
    await page.goto("about:blank");
    await page.goto(`${gateway}/view/#${new URLSearchParams([...wishes, ...certificate_hashes.map((hash) => ["hash", hash])])}`);
    await whole(page);
    assert.ok(!page.url().includes(token));
    await page.evaluate(() => document.querySelectorAll("body > :not(canvas)").forEach((element) => (element.style.visibility = "hidden")));
    assert.ok(differing(await pixels(await page.screenshot())) > 0.2);

    await drag(page, [[200, 100]], [[200 + height / 3, 100]]);
    await drag(page, [[270, 100], [369, 100]], [[220, 100], [419, 100]]);
    await page.locator("#figures", { hasText: new RegExp(` ${draws} drawn in \\d+ calls · .* ${name}$`) }).waitFor({ state: "attached" });
    let share = 1;
    for (const end = performance.now() + SHARPENING_MS; share >= TOLERATED_SHARE && performance.now() < end; ) {
      await whole(page);
      const png = await page.screenshot();
      writeFileSync(`${folder}/${transport}${isLossy ? "-lossy" : ""}.png`, png);
      share = differing(await pixels(png));
    }
    const lost = transport === "quic" ? relay.lost : await page.evaluate(() => globalThis.lost);
    console.log(`${name}, ${lost} packets lost: ${(100 * share).toFixed(3)}% of pixels differ`);
    assert.ok(share < TOLERATED_SHARE);
    assert.equal(lost > 0, isLossy);
  }
});
