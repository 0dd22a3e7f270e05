// One session: how it is doing, why, and what it sees.

import { now, read, Refusal, send } from "./api.js";
import { showDecisions } from "./decisions.js";
import { clock, find, html, ms, show, some } from "./dom.js";
import { age, explain, SOURCES } from "./freshness.js";
import { showNoObjects, showObjects } from "./objects.js";
import { SILENCE_MS } from "./overview.js";
import { showTimeline } from "./timeline.js";

/** @typedef {import("./api.js").Report} Report */
/** @typedef {import("./api.js").Moment} Moment */

/** It is more than the gateway keeps, so only what this page has added is ever dropped. */
const MAX_MOMENTS = 2000;

/** @param {Report} report */
const isThinClient = ({ groups }) => groups.some((group) => group.kind === "render");
/** @param {Report} report */
const isCurrent = (report) => now() - report.unix_ms <= SILENCE_MS;

/** What the game has given up, to keep its frame rate. @param {Report} report */
function cuts({ groups, lod }) {
  const held = groups.filter((group) => group.allowance !== null).map((group) => `${group.name} to ${group.allowance} objects`);
  return lod > 0 ? [...held, `its detail by ${some(lod, "step")}`] : held;
}

/** @param {Report} report @param {?import("./api.js").Decision} decision */
function verdict(report, decision) {
  const [is, has, it] = isCurrent(report) ? ["is", "has", "It"] : ["was", "had", "Then it"];
  const cut = cuts(report).join(", ");
  const isSlow = report.fps < (report.min_fps ?? 0.9 * report.target_fps);
  const needsHelp = (isSlow || cut) && !report.suspended;
  const local = report.groups.filter((group) => group.placement === "local" && group.cores > 0);
  const heaviest = local.sort((a, b) => b.cores - a.cores)[0];
  return [
    isThinClient(report) && "This is a thin client: a browser that draws what a worker sends it.",
    !isCurrent(report) && `It last reported at ${clock(report.unix_ms)}, ${age(now() - report.unix_ms)} ago, and has ended or lost its connection.`,
    report.suspended ? `${it} ${is} paused or in the background, so it gets no help.` : `${it} ${is} ${isSlow ? "under" : "keeping"} its frame rate.`,
    cut && `To keep up, it ${has} cut ${cut}.`,
    needsHelp && heaviest && `Its heaviest group in the game ${is} ${heaviest.name}, at ${heaviest.cores.toFixed(2)} cores.`,
    needsHelp && decision?.action === "adapt" && `It got no help at ${clock(decision.unix_ms)}: ${decision.reason}.`,
  ].filter(Boolean).join(" ");
}

/** Why each group is where it is. @param {Report} report */
function placements(report) {
  const runs = isCurrent(report) ? "runs" : "ran";
  return report.groups.filter((group) => group.kind !== "render").map(({ name, site, cause, reason }) =>
    html("li", { title: cause }, `${name} ${runs} ${site ? `at ${site}` : "in the game"}${reason && `: ${reason}`}.`));
}

