// The keys, the mouse and the touch screen, as one set of controls.

import { Vector2 } from "three";

import { element } from "./dom.js";

export class Input {
  #keys = new Set<string>();
  #stick = new Vector2();
  #isJumpButtonDown = false;
  #wantsCar = false;
  /** Where the view has been clicked or tapped, from -1 to 1 on each axis. */
  readonly throws: Vector2[] = [];

  constructor() {
    addEventListener("keydown", (event) => {
      this.#keys.add(event.code);
      this.#wantsCar ||= event.code === "KeyE" && !event.repeat;
      // These would also work the panel's last control.
      if (event.code === "Space" || event.code.startsWith("Arrow")) event.preventDefault();
    });
    addEventListener("keyup", (event) => this.#keys.delete(event.code));
    addEventListener("blur", () => this.#keys.clear());
    element("view").addEventListener("pointerdown", (event) => this.throws.push(new Vector2((2 * event.clientX) / innerWidth - 1, 1 - (2 * event.clientY) / innerHeight)));
    element("drive").addEventListener("pointerdown", () => (this.#wantsCar = true));
    element("jump").addEventListener("pointerdown", () => (this.#isJumpButtonDown = true));
    for (const name of ["pointerup", "pointercancel"]) element("jump").addEventListener(name, () => (this.#isJumpButtonDown = false));
    this.#followStick(element("stick"));
  }

  #followStick(stick: HTMLElement): void {
    const place = (event?: PointerEvent): void => {
      const { left, top, width } = stick.getBoundingClientRect();
      const radius = width / 2;
      if (event) this.#stick.set(event.clientX - left - radius, top + radius - event.clientY).divideScalar(radius).clampLength(0, 1);
      else this.#stick.set(0, 0);
      (stick.firstElementChild as HTMLElement).style.translate = `${this.#stick.x * radius * 0.6}px ${-this.#stick.y * radius * 0.6}px`;
    };
    stick.addEventListener("pointerdown", (event) => {
      stick.setPointerCapture(event.pointerId);
      place(event);
    });
    stick.addEventListener("pointermove", (event) => stick.hasPointerCapture(event.pointerId) && place(event));
    stick.addEventListener("lostpointercapture", () => place());
  }

  /** To the right and forwards, each from -1 to 1. */
  get movement(): Vector2 {
    const held = (...codes: string[]): number => Number(codes.some((code) => this.#keys.has(code)));
    return new Vector2(held("KeyD", "ArrowRight") - held("KeyA", "ArrowLeft"), held("KeyW", "ArrowUp") - held("KeyS", "ArrowDown")).add(this.#stick).clampScalar(-1, 1);
  }

  get isJumping(): boolean {
    return this.#isJumpButtonDown || this.#keys.has("Space");
  }

  /** Whether the player has asked to get in or out of the car since the last call. */
  takeCarRequest(): boolean {
    const wantsCar = this.#wantsCar;
    this.#wantsCar = false;
    return wantsCar;
  }
}
