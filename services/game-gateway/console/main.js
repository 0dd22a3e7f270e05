// Asks for a key, and then keeps the page up to date for as long as it is in sight.

import { key, lendKey, read, Refusal } from "./api.js";
import { find, show } from "./dom.js";
import { SOURCES } from "./freshness.js";
import { forgetSessions, showGame, showSessions } from "./overview.js";
import { Session } from "./session.js";
import { showNoWorld, showWorld, showWorlds } from "./world.js";

const PERIOD_MS = 1000;
const LOOK_PERIOD_MS = 60;
const WHOLE_ID = /^[0-9a-f]{40}$/;

/** @type {Session | undefined} */
let session;
/** The one that is shown in place of a session. @type {string | undefined} */
let world;

/** @param {string | undefined} sessionId @param {string} [worldId] */
function choose(sessionId, worldId) {
  if (sessionId !== session?.id) {
    session?.close();
    session = sessionId ? new Session(sessionId) : undefined;
  }
  if (worldId !== world) {
    world = worldId;
    showNoWorld("");
    SOURCES.world.reset();
  }
  find("session", HTMLElement).hidden = !session;
  find("world", HTMLElement).hidden = !world;
  showNotes();
}

function showNotes() {
  for (const source of Object.values(SOURCES)) source.showNote();
  const isNobody = !session && !world && SOURCES.sessions.isFresh && !find("search", HTMLInputElement).value;
  find("nobody", HTMLElement).hidden = !isNobody;
}

/** @param {boolean} isOpen */
function setOpen(isOpen) {
  find("door", HTMLElement).hidden = isOpen;
  for (const id of ["console", "leave"]) find(id, HTMLElement).hidden = !isOpen;
}

/** Takes away all that the last key has shown. */
function clear() {
  choose(undefined);
  forgetSessions();
  showWorlds([], undefined);
  for (const id of ["game", "sites", "holdings"]) show(id);
  for (const source of Object.values(SOURCES)) source.reset();
  find("search", HTMLInputElement).value = "";
  delete document.body.dataset.role;
}

/** @param {string} why */
function shut(why) {
  key.forget();
  clear();
  show("denied", why);
  setOpen(false);
  find("key", HTMLInputElement).focus();
}

/**
 * Reads something and shows it, or else has its source say why not. An answer is dropped if the key has changed meanwhile.
 * @template T
 * @param {import("./freshness.js").Source} source @param {Promise<T>} reading @param {(found: T) => void} showIt
 */
async function update(source, reading, showIt) {
  const secret = key.get();
  try {
    const found = await reading;
    if (key.get() !== secret) return;
    showIt(found);
    source.record();
  } catch (fault) {
    if (!(fault instanceof Refusal)) throw fault;
    if (key.get() !== secret) return;
    if ([401, 403].includes(fault.status)) return shut(`That did not work: ${fault.message}.`);
    source.record(fault);
  }
  setOpen(true);
}

function listSessions() {
  const search = () => find("search", HTMLInputElement).value.trim().toLowerCase();
  const prefix = search();
  const reading = /** @type {Promise<Parameters<typeof showSessions>[0]>} */ (read("sessions", { prefix, limit: "50" }));
  return update(SOURCES.sessions, reading, (listing) => {
    if (prefix !== search()) return;
    const slowest = listing.sessions[0]?.session;
    if (slowest && !session && !world) {
      history.replaceState(null, "", `#${new URLSearchParams({ session: slowest })}`);
      choose(slowest);
    }
    showSessions(listing, session?.id ?? null, prefix);
  });
}

function readWorld() {
  const chosen = world;
  if (!chosen) return;
  const reading = /** @type {Promise<import("./api.js").World>} */ (read(`worlds/${encodeURIComponent(chosen)}`));
  const orNone = reading.catch((fault) => (fault.status === 404 ? undefined : Promise.reject(fault)));
  return update(SOURCES.world, orNone, (found) => {
    if (world === chosen && found) showWorld(found);
    else if (world === chosen) showNoWorld("This game has no such world. It may have been deleted.");
  });
}

/** Each part is read by itself, so that a service which is slow holds up no other's figures. */
const PARTS = [
  () => update(SOURCES.sites, /** @type {Promise<import("./api.js").Game>} */ (read("game")), showGame),
  listSessions,
  () => update(SOURCES.worlds, /** @type {Promise<{worlds: import("./api.js").WorldSummary[]}>} */ (read("worlds")), ({ worlds }) => showWorlds(worlds, world)),
  readWorld,
  () => session?.readReport(),
  () => session?.readHistory(),
  () => session?.readDecisions(),
];

const refresh = () => Promise.all(PARTS.map((part) => key.get() && part()));

/** A key in the address is taken out of it at once. No browser sends that part to a server. */
function follow() {
  const wishes = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const given = wishes.get("key");
  if (given) {
    if (given !== key.get()) clear();
    key.set(given);
    wishes.delete("key");
    history.replaceState(null, "", `#${wishes}`);
  }
  if (!key.get()) return shut("");
  const worldId = wishes.get("world") ?? undefined;
  choose(worldId ? undefined : (wishes.get("session") ?? undefined), worldId);
  if (session ?? world) find(world ? "world-name" : "session-id", HTMLElement).closest(".card")?.scrollIntoView({ block: "nearest" });
  void refresh();
}

/** @param {() => Promise<number>} work returns how long to rest */
async function repeat(work) {
  for (let rest = PERIOD_MS; ; rest = document.hidden || !key.get() ? PERIOD_MS : await work()) {
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

find("door", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(find("key", HTMLInputElement).value);
  find("door", HTMLFormElement).reset();
  follow();
});
find("leave", HTMLButtonElement).addEventListener("click", () => {
  history.replaceState(null, "", "#");
  shut("");
});
find("end", HTMLButtonElement).addEventListener("click", () => void session?.end());
find("search", HTMLInputElement).addEventListener("input", () => {
  // A session that has ended is in no list, but its history is kept for a while.
  const id = find("search", HTMLInputElement).value.trim().toLowerCase();
  if (WHOLE_ID.test(id)) location.hash = `session=${id}`;
  else void listSessions();
});
find("instance", HTMLSelectElement).addEventListener("change", () => void readWorld());
addEventListener("hashchange", follow);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

lendKey();
follow();
setInterval(showNotes, PERIOD_MS / 4);
for (const part of PARTS) void repeat(async () => (await part(), PERIOD_MS));
void repeat(async () => ((await session?.look()) ? LOOK_PERIOD_MS : PERIOD_MS / 2));
