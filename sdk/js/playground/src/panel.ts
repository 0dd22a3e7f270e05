// The panel, which shows the frame rate and where each body runs, and makes life hard for Fogline.

import type RAPIER from "@dimforge/rapier3d-compat";
import * as fogline from "@fogline/rapier/control";
import { Color } from "three";

import { element } from "./dom.js";

const PLACES = {
  local: { name: "in the game", colour: "#e07a5f" },
  near: { name: "near you, in the game", colour: "#f59e0b" },
  thread: { name: "in a Web Worker", colour: "#34c77b" },
  server: { name: "on a server", colour: "#3b9cf6" },
};
type Place = keyof typeof PLACES;

const COLOURS = new Map(Object.entries(PLACES).map(([place, { colour }]) => [place, new Color(colour)]));
const LINKS: Record<string, { rtt?: number; loss?: number }> = { good: {}, fair: { rtt: 0.08, loss: 0.02 }, bad: { rtt: 0.25, loss: 0.1 } };
/** How long a server stays cut off. */
const CUT_MS = 4000;
const REFRESH_MS = 500;

/** Asks the development server, which stands for the game's backend. */
async function fetchCredentials(last: fogline.Credentials | undefined): Promise<fogline.Credentials> {
  const answer = (await (await fetch(`/credentials?session=${encodeURIComponent(last?.session ?? "")}`)).json()) as fogline.Credentials & { error?: string };
  if (answer.error) throw new Error(answer.error);
  return answer;
}

export class Panel {
  #frames = 0;
  #refreshedMs = performance.now();
  #outage = "";
  #isCutOff = false;
  #colours = element<HTMLInputElement>("colours");

  constructor(private readonly world: RAPIER.World) {
    fogline.configure({ credentials: fetchCredentials });
    fogline.onEvent((event) => {
      if (event.kind === "connected") this.#outage = "";
      if (event.kind === "disconnected" || event.kind === "rejected") this.#outage = event.reason;
    });
    element<HTMLDetailsElement>("panel").open = innerWidth > 700;
    const pin = element<HTMLSelectElement>("pin");
    pin.addEventListener("change", () => fogline.pin(pin.value as fogline.Pin));
    element("link").addEventListener("change", () => void this.#setLink());
    element("cut").addEventListener("click", () => void this.#cut());
  }

  /** How many times slower the device is to seem. */
  get slowdown(): number {
    return element<HTMLInputElement>("slowdown").valueAsNumber;
  }

  async #setLink(): Promise<void> {
    (await fogline.session())?.emulate(this.#isCutOff ? { loss: 1 } : (LINKS[element<HTMLSelectElement>("link").value] ?? {}));
  }

  async #cut(): Promise<void> {
    (await fogline.session())?.killSpareCores();
    this.#isCutOff = true;
    await this.#setLink();
    await new Promise((resolve) => setTimeout(resolve, CUT_MS));
    this.#isCutOff = false;
    await this.#setLink();
  }

  #worldPlace(): Place {
    const placement = fogline.status(this.world)?.placement ?? "local";
    return placement === "local" || placement === "thread" ? placement : "server";
  }

  #placeOf(body: RAPIER.RigidBody): Place {
    const placement = fogline.placement(body);
    return placement === "offloaded" ? this.#worldPlace() : placement;
  }

  /** The colour of where a body runs, unless it is to keep its own. */
  tint(body: RAPIER.RigidBody): Color | undefined {
    const place = this.#placeOf(body);
    return this.#colours.checked && place !== "local" ? COLOURS.get(place) : undefined;
  }

  frame(): void {
    this.#frames++;
    const sinceMs = performance.now() - this.#refreshedMs;
    if (sinceMs < REFRESH_MS) return;
    element("fps").textContent = ((1000 * this.#frames) / sinceMs).toFixed(0);
    this.#frames = 0;
    this.#refreshedMs += sinceMs;
    element("place").textContent = PLACES[this.#worldPlace()].name;
    const status = fogline.status(this.world);
    const reason = fogline.localReason(this.world) ?? (status?.cause === "notConnected" ? `there is no server (${this.#outage})` : status?.reason);
    element("reason").textContent = reason ? `Because ${reason}.${status?.lag ? ` Lag: ${Math.round(1000 * status.lag)} ms.` : ""}` : "";
    const places = this.world.bodies.getAll().map((body) => this.#placeOf(body));
    element("legend").replaceChildren(
      ...Object.entries(PLACES).map(([place, { name, colour }]) => {
        const item = document.createElement("li");
        item.style.setProperty("--colour", colour);
        item.textContent = `${places.filter((other) => other === place).length} ${name}`;
        return item;
      }),
    );
  }
}
