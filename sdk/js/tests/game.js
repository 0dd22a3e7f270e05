// What the stand-in's tests in Node.js share. Each release of Rapier is loaded twice: once plain, and once with Fogline.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import * as fogline from "@fogline/rapier/control";
import { install } from "@fogline/rapier/install";

export const RELEASES = { "0.19": "rapier-0.19", "0.20": "rapier-0.20", "0.21": "@dimforge/rapier3d-compat" };
const FRAME_MS = 1000 / 60;

fogline.configure({ spareCores: 1 });

export async function load(release) {
  const url = import.meta.resolve(RELEASES[release]);
  const [plain, standIn] = await Promise.all([import(`${url}?plain`), import(url)]);
  install(standIn);
  await Promise.all([plain.init(), standIn.init(), fogline.session()]);
  return { plain, standIn };
}

export const at = (x, y, z) => ({ x, y, z });
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z);

export class Game {
  collisions = [];
  forces = [];
  #dueMs = 0;

  /** A floor and nothing else. Only a game with a `pin` is held to real time. */
  constructor(rapier, pin) {
    this.rapier = rapier;
    this.pin = pin;
    this.world = new rapier.World(at(0, -9.81, 0));
    this.queue = new rapier.EventQueue(true);
    this.floor = this.world.createCollider(rapier.ColliderDesc.cuboid(100, 0.5, 100).setTranslation(0, -0.5, 0));
    if (pin) fogline.pin(pin, this.world);
  }

  get isOffloaded() {
    return (fogline.status(this.world)?.placement ?? "local") !== "local";
  }

  /** A body of 1 kg, which is a cube of 1 m unless it is given a collider. */
  add(position, { body = this.rapier.RigidBodyDesc.dynamic(), collider = this.rapier.ColliderDesc.cuboid(0.5, 0.5, 0.5) } = {}) {
    const added = this.world.createRigidBody(body.setTranslation(position.x, position.y, position.z));
    this.world.createCollider(collider.setMass(1), added);
    return added;
  }

  async frame() {
    if (this.pin) {
      await sleep(Math.max(this.#dueMs - performance.now(), 0));
      this.#dueMs = Math.max(this.#dueMs, performance.now() - FRAME_MS) + FRAME_MS;
    }
    this.world.step(this.queue);
    this.queue.drainCollisionEvents((...event) => this.collisions.push(event));
    this.queue.drainContactForceEvents((event) => this.forces.push(event.totalForceMagnitude()));
  }

  async play(seconds, eachFrame = () => {}) {
    for (let frame = 0; frame < Math.round(60 * seconds); frame++) {
      eachFrame(frame);
      await this.frame();
    }
  }

  /** Plays until the bodies on screen have had these seconds, however long a spare core keeps them waiting. */
  async simulate(seconds) {
    if (!this.pin) return this.play(seconds);
    const end = fogline.status(this.world).time + seconds;
    await this.until(() => fogline.status(this.world).time >= end);
  }

  async until(isDone) {
    for (let frames = 0; !isDone(); frames++) {
      assert.ok(frames < 1800, `gave up waiting: ${fogline.status(this.world)?.reason}, ${fogline.localReason(this.world)}`);
      await this.frame();
    }
  }

  assertPlaced(body, placement) {
    if (this.pin) assert.equal(fogline.placement(body), placement);
  }
}

/** Plays a trial in plain Rapier, and then on a spare core. */
export async function hereAndThere({ plain, standIn }, trial) {
  const outcomes = [];
  for (const game of [new Game(plain), new Game(standIn, "thread")]) {
    await game.until(() => !game.pin || game.isOffloaded);
    outcomes.push(await trial(game, game.rapier));
    assert.equal(fogline.localReason(game.world), undefined);
    game.world.free();
  }
  return outcomes;
}

export function assertAlike([here, there], metres) {
  for (const name in here) assert.ok(distance(here[name], there[name]) < metres, `${name} is at ${JSON.stringify(there[name])}, against ${JSON.stringify(here[name])}`);
}
