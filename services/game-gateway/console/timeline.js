// A session's frame rate over time, above a band for each group that says where it ran.

import { clock, find, show, svg, where } from "./dom.js";

/** @typedef {import("./api.js").Moment} Moment */

const [LEFT, TOP, PLOT, BAND, FOOT] = [92, 10, 130, 24, 22];
const LEAST_SPAN_MS = 30_000;
/** Moments that are further apart than this have a gap between them. Only those of the last two minutes are sure to be dense. */
const [GAP_MS, SPARSE_GAP_MS, DENSE_MS] = [12_000, 35_000, 120_000];
const MAX_BANDS = 8;

/** Whether a session was heard from all the way between two times. @param {Moment[]} moments @param {number} from @param {number} to */
const isUnbroken = (moments, from, to) => to - from < (from < (moments.at(-1)?.unix_ms ?? 0) - DENSE_MS ? SPARSE_GAP_MS : GAP_MS);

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
    const follows = last && isUnbroken(moments, last.to, at);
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
  const hasCut = moments.some((moment) => moment.shedding);
  const bottom = floor + 8 + (bands.length + Number(hasCut)) * BAND;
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
    return isUnbroken(moments, moments[index - 1]?.unix_ms ?? 0, moment.unix_ms) ? `L${point}` : `M${point}h0`;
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
  const cuts = moments.flatMap(({ unix_ms: at, shedding }, index) => {
    const next = moments[index + 1]?.unix_ms ?? at;
    const length = Math.max(isUnbroken(moments, at, next) ? x(next) - x(at) : 0, 2);
    return shedding ? [`M${x(at)} ${bottom - BAND}h${length}v${BAND - 4}h${-length}z`] : [];
  });
  if (hasCut) rows.push(svg("text", { x: LEFT - 8, y: bottom - BAND + 14, "text-anchor": "end" }, "cutting load"), svg("path", { class: "cuts bad", d: cuts.join("") }));
  show("timeline", ...rules, ...times, ...marks, svg("path", { class: "fps", d: steps.join("") }), ...rows);
}
