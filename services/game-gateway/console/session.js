// One session: how it is doing, why, and what it sees.

import { now, read, Refusal, send } from "./api.js";
import { showDecisions } from "./decisions.js";
import { clock, find, html, ms, show } from "./dom.js";
import { showNoObjects, showObjects } from "./objects.js";
import { SILENCE_MS } from "./overview.js";
import { showTimeline } from "./timeline.js";

/** @typedef {import("./api.js").Report} Report */
/** @typedef {import("./api.js").Moment} Moment */

const MAX_MOMENTS = 600;

/** @param {Report} report @param {?import("./api.js").Decision} decision */
function verdict(report, decision) {
  const shed = report.groups.filter((group) => group.allowance !== null).map((group) => `${group.name} to ${group.allowance} objects`);
  if (report.lod > 0) shed.push(`its detail by ${report.lod}`);
  const cuts = shed.length > 0 ? ` It has cut ${shed.join(", ")}.` : "";
  if (now() - report.unix_ms > SILENCE_MS) return `It has not reported since ${clock(report.unix_ms)}.`;
  if (report.suspended) return "It is suspended, so its frame rate leads to nothing.";
  if (report.fps >= (report.min_fps ?? 0.9 * report.target_fps) && !cuts) return "It is keeping its frame rate.";
  const local = report.groups.filter((group) => group.placement === "local" && group.cores > 0);
  const heaviest = local.sort((a, b) => b.cores - a.cores)[0];
  return [
    cuts ? `It is shedding load.${cuts}` : "It is under its frame rate.",
    heaviest && `Its heaviest group in the game is ${heaviest.name}, at ${heaviest.cores.toFixed(2)} cores.`,
    decision?.action === "adapt" && `It got no help: ${decision.reason}.`,
  ].filter(Boolean).join(" ");
}

/** Why each group is where it is. @param {Report} report */
function placements({ groups }) {
  return groups.filter((group) => group.reason).map(({ name, site, cause, reason }) =>
    html("li", { title: cause }, `${name} runs ${site ? `at ${site}` : "in the game"}: ${reason}.`));
}

/** @param {Report} report */
function figures({ fps, target_fps: target, busy_ms: busy, worst_frame_ms: worst, rtt_ms: rtt, transport, device, links, groups }) {
  const percent = (/** @type {?number} */ value) => value !== null && `${value.toFixed(0)}%`;
  const used = links.filter((link) => groups.some((group) => group.site === link.site));
  const all = [
    ["FPS", `${fps.toFixed(0)} / ${target.toFixed(0)}`],
    ["Busy", busy !== null && ms(busy)],
    ["Worst frame", worst !== null && ms(worst)],
    ["CPU", percent(device.cpu_percent)],
    ["GPU", percent(device.gpu_percent)],
    ["Device", [device.kind, device.network].filter((word) => word !== "unknown").join(", ")],
    ["Gateway", `${ms(rtt)}, ${transport}`],
    ...used.map((link) => [`Link to ${link.site}`, `${ms(link.rtt_ms)} ± ${ms(link.jitter_ms)}, ${link.loss_percent.toFixed(1)}% loss`]),
  ];
  return all.filter(([, value]) => value).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

export class Session {
  /** @type {Map<number, Moment>} The gateway keeps only some, so each report that is seen here is added. */
  #moments = new Map();
  /** @type {import("./api.js").Group[]} */
  #groups = [];
  #isClosed = false;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.path = `sessions/${encodeURIComponent(id)}`;
    show("session-id", id);
    for (const part of ["ended", "verdict", "placements", "figures", "timeline", "group", "decisions"]) show(part);
    showNoObjects("");
  }

  /** Answers that are still on their way are then ignored. */
  close() {
    this.#isClosed = true;
  }

  async end() {
    if (!confirm(`End the session ${this.id}? It cannot connect again.`)) return;
    const outcome = await send("DELETE", this.path).then(
      () => "It has been ended.",
      (fault) => `That did not work: ${fault.message}.`,
    );
    if (!this.#isClosed) show("ended", outcome);
  }

  /** Shows whatever can be read, and then fails if anything could not. */
  async refresh() {
    const [status, history, decided] = await Promise.allSettled([
      /** @type {Promise<{report: ?Report, decision: ?import("./api.js").Decision}>} */ (read(this.path)),
      /** @type {Promise<{moments: Moment[]}>} */ (read(`${this.path}/history`)),
      /** @type {Promise<{decisions: import("./api.js").Decision[]}>} */ (read(`${this.path}/decisions`)),
    ]);
    if (this.#isClosed) return;
    if (status.status === "fulfilled") this.#showReport(status.value.report, status.value.decision);
    if (history.status === "fulfilled") for (const moment of history.value.moments) this.#moments.set(moment.unix_ms, moment);
    const moments = [...this.#moments.values()].sort((a, b) => a.unix_ms - b.unix_ms).slice(-MAX_MOMENTS);
    this.#moments = new Map(moments.map((moment) => [moment.unix_ms, moment]));
    const moved = moments.flatMap((moment) => moment.away.map((away) => away.group));
    showTimeline(moments, [...new Set([...moved, ...this.#groups.map((group) => group.name)])]);
    if (decided.status === "fulfilled") showDecisions(decided.value.decisions, moments);
    for (const outcome of [status, history, decided]) if (outcome.status === "rejected") throw outcome.reason;
  }

  /** @param {?Report} report @param {?import("./api.js").Decision} decision */
  #showReport(report, decision) {
    show("verdict", report ? verdict(report, decision) : "It has not reported in the last minute.");
    show("placements", ...(report ? placements(report) : []));
    show("figures", ...(report ? figures(report) : []));
    if (!report) return;
    this.#groups = report.groups;
    const away = report.groups.filter((group) => group.site).map(({ name, placement, site }) => ({ group: name, placement, site }));
    if (!this.#moments.has(report.unix_ms)) this.#moments.set(report.unix_ms, { ...report, away, moves: [] });
    const shown = report.groups.filter((group) => group.kind !== "graphics");
    show("group", ...shown.map((group) => html("option", { value: group.name }, group.name)));
  }

  /** Returns whether there was anything to see. */
  async look() {
    const { value: group } = find("group", HTMLSelectElement);
    try {
      if (!group) throw new Refusal(404, "it has no physics or AI group");
      const seen = /** @type {import("./api.js").Objects} */ (await read(`${this.path}/objects`, { group }));
      if (!this.#isClosed) showObjects(seen, this.id + group);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!this.#isClosed) showNoObjects(`No view: ${error.message}.`);
      return false;
    }
  }
}
