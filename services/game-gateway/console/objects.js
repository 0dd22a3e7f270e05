// One group's objects, where the player sees them.

import { find, html, show, some, tag, viewLink } from "./dom.js";

/** @typedef {(position: [number, number, number]) => [number, number]} Projection */

/** @type {Record<string, Projection>} */
const ANGLES = {
  corner: ([x, y, z]) => [(x - z) * 0.87, (x + z) / 2 - y],
  above: ([x, , z]) => [x, z],
  side: ([x, y]) => [x, -y],
};
const LEAST_SPAN_M = 8;
/** The share of objects at each edge that may be left out of the frame, so that one which falls for ever is let go. */
const STRAYS = 0.02;
const EASING = 0.25;

/** @type {{of: string, edges: number[]} | undefined} */
let frame;

/** @param {number[]} values */
function extent(values) {
  const [sorted, skipped] = [values.toSorted((a, b) => a - b), Math.floor(values.length * STRAYS)];
  return [sorted[skipped] ?? 0, sorted.at(-1 - skipped) ?? 0];
}

function clear() {
  const canvas = find("objects", HTMLCanvasElement);
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  return canvas;
}

/** @param {string} why */
export function showNoObjects(why) {
  clear();
  show("caption", html("span", { class: "quiet" }, why));
}

/** @param {import("./api.js").Objects} seen @param {string} subject changes when the frame is to be found afresh */
export function showObjects({ placement, site, objects, positions, awake, pass }, subject) {
  const [canvas, angle] = [clear(), find("angle", HTMLSelectElement).value];
  const [pen, project] = [canvas.getContext("2d"), ANGLES[angle]];
  if (!pen || !project) return;
  const points = positions.map(project);
  const wanted = [...extent(points.map(([u]) => u)), ...extent(points.map(([, v]) => v))];
  const old = frame?.of === subject + angle ? frame.edges : wanted;
  frame = { of: subject + angle, edges: wanted.map((edge, index) => edge * EASING + (old[index] ?? edge) * (1 - EASING)) };
  const [left = 0, right = 0, top = 0, bottom = 0] = frame.edges;
  const scale = 0.8 * Math.min(canvas.width / Math.max(right - left, LEAST_SPAN_M), canvas.height / Math.max(bottom - top, LEAST_SPAN_M));
  const size = Math.min(Math.max(0.6 * scale, 3 * devicePixelRatio), 12 * devicePixelRatio);

  canvas.className = placement;
  pen.fillStyle = getComputedStyle(canvas).color;
  pen.translate((canvas.width - size - (left + right) * scale) / 2, (canvas.height - size - (top + bottom) * scale) / 2);
  points.forEach(([u, v], index) => {
    pen.globalAlpha = awake[index] ? 0.75 : 0.3;
    pen.fillRect(u * scale, v * scale, size, size);
  });
  const drawn = positions.length < objects ? `, of which ${positions.length.toLocaleString()} are drawn` : "";
  show("caption", tag(placement, site), `${some(objects, "object")}${drawn}. Those at rest are paler. `, pass && viewLink({ pass }, "See it in 3D"));
}
