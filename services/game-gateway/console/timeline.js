// A session's frame rate over time, above a band for each group that says where it ran.

import { clock, find, show, svg, where } from "./dom.js";

/** @typedef {import("./api.js").Moment} Moment */

const [LEFT, TOP, PLOT, BAND, FOOT] = [92, 10, 130, 24, 22];
const LEAST_SPAN_MS = 30_000;
/** Moments that are further apart than this have a gap between them. */
const GAP_MS = 12_000;
const MAX_BANDS = 8;

/**
 * The stretches of time in which a group stayed in one place.
 * @param {Moment[]} moments @param {string} group
 */
function stays(moments, group) {
  /** @type {{from: number, to: number, placement: string, site: ?string}[]} */
  const found = [];
  const sightings = moments.flatMap(({ unix_ms: at, away, moves }) => [
    ...moves.filter((move) => move.group === group).map((move) => ({ at: move.unix_ms, placement: move.to, site: move.site })),
    { at, placement: "local", site: null, ...away.find((one) => one.group === group) },
  ]);
  const since = moments[0]?.unix_ms ?? 0;
  for (const { at, placement, site } of sightings.filter(({ at }) => at >= since).sort((a, b) => a.at - b.at)) {
    const last = found.at(-1);
    const follows = last && at - last.to < GAP_MS;
    if (follows) last.to = at;
    if (!follows || last.placement !== placement || last.site !== site) found.push({ from: at, to: at, placement, site });
  }
  return found;
}

/** @param {Moment[]} moments oldest first @param {string[]} groups */
export function showTimeline(moments, groups) {
  const [element, first, last] = [find("timeline", SVGSVGElement), moments[0], moments.at(-1)];
  const bands = groups.slice(0, MAX_BANDS);
  const [width, floor] = [element.getBoundingClientRect().width - 2, TOP + PLOT];
  const bottom = floor + 8 + bands.length * BAND;
  element.setAttribute("height", String(last ? bottom + FOOT : 0));
  if (!first || !last) return show("timeline");
  const start = Math.min(first.unix_ms, last.unix_ms - LEAST_SPAN_MS);
  const ceiling = 1.1 * Math.max(last.target_fps, ...moments.map((moment) => moment.fps));
  const x = (/** @type {number} */ at) => LEFT + ((at - start) / (last.unix_ms - start)) * (width - LEFT);
  const y = (/** @type {number} */ fps) => floor - (fps / ceiling) * PLOT;

  const rules = [0, last.target_fps / 2, last.target_fps].flatMap((fps, index) => [
    svg("line", { class: index === 2 ? "target" : "rule", x1: LEFT, x2: width, y1: y(fps), y2: y(fps) }),
    svg("text", { x: LEFT - 8, y: y(fps) + 4, "text-anchor": "end" }, `${fps.toFixed(0)} FPS`),
  ]);
  const times = ["start", "middle", "end"].map((anchor, index) => {
    const at = start + ((last.unix_ms - start) * index) / 2;
    return svg("text", { x: x(at), y: bottom + 14, "text-anchor": anchor }, clock(at));
  });
  const steps = moments.map((moment, index) => {
    const point = `${x(moment.unix_ms)} ${y(moment.fps)}`;
    return moment.unix_ms - (moments[index - 1]?.unix_ms ?? 0) < GAP_MS ? `L${point}` : `M${point}h0`;
  });
  const moves = moments.flatMap((moment) => moment.moves).filter((move) => move.unix_ms >= start);
  const marks = moves.map(({ unix_ms: at, fallback, to, reason }) =>
    svg("line", { class: `move ${fallback ? "bad" : to}`, x1: x(at), x2: x(at), y1: TOP, y2: floor }, svg("title", {}, reason)),
  );
  const rows = bands.flatMap((group, row) => {
    const [top, letters] = [floor + 8 + row * BAND, [...group]];
    const name = letters.length > 12 ? `${letters.slice(0, 11).join("")}…` : group;
    const boxes = stays(moments, group).map(({ from, to, placement, site }) => {
      const [label, length] = [where(placement, site), Math.max(x(to) - x(from), 2)];
      return svg(
        "g",
        { class: placement },
        svg("rect", { x: x(from), y: top, width: length, height: BAND - 4, rx: 3 }, svg("title", {}, label)),
        length > 7 * label.length + 8 && svg("text", { x: x(from) + 6, y: top + 14 }, label),
      );
    });
    return [svg("text", { x: LEFT - 8, y: top + 14, "text-anchor": "end" }, name, svg("title", {}, group)), ...boxes];
  });
  show("timeline", ...rules, ...times, ...marks, svg("path", { class: "fps", d: steps.join("") }), ...rows);
}
