// Reads what to show from the address, and draws it. docs/rendering.md lists what the address may hold.

import { borrowKey, key } from "../console/api.js";
import { find } from "../console/dom.js";
import { Camera } from "./camera.js";
import { Client } from "./client.js";
import { Controls } from "./controls.js";
import { Painter } from "./painter.js";

const TURN_MS = 30;
const MAX_PIXEL_RATIO = 2;
const [canvas, trouble, figures] = [find("picture", HTMLCanvasElement), find("trouble", HTMLElement), find("figures", HTMLElement)];

const again = find("again", HTMLButtonElement);

/** What the address has given in place of a key. @type {import("./connection.js").Credentials | null} */
let granted = history.state;

/** What is secret is taken out of the address at once. A token is kept with this entry of the history, so it outlives a reload and no other frame sees it. */
function readAddress() {
  const wishes = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const [given, token, url] = ["key", "token", "url"].map((name) => wishes.get(name) ?? undefined);
  if (given) key.set(given);
  if (given) granted = null;
  if (token) granted = { token, url, certificate_hashes: wishes.getAll("hash") };
  for (const name of ["key", "token", "url", "hash", "tab"]) wishes.delete(name);
  history.replaceState(granted, "", `#${wishes}`);
  return wishes;
}

/** @type {string | undefined} */
let session;

/** @returns {Promise<import("./connection.js").Credentials>} */
async function credentials() {
  if (granted) return granted;
  const response = await fetch(`../v1/sessions${session ? `/${session}/token` : ""}`, { method: "POST", headers: { Authorization: `Bearer ${key.get()}` } });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  session = answer.session;
  return answer;
}

/** @param {URLSearchParams} wishes @param {string} name @param {RegExp} form @param {string} example */
function all(wishes, name, form, example) {
  const wrong = wishes.getAll(name).find((value) => !form.test(value));
  if (wrong !== undefined) throw new Error(`${name}=${wrong} is wrong: give it as ${name}=${example}`);
  return wishes.getAll(name);
}

/** @param {Client} client */
function describe({ standing, trouble: why, site }) {
  const elsewhere = standing?.sites.find((other) => other !== site);
  if (why || standing?.isLive) return why;
  return elsewhere ? `The game has moved to the server at ${elsewhere}, and this page sees only what is at ${site}` : "Waiting for the game";
}

/** @param {URLSearchParams} wishes */
function start(wishes) {
  const [passes, world] = [wishes.getAll("pass"), wishes.get("world") ?? undefined];
  if (passes.length === 0 && !world) throw new Error("the address needs a pass= or a world= after its #");
  if (!granted && !key.get()) throw new Error("this link has no token= or key= after its #. If it came from the console, open it from there again");
  const paints = all(wishes, "paint", /^\d{1,15}:[0-9a-f]{6}([0-9a-f]{2})?$/i, "7:ff8800").map((paint) => {
    const [tag = "", colour = ""] = paint.split(":");
    return { tag: BigInt(tag), rgba: parseInt(colour.padEnd(8, "f"), 16) };
  });
  const [budgetKbps] = all(wishes, "kbps", /^([5-9]\d|[1-9]\d{2,6})$/, "500, with at least 50").map(Number);
  const [transport = "auto"] = all(wishes, "transport", /^(auto|quic|websocket)$/, "auto, quic or websocket");
  const [camera, client] = [new Camera(), new Client(credentials, transport, { passes, world, paints, budgetKbps })];
  if (world) camera.aim([0, 0.7, 0, 0, 0.35, 7]);
  for (const numbers of all(wishes, "camera", /^(-?\d{1,6}(\.\d+)?,){5}\d{1,6}(\.\d+)?$/, "x,y,z,yaw,pitch,distance")) camera.aim(numbers.split(",").map(Number));
  const controls = new Controls(canvas, camera);
  const hasBacks = all(wishes, "sides", /^(front|both)$/, "front or both").includes("both");
  /** What was last painted. A still picture is left alone, which spares a battery. */
  let [painter, painted] = [new Painter(canvas, hasBacks), ""];
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => ([painter, painted] = [new Painter(canvas, hasBacks), ""]));
  document.body.classList.toggle("playing", Boolean(world));

  setInterval(() => {
    const [x, y = 0, z = 0, radius = 0] = client.shown?.standing?.focus ?? [];
    if (!camera.isAimed && x !== undefined) camera.aim([x, y, z, camera.yaw, camera.pitch, 2 * Math.max(radius, 8)]);
    const seen = camera.isAimed && !document.hidden ? camera.describe(canvas) : undefined;
    client.turn({ camera: seen, walk: camera.overGround(controls.way), jumps: controls.jumps, shots: controls.shots }, performance.now());
    const why = describe(client);
    if (trouble.textContent !== why) trouble.textContent = why;
    again.hidden = !client.hasEnded;
    document.body.dataset.state = why ? "waiting" : client.shown?.standing?.isWhole ? "whole" : "loading";
  }, TURN_MS);

  let [drawnAt, origin, counted] = [0, [0, 0, 0], { at: 0, frames: 0, bytes: 0 }];
  const frame = () => {
    const [now, ratio, { shown }] = [performance.now(), Math.min(devicePixelRatio, MAX_PIXEL_RATIO), client];
    const [width = 1, height = 1] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.max(Math.round(side * ratio), 1));
    if (width !== canvas.width || height !== canvas.height) Object.assign(canvas, { width, height });
    if (!world) camera.pan(controls.way, Math.min(now - drawnAt, 100) / 1000);
    const [time, batches] = [shown?.time(now) ?? 0, [...(shown?.stage.batches.values() ?? [])].filter((batch) => batch.slots.length > 0)];
    [drawnAt, origin] = [now, shown?.stage.avatar(time) ?? origin];
    const sight = camera.sight(canvas, origin);
    const subject = JSON.stringify([sight, width, height, shown?.opened, shown?.stage.changes, Math.min(time, shown?.stage.stillFromMs ?? 0)]);
    if (subject !== painted) painter.paint(batches, sight, time);
    painted = subject;
    counted.frames += 1;
    if (now >= counted.at + 1000) {
      const [draws, kbps] = [batches.reduce((sum, batch) => sum + batch.slots.length, 0), (8 * (client.bytes - counted.bytes)) / (now - counted.at)];
      const detail = (shown?.standing?.coarseness ?? 1) > 1 ? ", in less detail" : "";
      client.fps = (1000 * counted.frames) / (now - counted.at);
      figures.textContent = client.connection ? `${client.fps.toFixed(0)} FPS · ${draws} drawn in ${batches.length} calls${detail} · ${kbps.toFixed(0)} kbit/s over ${client.connection.name}` : "";
      counted = { at: now, frames: 0, bytes: client.bytes };
    }
    requestAnimationFrame(frame);
  };
  frame();
  addEventListener("pagehide", () => client.end("The page has been left"));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

again.addEventListener("click", () => location.reload());
try {
  const tab = new URLSearchParams(location.hash.slice(1)).get("tab");
  if (tab && !key.get()) await borrowKey(tab);
  const wishes = readAddress();
  // A new token alone is taken up in place.
  addEventListener("hashchange", () => String(readAddress()) !== String(wishes) && location.reload());
  start(wishes);
} catch (fault) {
  trouble.textContent = `Nothing can be shown: ${/** @type {Error} */ (fault).message}`;
}
