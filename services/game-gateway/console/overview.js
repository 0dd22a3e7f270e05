// The sites, and the list of sessions.

import { now } from "./api.js";
import { html, ms, show, some, tag } from "./dom.js";

/** A session that has not reported for this long has probably ended. */
export const SILENCE_MS = 10_000;

/** @param {import("./api.js").Game} game */
export function showGame(game) {
  show("game", `${game.game}, by ${game.strategy}`);
  const rows = game.sites.map((site) =>
    html(
      "tr",
      {},
      html("td", {}, `${site.name} `, tag(site.tier), !site.open && html("span", { class: "tag bad" }, "closed")),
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
  show("holdings", `This game takes ${cores.toFixed(2)} cores, with ${limit ? `a quota of ${limit}` : "no quota"}. It has ${some(game.peers, "peer")}.`);
}

/** @param {{sessions: import("./api.js").Listed[], total: number}} listing @param {?string} chosen */
export function showSessions({ sessions, total }, chosen) {
  show("count", total > sessions.length ? `the slowest ${sessions.length} of ${total.toLocaleString()}` : String(total));
  const rows = sessions.map((one) => {
    const state = now() - one.unix_ms > SILENCE_MS ? "silent" : one.suspended && "suspended";
    const tone = state ? "quiet" : one.fps < 0.9 * one.target_fps ? "bad" : "";
    return html(
      "tr",
      { "aria-current": String(one.session === chosen) },
      html("td", {}, html("a", { href: `#${new URLSearchParams({ session: one.session })}` }, html("code", {}, one.session.slice(0, 8)))),
      html("td", { class: `number ${tone}` }, `${one.fps.toFixed(0)} / ${one.target_fps.toFixed(0)}`),
      html("td", { class: "number" }, ms(one.rtt_ms)),
      state
        ? html("td", { class: "quiet" }, state)
        : html("td", {}, ...one.placements.map((placement) => tag(placement)), one.shedding && html("span", { class: "tag bad" }, "shedding")),
    );
  });
  show("sessions", ...rows);
}
