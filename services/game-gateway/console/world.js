// The list of worlds, and one world's zones and players.

import { find, html, show, some, svg, viewLink } from "./dom.js";

/** @typedef {import("./api.js").World} World */

const COLOURS = 6;
const LISTED_PLAYERS = 50;
const PADDING_PX = 28;

/** @param {string} state */
const flag = (state) => html("span", { class: state === "running" ? "quiet" : "tag bad" }, state);

/** @param {import("./api.js").WorldSummary[]} worlds @param {string | undefined} chosen */
export function showWorlds(worlds, chosen) {
  find("worlds-card", HTMLElement).hidden = worlds.length === 0;
  const rows = worlds.map((one) =>
    html(
      "tr",
      { "aria-current": String(one.world === chosen) },
      html("td", {}, html("a", { href: `#${new URLSearchParams({ world: one.world })}` }, one.name || html("code", {}, one.world.slice(0, 8)))),
      html("td", { class: "number" }, one.player_count.toLocaleString()),
      html("td", { class: "number" }, String(one.part_count)),
      html("td", { title: one.reason ?? "" }, flag(one.state)),
    ),
  );
  show("worlds", ...rows);
}

/** A part's letter and colour, by its place in the list. @param {World} world @param {?number} id */
function mark({ parts }, id) {
  const at = parts.findIndex((part) => part.part === id);
  const letter = String.fromCharCode(65 + (at % 26)) + (at < 26 ? "" : Math.floor(at / 26));
  return at < 0 ? { letter: "none", colour: "quiet" } : { letter, colour: `part${at % COLOURS}` };
}

/** @param {World} world @param {?number} id */
const badge = (world, id) => html("span", { class: `tag ${mark(world, id).colour}` }, mark(world, id).letter);

/** Returns the metres across it. @param {World} world @param {World["parts"]} parts @param {World["players"]} players */
function showMap(world, parts, players) {
  const { clientWidth: width, clientHeight: height } = find("map", SVGElement);
  const extents = [0, 1].map((axis) => {
    const borders = parts.flatMap((part) => [part.min[axis] ?? [], part.max[axis] ?? []].flat());
    const all = [...players.map(({ position }) => position[2 * axis] ?? 0), ...borders];
    const [least, most] = all.length > 0 ? [Math.min(...all), Math.max(...all)] : [0, 0];
    return { middle: (least + most) / 2, span: Math.max(most - least, world.rules.interest_radius_m), pixels: axis === 0 ? width : height };
  });
  const scale = Math.min(...extents.map(({ span, pixels }) => (pixels - 2 * PADDING_PX) / span));
  /** @param {number} axis @param {number} metres */
  const place = (axis, metres) => {
    const { middle = 0, pixels = 0 } = extents[axis] ?? {};
    return Math.round(Math.min(Math.max(pixels / 2 + (metres - middle) * scale, -1), pixels + 1));
  };
  const staying = parts.filter((part) => part.state !== "leaving");
  const zones = staying.map((part, at) => {
    const [x = 0, y = 0, right = 0, bottom = 0] = [0, 1, 2, 3].map((edge) => place(edge % 2, edge < 2 ? (part.min[edge] ?? -Infinity) : (part.max[edge - 2] ?? Infinity)));
    const mirror = staying.slice(0, at).filter((other) => String([other.min, other.max]) === String([part.min, part.max])).length;
    const { letter, colour } = mark(world, part.part);
    return svg("g", { class: colour }, svg("rect", { x, y, width: right - x, height: bottom - y }), svg("text", { x: x + 8 + 18 * mirror, y: y + 18 }, letter));
  });
  const dots = players.map(({ session, part, position: [x, , z] }) =>
    svg("circle", { class: mark(world, part).colour, cx: place(0, x), cy: place(1, z), r: 3.5 }, svg("title", {}, session)),
  );
  show("map", ...zones, ...dots);
  return width / scale;
}

/** @param {string} why */
export function showNoWorld(why) {
  for (const id of ["world-name", "instance", "map", "parts", "players", "player-count"]) show(id);
  show("world-caption", why);
  find("instance", HTMLSelectElement).hidden = true;
}

/** @param {World} world */
export function showWorld(world) {
  const chooser = find("instance", HTMLSelectElement);
  show("instance", ...world.instances.map((instance) => html("option", { value: instance }, `instance ${instance}`)));
  chooser.hidden = world.instances.length < 2;
  const instance = Number(chooser.value);
  const [parts, players] = [world.parts.filter((it) => it.instance === instance), world.players.filter((it) => it.instance === instance)];
  const metres = showMap(world, parts, players);
  show("world-name", world.name || html("code", {}, world.world));
  show("world-caption", `${some(world.object_count, "object")} at ${world.rules.tick_hz} Hz. The map is ${metres.toFixed(0)} m across, with X to the right and Z downwards. `, viewLink({ world: world.world }, "Walk in it"));
  const number = (/** @type {string} */ text) => html("td", { class: "number" }, text);
  const partRows = parts.map((part) =>
    html(
      "tr",
      {},
      html("td", {}, badge(world, part.part), part.state !== "running" && flag(part.state)),
      html("td", {}, html("code", {}, part.worker.slice(0, 8))),
      ...[String(part.players), String(part.objects), part.cores?.toFixed(2) ?? ""].map(number),
    ),
  );
  show("parts", ...partRows, parts.length === 0 && html("tr", {}, html("td", { colspan: 5, class: "bad" }, world.reason ?? "It is waiting for a physics worker.")));
  show("player-count", players.length > LISTED_PLAYERS ? `${LISTED_PLAYERS} of ${players.length.toLocaleString()}` : String(players.length));
  const playerRows = players.slice(0, LISTED_PLAYERS).map(({ session, part, position: [x, , z] }) =>
    html(
      "tr",
      {},
      html("td", {}, html("a", { href: `#${new URLSearchParams({ session })}` }, html("code", {}, session.slice(0, 8)))),
      html("td", {}, badge(world, part)),
      ...[x, z].map((metres) => number(metres.toFixed(1))),
    ),
  );
  show("players", ...playerRows);
}
