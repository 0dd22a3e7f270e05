// What the engine decided and why, among the moves that the game has reported.

import { clock, html, ms, show, some, tag } from "./dom.js";

/** @param {import("./api.js").Decision} decision */
function ofDecision({ action, group, site, fps, reason, losers, other_losers: others, trace_id: trace }) {
  const about = group ?? "the game";
  const verdict = { offload: `Send ${about} to ${site}`, adapt: `No help for ${about}` }[action] ?? `Leave ${about} as it is`;
  const lost = losers.map((loser) => html("li", {}, `${loser.site}: ${loser.reason}`));
  return [
    html("strong", { class: action === "adapt" ? "bad" : "" }, verdict),
    fps > 0 && ` at ${fps.toFixed(0)} FPS`,
    html("p", {}, reason),
    action === "offload" && lost.length > 0 && html("ul", { class: "quiet" }, ...lost, others > 0 && html("li", {}, `and ${some(others, "more site")}`)),
    html("p", { class: "quiet" }, "Trace ", html("code", {}, trace)),
  ];
}

/** @param {import("./api.js").Move} move */
function ofMove({ group, to, site, took_ms: took, fallback, reason }) {
  return [
    html("strong", { class: fallback ? "bad" : "" }, `${group} ${fallback ? "fell back" : "moved"} `),
    tag(to, site),
    took > 0 && `in ${ms(took)}`,
    html("p", {}, reason),
  ];
}

/** @param {import("./api.js").Decision[]} decisions @param {import("./api.js").Moment[]} moments */
export function showDecisions(decisions, moments) {
  const entries = [
    ...decisions.map((decision) => ({ at: decision.unix_ms, parts: ofDecision(decision) })),
    ...moments.flatMap(({ moves }) => moves.map((move) => ({ at: move.unix_ms, parts: ofMove(move) }))),
  ];
  const items = entries.sort((a, b) => b.at - a.at).map(({ at, parts }) => html("li", {}, html("time", {}, clock(at)), ...parts));
  show("decisions", ...items, items.length === 0 && html("li", { class: "quiet" }, "It has not asked for help in the last two hours."));
}
