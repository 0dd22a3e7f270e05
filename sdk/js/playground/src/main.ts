// A minute to knock down all that you can, on foot, by car or with cannonballs.
//
// The game is written for plain Rapier. The plug-in in vite.config.js is what offloads it.

import RAPIER from "@dimforge/rapier3d-compat";
import * as THREE from "three";

import { Car } from "./car.js";
import { Onlookers } from "./crowd.js";
import { element, hasTouchScreen } from "./dom.js";
import { Input } from "./input.js";
import { Level } from "./level.js";
import { Panel } from "./panel.js";
import { View } from "./view.js";
import { Walker } from "./walker.js";

const ROUND_SECONDS = 60;
const STEP_SECONDS = 1 / 60;
/** A frame that would need more steps than this plays in slow motion. */
const MAX_STEPS = 3;
const THROW_SPEED = 32;
const GRAVITY = 9.81;
const HINT = hasTouchScreen ? "Knock it all down. Tap to throw." : "Knock it all down. WASD moves, Space jumps or brakes, E takes the car, and a click throws.";

await RAPIER.init();
const world = new RAPIER.World({ x: 0, y: -GRAVITY, z: 0 });
const view = new View();
const input = new Input();
const panel = new Panel(world);
const level = new Level(world, view);
const walker = new Walker(world, view);
const car = new Car(world, view);
let onlookers: Onlookers | undefined;
void Onlookers.start(view).then((started) => (onlookers = started));

let isDriving = false;
/** The clock starts when the first piece is down. */
let secondsLeft = ROUND_SECONDS;
let owedSeconds = 0;
let lastFrameMs: number | undefined;

const playerPosition = (): THREE.Vector3 => new THREE.Vector3().copy((isDriving ? car : walker).body.translation());

function startRound(): void {
  isDriving = false;
  secondsLeft = ROUND_SECONDS;
  walker.place({ x: 0, y: 1, z: 13 });
  car.place({ x: 4.5, y: 1, z: 12 });
  element("hint").textContent = HINT;
}

/** Throws a ball that comes down on what is under a point of the screen. */
function throwAt(point: THREE.Vector2): void {
  const caster = new THREE.Raycaster();
  caster.setFromCamera(point, view.camera);
  const hit = world.castRay(new RAPIER.Ray(caster.ray.origin, caster.ray.direction), 70, true, RAPIER.QueryFilterFlags.EXCLUDE_KINEMATIC);
  const from = playerPosition().add({ x: 0, y: 1.8, z: 0 });
  const way = caster.ray.at(hit?.timeOfImpact ?? 70, new THREE.Vector3()).sub(from);
  const seconds = Math.max(way.length() / THROW_SPEED, 0.1);
  level.throwBall(from, way.divideScalar(seconds).add({ x: 0, y: (GRAVITY * seconds) / 2, z: 0 }));
}

function step(): void {
  const began = performance.now();
  if (!isDriving) walker.step(input, STEP_SECONDS);
  car.step(isDriving ? input.movement : new THREE.Vector2(), !isDriving || input.isJumping, STEP_SECONDS);
  world.step();
  const end = began + (performance.now() - began) * panel.slowdown;
  while (performance.now() < end);
}

function keepScore(elapsed: number): void {
  if (secondsLeft === 0) return;
  if (level.down > 0) secondsLeft = Math.max(secondsLeft - elapsed, 0);
  element("score").textContent = String(level.down);
  element("clock").textContent = `${Math.ceil(secondsLeft)} s`;
  if (secondsLeft === 0) element("hint").textContent = `Time! You knocked down ${Math.round((100 * level.down) / level.boxes.length)}%. Play again from the panel.`;
}

function frame(nowMs: number): void {
  const elapsed = Math.min((nowMs - (lastFrameMs ?? nowMs)) / 1000, 1);
  lastFrameMs = nowMs;
  if (input.takeCarRequest()) {
    walker.place(isDriving ? playerPosition().add({ x: 0, y: 2, z: 0 }) : undefined);
    isDriving = !isDriving;
  }
  input.throws.splice(0).forEach(throwAt);
  // Rounding gives each frame of a 60 Hz screen exactly one step.
  owedSeconds = Math.min(owedSeconds + elapsed, MAX_STEPS * STEP_SECONDS);
  for (; owedSeconds > STEP_SECONDS / 2; owedSeconds -= STEP_SECONDS) step();
  onlookers?.frame(playerPosition(), elapsed);
  level.draw((body) => panel.tint(body));
  walker.draw();
  car.draw();
  view.draw(playerPosition(), elapsed);
  keepScore(elapsed);
  panel.frame();
  requestAnimationFrame(frame);
}

element("again").addEventListener("click", () => {
  level.build();
  level.down = 0;
  startRound();
});
startRound();
requestAnimationFrame(frame);
