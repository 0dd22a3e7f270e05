// Makes the same random calls on plain Rapier and on the stand-in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTask } from "node:timers/promises";

import * as fogline from "@fogline/rapier/control";

import { BODY_MOTION_CALLS, BODY_STRUCTURE_CALLS, COLLIDER_CALLS, JOINT_CALLS } from "../rapier/dist/calls.js";
import { at, distance, Game, load, RELEASES } from "./game.js";

/** A linear congruential generator, from 0 to 1. */
const generator = (seed) => () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;

function act(game, bodies, random) {
  const { ActiveEvents, ColliderDesc, JointData, RigidBodyDesc, RigidBodyType } = game.rapier;
  const pick = (items) => items[Math.floor(random() * items.length)];
  const vector = (size) => at(size * (random() - 0.5), size * random(), size * (random() - 0.5));
  const [body, other] = [pick(bodies), pick(bodies)];
  const add = () => {
    const collider = pick([ColliderDesc.ball(0.4), ColliderDesc.cuboid(0.5, 0.3, 0.4), ColliderDesc.capsule(0.3, 0.3), ColliderDesc.cone(0.4, 0.4)]);
    const { x, y, z } = vector(6);
    collider.setActiveEvents(ActiveEvents.COLLISION_EVENTS | ActiveEvents.CONTACT_FORCE_EVENTS);
    bodies.push(game.add(at(x, y + 1, z), { body: RigidBodyDesc.dynamic().setCanSleep(random() < 0.8), collider }));
  };
  if (bodies.length < 6) return add();
  pick([
    add,
    add,
    () => game.world.removeRigidBody(bodies.splice(bodies.indexOf(body), 1)[0]),
    () => body.applyImpulse(vector(4), true),
    () => body.applyTorqueImpulse(vector(0.2), random() < 0.5),
    () => body.setLinvel(vector(4), true),
    () => body.setTranslation({ ...vector(6), y: 4 }, true),
    () => (body.resetForces(true), body.addForce(vector(2), true)),
    () => body.setBodyType(pick([RigidBodyType.Dynamic, RigidBodyType.Dynamic, RigidBodyType.Fixed, RigidBodyType.KinematicPositionBased]), true),
    () => body.setLinearDamping(random()),
    () => body.collider(0).setFriction(random()),
    () => body.collider(0).setDensity(1 + random()),
    () => body.sleep(),
    () => game.world.createCollider(ColliderDesc.ball(0.2).setTranslation(0.4, 0, 0), body),
    () => body !== other && game.world.createImpulseJoint(JointData.rope(20, at(0, 0, 0), at(0, 0, 0)), body, other, true),
  ])();
}

const stateOf = (body) => [body.translation(), body.rotation(), body.linvel(), body.angvel()].map((value) => ({ ...value })).concat(body.isSleeping(), body.bodyType(), body.mass());

for (const release in RELEASES) {
  const { plain, standIn } = await load(release);

  test(`while local, the stand-in is exactly Rapier ${release}`, async () => {
    for (let seed = 1; seed <= 4; seed++) {
      const plays = [plain, standIn].map((rapier) => ({ game: new Game(rapier), bodies: [], random: generator(seed) }));
      for (const play of plays) play.game.queue = new play.game.rapier.EventQueue(seed % 2 === 0);
      fogline.pin("local", plays[1].game.world);
      for (let frame = 0; frame < 300; frame++) {
        for (const { game, bodies, random } of plays) {
          act(game, bodies, random);
          // A step whose events are not drained shows whether the queue keeps them.
          if (random() < 0.2) game.world.step(game.queue);
          await game.frame();
        }
        await nextTask();
        const [expected, actual] = plays.map(({ game, bodies }) => [bodies.map(stateOf), game.collisions.splice(0), game.forces.splice(0)]);
        assert.deepEqual(actual, expected, `seed ${seed}, frame ${frame}`);
      }
      assert.ok(fogline.status(plays[1].game.world).objects > 6);
      for (const { game } of plays) game.world.free();
    }
  });

  test(`random calls on an offloaded world of Rapier ${release} leave it whole`, async () => {
    const [game, bodies, random] = [new Game(standIn, "thread"), [], generator(9)];
    await game.until(() => game.isOffloaded);
    await game.play(4, () => act(game, bodies, random));
    assert.ok(game.isOffloaded, fogline.localReason(game.world));
    for (const body of bodies) body.resetForces(true);
    await game.play(0.3);
    const shown = bodies.map((body) => [body.bodyType(), body.translation(), distance(body.linvel(), at(0, 0, 0))]);
    fogline.pin("local", game.world);
    let frames = 0;
    await game.until(() => ++frames && !game.isOffloaded);
    bodies.forEach((body, index) => {
      const [type, position, speed] = shown[index];
      assert.equal(body.bodyType(), type);
      assert.ok(distance(body.translation(), position) < 0.3 + ((speed + frames / 6) * frames) / 60, `body ${index} has leapt`);
    });
    await game.play(0.1);
    for (const body of bodies) game.world.removeRigidBody(body);
    await game.play(0.1);
    const touching = new Set();
    for (const [first, second, hasStarted] of game.collisions) {
      const pair = String([first, second].sort());
      assert.equal(touching.has(pair), !hasStarted, "a touch has begun or ended twice");
      touching[hasStarted ? "add" : "delete"](pair);
    }
    assert.deepEqual([game.collisions.length > 20, touching.size], [true, 0]);
    game.world.free();
  });

  test(`every method of Rapier ${release} that changes something is followed`, () => {
    const changes = /^(set|add|apply|lock|reset|enable|configure|recompute|sleep|wakeUp)(?!itional)/;
    const followed = [
      [[plain.RigidBody], [...BODY_MOTION_CALLS, ...BODY_STRUCTURE_CALLS]],
      [[plain.Collider], COLLIDER_CALLS],
      [[plain.ImpulseJoint, plain.UnitImpulseJoint, plain.SphericalImpulseJoint], JOINT_CALLS],
    ];
    for (const [classes, names] of followed) {
      const methods = classes.flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype));
      assert.deepEqual(methods.filter((name) => changes.test(name) && !names.includes(name)), []);
    }
  });
}
