// Asks for a key, and then keeps the page up to date for as long as it is in sight.

import { key, read, Refusal } from "./api.js";
import { find, show } from "./dom.js";
import { showGame, showSessions } from "./overview.js";
import { Session } from "./session.js";
import { showWorld, showWorlds } from "./world.js";

const PERIOD_MS = 1000;
const LOOK_PERIOD_MS = 60;
const WHOLE_ID = /^[0-9a-f]{40}$/;

/** @type {Session | undefined} */
let session;
/** The one that is shown in place of a session. @type {string | undefined} */
let world;

/** @param {string | undefined} id */
function choose(id) {
  if (id !== session?.id) {
    session?.close();
    session = id ? new Session(id) : undefined;
  }
  find("session", HTMLElement).hidden = !session;
  find("world", HTMLElement).hidden = !world;
  find("nobody", HTMLElement).hidden = Boolean(session ?? world);
}

/** @param {boolean} isOpen */
function setOpen(isOpen) {
  find("door", HTMLElement).hidden = isOpen;
  for (const id of ["console", "leave"]) find(id, HTMLElement).hidden = !isOpen;
}

/** @param {string} why */
function shut(why) {
  key.forget();
  world = undefined;
  choose(undefined);
  for (const id of ["game", "trouble", "sites", "holdings", "sessions", "worlds", "world-name", "map", "parts", "players"]) show(id);
  show("denied", why);
  setOpen(false);
  find("key", HTMLInputElement).focus();
}

async function list() {
  const prefix = find("search", HTMLInputElement).value.trim().toLowerCase();
  const listing = /** @type {Parameters<typeof showSessions>[0]} */ (await read("sessions", { prefix, limit: "50" }));
  if (!key.get() || prefix !== find("search", HTMLInputElement).value.trim().toLowerCase()) return;
  if (!session && !world) choose(listing.sessions[0]?.session);
  showSessions(listing, session?.id ?? null);
}

async function listWorlds() {
  const chosen = world;
  const { worlds } = /** @type {{worlds: import("./api.js").WorldSummary[]}} */ (await read("worlds"));
  if (key.get()) showWorlds(worlds, world);
  if (!chosen) return;
  const found = /** @type {import("./api.js").World} */ (await read(`worlds/${encodeURIComponent(chosen)}`));
  if (world === chosen) showWorld(found);
}

/** @param {import("./api.js").Game} game */
function showGameAndRole(game) {
  showGame(game);
  find("end", HTMLButtonElement).hidden = game.role !== "admin";
}

async function refresh() {
  const secret = key.get();
  if (!secret) return;
  const game = /** @type {Promise<import("./api.js").Game>} */ (read("game"));
  const outcomes = await Promise.allSettled([game.then((found) => key.get() && showGameAndRole(found)), list(), listWorlds(), session?.refresh()]);
  if (key.get() !== secret) return;
  const faults = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  const denial = faults.find((fault) => fault instanceof Refusal && [401, 403].includes(fault.status));
  if (denial) return shut(`That did not work: ${denial.message}.`);
  setOpen(true);
  show("trouble", [...new Set(faults.map((fault) => fault.message))].join("; "));
}

/** A key in the address is taken out of it at once. No browser sends that part to a server. */
function follow() {
  const wishes = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const given = wishes.get("key");
  if (given) {
    key.set(given);
    wishes.delete("key");
    history.replaceState(null, "", `#${wishes}`);
  }
  if (!key.get()) return shut("");
  world = wishes.get("world") ?? undefined;
  choose(world ? undefined : (wishes.get("session") ?? undefined));
  return refresh();
}

/** @param {() => Promise<number>} work returns how long to rest */
async function repeat(work) {
  for (;;) {
    const rest = document.hidden ? PERIOD_MS : await work();
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

find("door", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(find("key", HTMLInputElement).value);
  find("door", HTMLFormElement).reset();
  void follow();
});
find("leave", HTMLButtonElement).addEventListener("click", () => shut(""));
find("end", HTMLButtonElement).addEventListener("click", () => void session?.end());
find("search", HTMLInputElement).addEventListener("input", () => {
  // A session that has ended is in no list, but its history is kept for a while.
  const id = find("search", HTMLInputElement).value.trim().toLowerCase();
  if (WHOLE_ID.test(id)) location.hash = `session=${id}`;
  else list().catch((fault) => show("trouble", fault.message));
});
find("instance", HTMLSelectElement).addEventListener("change", () => void refresh());
addEventListener("hashchange", follow);

await follow();
void repeat(() => refresh().then(() => PERIOD_MS));
void repeat(async () => ((await session?.look()) ? LOOK_PERIOD_MS : PERIOD_MS / 2));
