// The sites, and the list of sessions.

import { now } from "./api.js";
import { find, html, ms, show, some, tag } from "./dom.js";

/** A session that has not reported for this long has probably ended. */
export const SILENCE_MS = 10_000;

/** @param {import("./api.js").Game} game */
export function showGame(game) {
  document.body.dataset.role = game.role;
  show("game", game.game);
  const rows = game.sites.map((site) =>
    html(
      "tr",
      {},
      html("td", {}, `${site.name} `, tag(site.tier), !site.open && html("span", { class: "tag bad" }, "takes no more groups")),
      html("td", { class: "number" }, String(site.workers)),
      html(
        "td",
        {},
        `${site.used_cores.toFixed(2)} of ${site.capacity_cores.toFixed(2)}`,
        html("meter", { "aria-label": "Load", high: 0.9, optimum: 0, value: (site.used_cores / (site.capacity_cores || 1)).toFixed(2) }),
      ),
      html("td", { class: "number" }, String(site.groups)),
    ),
  );
  show("sites", ...rows, rows.length === 0 && html("tr", {}, html("td", { colspan: 4, class: "bad" }, "No site is up.")));
  const cores = game.sites.reduce((sum, site) => sum + site.cores, 0);
  const quota = [game.quota_cores !== null && some(game.quota_cores, "core"), game.quota_groups !== null && some(game.quota_groups, "group")];
  const limit = quota.filter(Boolean).join(" and ");
  show("holdings", `This game takes ${cores.toFixed(2)} cores, with ${limit ? `a quota of ${limit}` : "no quota"}. ${game.peers > 0 ? `${some(game.peers, "player")} can help others.` : ""}`);
}

/** The sessions that are on screen, and the search that found them. @type {{prefix: string, sessions: import("./api.js").Listed[]}} */
let shown = { prefix: "", sessions: [] };

export function forgetSessions() {
  shown = { prefix: "", sessions: [] };
  for (const id of ["count", "sessions"]) show(id);
}

/** @param {import("./api.js").Listed} one @param {boolean} isListed @param {?string} chosen */
function row(one, isListed, chosen) {
  const isSilent = now() - one.unix_ms > SILENCE_MS;
  const state = !isListed ? "no longer listed" : isSilent ? "not reporting" : one.suspended && "in the background";
  const tone = state ? "quiet" : one.fps < 0.9 * one.target_fps ? "bad" : "";
  const places = one.thin_client ? [html("span", { class: "tag" }, "thin client")] : one.placements.map((placement) => tag(placement));
  return html(
    "tr",
    { "aria-current": String(one.session === chosen) },
    html("td", {}, html("a", { href: `#${new URLSearchParams({ session: one.session })}` }, html("code", {}, one.session.slice(0, 8)))),
    html("td", { class: `number ${tone}` }, `${one.fps.toFixed(0)} / ${one.target_fps.toFixed(0)}`),
    html("td", { class: "number" }, ms(one.rtt_ms)),
    state ? html("td", { class: "quiet" }, state) : html("td", {}, ...places, one.shedding && html("span", { class: "tag bad" }, "cutting load")),
  );
}

/**
 * Rows keep their places while the pointer or the keyboard is among them.
 * @param {{sessions: import("./api.js").Listed[], total: number}} listing @param {?string} chosen @param {string} prefix
 */
export function showSessions({ sessions, total }, chosen, prefix) {
  const isHeld = prefix === shown.prefix && shown.sessions.length > 0 && find("sessions", HTMLElement).matches(":hover, :has(:focus-visible)");
  const latest = new Map(sessions.map((one) => [one.session, one]));
  shown = { prefix, sessions: isHeld ? shown.sessions.map((old) => latest.get(old.session) ?? old) : sessions };
  const order = isHeld ? "order held" : total > sessions.length ? `the slowest ${sessions.length} first` : "slowest first";
  show("count", total > 1 || isHeld ? `${total.toLocaleString()}, ${order}` : String(total));
  show("sessions", ...shown.sessions.map((one) => row(one, latest.has(one.session), chosen)));
}
