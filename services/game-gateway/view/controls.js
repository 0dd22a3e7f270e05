// Fingers, the mouse and the keys.

import { find } from "../console/dom.js";

/** For a drag across the shorter side of the picture. */
const TURN_RADIANS = 3;
/** @type {Record<string, [number, number] | undefined>} */
const WAYS = { KeyW: [0, 1], KeyS: [0, -1], KeyA: [-1, 0], KeyD: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** Follows each pointer that is down on an element. @param {HTMLElement} element @param {(held: Map<number, PointerEvent>, before?: Map<number, PointerEvent>) => void} onChange */
function follow(element, onChange) {
  /** @type {Map<number, PointerEvent>} */
  const held = new Map();
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    onChange(held.set(event.pointerId, event));
  });
  element.addEventListener("pointermove", (event) => {
    const before = new Map(held);
    if (held.has(event.pointerId)) onChange(held.set(event.pointerId, event), before);
  });
  for (const end of /** @type {const} */ (["pointerup", "pointercancel"])) element.addEventListener(end, (event) => held.delete(event.pointerId) && onChange(held));
}

export class Controls {
  jumps = 0;
  shots = 0;
  #stick = [0, 0];
  /** @type {Set<string>} */
  #keys = new Set();

  /** @param {HTMLCanvasElement} canvas @param {import("./camera.js").Camera} camera */
  constructor(canvas, camera) {
    follow(canvas, (held, before) => {
      const [[first, second], [wasFirst, wasSecond]] = [[...held.values()], [...(before?.values() ?? [])]];
      if (!first || !wasFirst) return;
      const apart = (/** @type {PointerEvent} */ a, /** @type {PointerEvent} */ b) => Math.hypot(a.x - b.x, a.y - b.y) + 1;
      const perPixel = TURN_RADIANS / Math.min(canvas.clientWidth, canvas.clientHeight);
      if (second && wasSecond) camera.zoom(apart(wasFirst, wasSecond) / apart(first, second));
      else camera.turn((wasFirst.x - first.x) * perPixel, (first.y - wasFirst.y) * perPixel);
    });
    canvas.addEventListener("wheel", (event) => (event.preventDefault(), camera.zoom(Math.exp(event.deltaY / 1000))), { passive: false });

    const stick = find("stick", HTMLElement);
    follow(stick, (held) => {
      const [[finger], { x, y, width }] = [held.values(), stick.getBoundingClientRect()];
      const way = finger ? [(2 * (finger.x - x)) / width - 1, 1 - (2 * (finger.y - y)) / width] : [0, 0];
      const [right = 0, ahead = 0] = (this.#stick = way.map((part) => part / Math.max(Math.hypot(...way), 1)));
      find("knob", HTMLElement).style.translate = `${right * 75}% ${-ahead * 75}%`;
    });
    find("jump", HTMLElement).addEventListener("pointerdown", () => this.jumps++);
    find("shoot", HTMLElement).addEventListener("pointerdown", () => this.shots++);
    addEventListener("keydown", ({ code, repeat }) => {
      this.#keys.add(code);
      this.jumps += Number(code === "Space" && !repeat);
      this.shots += Number(code === "KeyF" && !repeat);
    });
    addEventListener("keyup", ({ code }) => this.#keys.delete(code));
    addEventListener("blur", () => this.#keys.clear());
  }

  /** To the right and ahead. */
  get way() {
    return this.#stick.map((part, axis) => [...this.#keys].reduce((sum, code) => sum + (WAYS[code]?.[axis] ?? 0), part));
  }
}