/** @param {Report} report */
function figures({ fps, target_fps: target, busy_ms: busy, worst_frame_ms: worst, rtt_ms: rtt, transport, device, links, groups }) {
  const percent = (/** @type {?number} */ value) => value !== null && `${value.toFixed(0)}%`;
  const used = links.filter((link) => groups.some((group) => group.site === link.site));
  const all = [
    ["FPS", `${fps.toFixed(0)} / ${target.toFixed(0)}`],
    ["Work in a frame", busy !== null && ms(busy)],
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
  /** @type {Report | undefined} */
  #report;
  #isClosed = false;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.path = `sessions/${encodeURIComponent(id)}`;
    show("session-id", id);
  }

  /** Takes it off the page. Answers that are still on their way are then ignored. */
  close() {
    this.#isClosed = true;
    for (const part of ["session-id", "ended", "verdict", "placements", "figures", "timeline", "group", "decisions"]) show(part);
    for (const source of [SOURCES.report, SOURCES.history, SOURCES.decisions]) source.reset();
    showNoObjects("");
  }

  async end() {
    if (!confirm(`End the session ${this.id}? It cannot connect again.`)) return;
    const outcome = await send("DELETE", this.path).then(
      () => "It has been ended.",
      (fault) => `That did not work: ${explain(fault)}.`,
    );
    if (!this.#isClosed) show("ended", outcome);
  }

  /**
   * @template T
   * @param {import("./freshness.js").Source} source @param {string} path @param {(found: T) => void} showIt
   */
  async #update(source, path, showIt) {
    try {
      const found = /** @type {T} */ (await read(this.path + path));
      if (this.#isClosed) return;
      showIt(found);
      source.record();
    } catch (fault) {
      if (!(fault instanceof Refusal)) throw fault;
      if (this.#isClosed) return;
      if (fault.status === 404) show("verdict", "This key's game has no such session.");
      else source.record(fault);
    }
  }

  readReport() {
    /** @param {{report: ?Report, last_report: ?Report, decision: ?import("./api.js").Decision, unavailable: string[]}} status */
    const showIt = ({ report, last_report: last, decision, unavailable }) => {
      const lost = unavailable.find((cause) => cause.startsWith("ingest"));
      if (lost) throw new Refusal(503, lost);
      this.#showReport(report ?? last ?? undefined, decision);
    };
    return this.#update(SOURCES.report, "", showIt);
  }

  readHistory() {
    return this.#update(SOURCES.history, "/history", (/** @type {{moments: Moment[]}} */ { moments }) => {
      for (const moment of moments) this.#moments.set(moment.unix_ms, moment);
      this.#showTimeline();
    });
  }

  readDecisions() {
    return this.#update(SOURCES.decisions, "/decisions", (/** @type {{decisions: import("./api.js").Decision[]}} */ { decisions }) =>
      showDecisions(decisions, [...this.#moments.values()]));
  }

  #showTimeline() {
    const moments = [...this.#moments.values()].sort((a, b) => a.unix_ms - b.unix_ms).slice(-MAX_MOMENTS);
    this.#moments = new Map(moments.map((moment) => [moment.unix_ms, moment]));
    const moved = moments.flatMap((moment) => moment.away.map((away) => away.group));
    const groups = [...new Set([...moved, ...(this.#report?.groups ?? []).map((group) => group.name)])];
    showTimeline(moments, this.#report && isThinClient(this.#report) ? [] : groups);
  }

  /** @param {Report | undefined} report @param {?import("./api.js").Decision} decision */
  #showReport(report, decision) {
    this.#report = report;
    show("verdict", report ? verdict(report, decision) : "No report of it is on record. Reports are kept for two hours.");
    show("placements", ...(report ? placements(report) : []));
    show("figures", ...(report ? figures(report) : []));
    if (!report) return;
    const away = report.groups.filter((group) => group.site).map(({ name, placement, site }) => ({ group: name, placement, site }));
    if (!this.#moments.has(report.unix_ms)) this.#moments.set(report.unix_ms, { ...report, away, moves: [], shedding: cuts(report).length > 0 });
    const shown = report.groups.filter((group) => !["graphics", "render"].includes(group.kind));
    show("group", ...shown.map((group) => html("option", { value: group.name }, group.name)));
    this.#showTimeline();
  }

  /** Why there is nothing to look at, if there is not. @param {string} group */
  #whyNoView(group) {
    if (!this.#report) return "";
    if (isThinClient(this.#report)) return "A thin client has no objects of its own.";
    if (SOURCES.report.isFresh && !isCurrent(this.#report)) return "There is no live view of a game that is not connected.";
    return group ? undefined : "This game has no physics or AI group.";
  }

  /** Returns whether there was anything to see. */
  async look() {
    const { value: group } = find("group", HTMLSelectElement);
    const why = this.#whyNoView(group);
    if (why !== undefined) {
      showNoObjects(why);
      return false;
    }
    try {
      const seen = /** @type {import("./api.js").Objects} */ (await read(`${this.path}/objects`, { group }));
      if (!this.#isClosed) showObjects(seen, this.id + group);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!this.#isClosed) showNoObjects(`There is no live view: ${explain(error)}.`);
      return false;
    }
  }
}
