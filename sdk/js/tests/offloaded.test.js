// Each call does to a body on a spare core what it does in plain Rapier.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import * as fogline from "@fogline/rapier/control";

import { assertAlike, at, distance, Game, hereAndThere, load, RELEASES } from "./game.js";

const positions = (bodies) => Object.fromEntries(Object.entries(bodies).map(([name, body]) => [name, body.translation()]));
const QUARTER_TURN = { x: 0, y: 0, z: Math.SQRT1_2, w: Math.SQRT1_2 };

/** Each is done to a plank that floats at rest. */
const CALLS = {
  applyImpulse: (body) => body.applyImpulse(at(0, 0, 2), true),
  applyImpulseAtPoint: (body) => body.applyImpulseAtPoint(at(0, 0.5, 0), { ...body.translation(), z: 0.2 }, true),
  applyTorqueImpulse: (body) => body.applyTorqueImpulse(at(0, 0, 0.2), true),
  setLinvel: (body) => body.setLinvel(at(0, 1, 2), true),
  setAngvel: (body) => body.setAngvel(at(0, 0, 2), true),
  addForce: (body) => body.addForce(at(0, 0, 3), true),
  addTorque: (body) => body.addTorque(at(0, 0, 0.3), true),
  addForceAtPoint: (body) => body.addForceAtPoint(at(0, 0, 3), body.translation(), true),
  setTranslation: (body) => body.setTranslation({ ...body.translation(), z: 7 }, true),
  setRotation: (body) => body.setRotation(QUARTER_TURN, true),
  setGravityScale: (body) => body.setGravityScale(3, true),
  lockTranslations: (body) => (body.lockTranslations(true, true), body.setGravityScale(1, true)),
  setEnabled: (body) => (body.setGravityScale(1, true), body.setEnabled(false)),
  setBodyType: (body, { RigidBodyType }) => (body.setBodyType(RigidBodyType.KinematicVelocityBased, true), body.setLinvel(at(0, 0, 1), true)),
  setHalfExtents: (body) => (body.collider(0).setHalfExtents(at(1, 1, 0.2)), body.setGravityScale(3, true)),
  setSensor: (body) => (body.collider(0).setSensor(true), body.setLinvel(at(0, -3, 0), true)),
  setCollisionGroups: (body) => (body.collider(0).setCollisionGroups(0), body.setLinvel(at(0, -3, 0), true)),
  lockRotations: (body) => (body.lockRotations(false, true), body.setAngvel(at(0, 0, 2), true)),
  sleep: (body) => (body.setLinvel(at(0, 0, 3), true), body.sleep()),
};

for (const release in RELEASES) {
  const modules = await load(release);

  describe(`Rapier ${release}`, { concurrency: false }, () => {
    test("no call on an offloaded body is dropped", async () => {
      const outcomes = await hereAndThere(modules, async (game, rapier) => {
        const plank = (index) => game.add(at(5 * index - 45, 3, 0), { body: rapier.RigidBodyDesc.dynamic().setGravityScale(0), collider: rapier.ColliderDesc.cuboid(1, 0.2, 0.2) });
        const planks = Object.keys(CALLS).map((_, index) => plank(index));
        await game.simulate(0.5);
        const ends = {};
        Object.entries(CALLS).forEach(([name, call], index) => {
          game.assertPlaced(planks[index], "offloaded");
          planks[index].wakeUp();
          call(planks[index], rapier);
          ends[`the velocity after ${name}`] = planks[index].linvel();
        });
        await game.simulate(1);
        Object.keys(CALLS).forEach((name, index) => {
          const [{ x, y, z }, turn] = [planks[index].translation(), planks[index].rotation()];
          ends[name] = at(x, y, z);
          ends[`the turn after ${name}`] = at(turn.x * turn.w, turn.y * turn.w, turn.z * turn.w);
        });
        return ends;
      });
      assertAlike(outcomes, 0.3);
    });

    test("an offloaded body keeps its type, its mass and its place in queries", async () => {
      const outcomes = await hereAndThere(modules, async (game, { Ray, QueryFilterFlags, World }) => {
        const crate = game.add(at(0, 0.5, 0));
        await game.play(0.4);
        game.assertPlaced(crate, "offloaded");
        const ray = new Ray(at(0, 5, 0), at(0, -1, 0));
        const hit = (flags) => game.world.castRay(ray, 100, true, flags)?.collider.handle;
        const filters = [undefined, QueryFilterFlags.ONLY_DYNAMIC, QueryFilterFlags.EXCLUDE_DYNAMIC, QueryFilterFlags.ONLY_KINEMATIC];
        const inQuery = [];
        const rounded = (values) => values.map((value) => Math.round(100 * value) + 0);
        game.world.intersectionsWithPoint(crate.translation(), (collider) => {
          const body = collider.parent();
          return inQuery.push(rounded([body.velocityAtPoint(at(1, 1, 1)).x, body.userForce().x, ...body.effectiveWorldInvInertia().elements])) > 0;
        });
        const answers = [inQuery, crate.isDynamic(), crate.isKinematic(), crate.bodyType(), crate.mass(), filters.map(hit), crate.effectiveInvMass().x];
        const pairs = [];
        game.world.contactPairsWith(crate.collider(0), (other) => game.world.contactPair(crate.collider(0), other, (manifold) => pairs.push([other.handle, Math.round(Math.abs(manifold.normal().y))])));
        return [answers, pairs, World.restoreSnapshot(game.world.takeSnapshot()).getRigidBody(crate.handle).isDynamic()];
      });
      assert.deepEqual(outcomes[1], outcomes[0]);
    });

    test("each touch begins and ends once, wherever it happens", async () => {
      const outcomes = await hereAndThere(modules, async (game, { ActiveEvents, ColliderDesc }) => {
        const events = ActiveEvents.COLLISION_EVENTS | ActiveEvents.CONTACT_FORCE_EVENTS;
        game.world.createCollider(ColliderDesc.cuboid(2, 0.1, 2).setSensor(true).setTranslation(0, 2, 0));
        const ball = game.add(at(0, 3.5, 0), { collider: ColliderDesc.ball(0.5).setActiveEvents(events) });
        await game.simulate(1.2);
        for (const [pin, isOffloaded] of [["local", false], ["thread", true]]) {
          fogline.pin(pin, game.world);
          await game.until(() => !game.pin || game.isOffloaded === isOffloaded);
          await game.play(0.3);
        }
        await game.play(1);
        game.world.removeRigidBody(ball);
        await game.play(0.3);
        return [game.collisions.map(([first, second, hasStarted]) => [first + second, hasStarted]), game.forces.length > 0];
      });
      assert.equal(outcomes[0][0].length, 4);
      assert.deepEqual(outcomes[1], outcomes[0]);
    });

    test("a body that is made in a sensor enters it once, and a callback that throws loses no event", async () => {
      const outcomes = await hereAndThere(modules, async (game, { ActiveEvents, ColliderDesc }) => {
        game.world.createCollider(ColliderDesc.cuboid(9, 2, 9).setSensor(true).setActiveEvents(ActiveEvents.COLLISION_EVENTS));
        await game.simulate(1.2);
        const crates = [game.add(at(0, 0.5, 0)), game.add(at(3, 0.5, 0))];
        await game.simulate(1.5);
        for (const crate of crates) game.world.removeRigidBody(crate);
        game.world.step(game.queue);
        game.queue.drainCollisionEvents((...event) => assert.fail(String(game.collisions.push(event))));
        return game.collisions.map(([, , hasStarted]) => hasStarted);
      });
      assert.deepEqual(outcomes, [[true, true, false, false], [true, true, false, false]]);
    });

    test("a world from a snapshot keeps its ground, and a player who is teleported ploughs through nothing", async () => {
      const { RigidBodyDesc, World } = modules.standIn;
      const game = new Game(modules.standIn, "thread");
      const handles = [game.add(at(15, 0.5, 0)), game.add(at(0, 0.5, 0), { body: RigidBodyDesc.kinematicPositionBased() })].map((body) => body.handle);
      game.world = World.restoreSnapshot(game.world.takeSnapshot());
      const [crate, player] = handles.map((handle) => game.world.getRigidBody(handle));
      fogline.pin("thread", game.world);
      fogline.keepLocal(player);
      await game.until(() => game.isOffloaded);
      await game.simulate(0.3);
      player.setTranslation(at(30, 0.5, 0), true);
      await game.simulate(0.7);
      game.assertPlaced(crate, "offloaded");
      assert.ok(distance(crate.translation(), at(15, 0.5, 0)) < 0.02);
      game.world.free();
    });

    test("joints, motors and shapes act alike", async () => {
      const outcomes = await hereAndThere(modules, async (game, { ColliderDesc, JointData, RigidBodyDesc }) => {
        const hang = (x, data, change = () => {}) => {
          const hook = game.world.createRigidBody(RigidBodyDesc.fixed().setTranslation(x, 6, 0));
          const load = game.add(at(x + 1, 6, 0), { body: RigidBodyDesc.dynamic().setLinearDamping(5).setAngularDamping(5) });
          change(game.world.createImpulseJoint(data, hook, load, true));
          return load;
        };
        const [none, left] = [at(0, 0, 0), at(-1, 0, 0)];
        const heights = Float32Array.from({ length: 9 }, (_, index) => (index < 6 ? 2 : 1));
        game.world.createCollider(ColliderDesc.heightfield(2, 2, heights, at(8, 1, 8)).setTranslation(0, 0, 20));
        const bodies = {
          rope: hang(-20, JointData.rope(1.5, none, none)),
          spring: hang(-10, JointData.spring(1, 30, 3, none, none)),
          ball: hang(0, JointData.spherical(none, left)),
          limited: hang(10, JointData.revolute(none, left, at(0, 0, 1)), (joint) => joint.setLimits(-0.5, 0.5)),
          motor: hang(20, JointData.revolute(none, left, at(0, 0, 1)), (joint) => joint.configureMotorPosition(1, 500, 50)),
          slider: hang(30, JointData.prismatic(none, left, at(0, 1, 0)), (joint) => joint.setLimits(-1, 1)),
          onHeights: game.add(at(-2, 3, 22)),
          cylinder: game.add(at(0, 1, -10), { collider: ColliderDesc.roundCylinder(0.3, 0.5, 0.1) }),
        };
        await game.simulate(2.5);
        for (const body of Object.values(bodies)) game.assertPlaced(body, "offloaded");
        return positions(bodies);
      });
      assertAlike(outcomes, 0.12);
    });

    test("a character controller shoves crates, and a vehicle drives, with no lag", async () => {
      const outcomes = await hereAndThere(modules, async (game, { ColliderDesc, RigidBodyDesc }) => {
        const player = game.add(at(0, 0.95, 0), { body: RigidBodyDesc.kinematicPositionBased(), collider: ColliderDesc.capsule(0.5, 0.4) });
        const controller = game.world.createCharacterController(0.02);
        controller.setApplyImpulsesToDynamicBodies(true);
        controller.setCharacterMass(80);
        const crate = game.add(at(4, 0.5, 0), { body: RigidBodyDesc.dynamic().lockRotations() });
        const distant = game.add(at(-30, 0.5, 0));
        const car = game.add(at(0, 0.7, 30), { collider: ColliderDesc.cuboid(1, 0.2, 0.6) });
        const vehicle = game.world.createVehicleController(car);
        [at(0.8, 0, 0.6), at(0.8, 0, -0.6), at(-0.8, 0, 0.6), at(-0.8, 0, -0.6)].forEach((corner, wheel) => {
          vehicle.addWheel(corner, at(0, -1, 0), at(0, 0, 1), 0.4, 0.3);
          vehicle.setWheelSuspensionStiffness(wheel, 30);
          vehicle.setWheelEngineForce(wheel, 0.5);
        });
        await game.play(2.5, () => {
          controller.computeColliderMovement(player.collider(0), at(0.05, 0, 0));
          const [from, by] = [player.translation(), controller.computedMovement()];
          player.setNextKinematicTranslation(at(from.x + by.x, from.y + by.y, from.z + by.z));
          vehicle.updateVehicle(1 / 60);
        });
        game.assertPlaced(car, "near");
        game.assertPlaced(distant, "offloaded");
        assert.ok(crate.translation().x > 5 && Math.abs(car.translation().x) > 2);
        return positions({ player, car });
      });
      assertAlike(outcomes, 0.5);
    });

    test("the game carries on from the screen when its Web Worker dies", async () => {
      const game = new Game(modules.standIn, "thread");
      const drifter = game.add(at(0, 5, 0), { body: modules.standIn.RigidBodyDesc.dynamic().setGravityScale(0).setLinvel(1, 0, 0) });
      const resting = game.add(at(0, 0.5, 9));
      await game.until(() => game.isOffloaded);
      await game.play(0.3);
      const from = drifter.translation().x;
      (await fogline.session()).killSpareCores();
      await game.until(() => !game.isOffloaded);
      fogline.pin("local", game.world);
      await game.play(1);
      assert.ok(drifter.isDynamic() && drifter.translation().x - from > 0.95 && distance(drifter.linvel(), at(1, 0, 0)) < 0.05);
      assert.ok(distance(resting.translation(), at(0, 0.5, 9)) < 0.02);
      game.world.free();
    });

    test("a sleeper stays asleep through each move, and wakes when it is struck", async () => {
      const outcomes = await hereAndThere(modules, async (game, { RigidBodyDesc }) => {
        const [hovering, lower, upper] = [at(0, 3, 0), at(9, 0.5, 0), at(9, 1.5, 0)].map((place) => game.add(place, { body: RigidBodyDesc.dynamic().setSleeping(true) }));
        for (const [pin, isOffloaded] of [["thread", true], ["local", false]]) {
          fogline.pin(pin, game.world);
          await game.until(() => !game.pin || game.isOffloaded === isOffloaded);
          await game.play(0.4);
        }
        const rested = hovering.translation();
        game.add(at(0, 4.5, 0));
        lower.setLinvel(at(0, 0, 12), true);
        await game.play(1.5);
        return { rested, struck: at(0, hovering.translation().y, 0), upper: at(0, upper.translation().y, 0) };
      });
      assertAlike(outcomes, 0.1);
    });

    test("what a worker lacks stays in the game, and says why", async () => {
      const { ColliderDesc, RigidBodyDesc } = modules.standIn;
      const game = new Game(modules.standIn, "thread");
      const dominant = game.add(at(0, 0.5, 0), { body: RigidBodyDesc.dynamic().setDominanceGroup(2) });
      const bouncy = game.add(at(20, 0.5, 0), { collider: ColliderDesc.ball(0.5).setRestitution(1.5) });
      const [neighbour, plain] = [game.add(at(1.5, 0.5, 0)), game.add(at(40, 0.5, 0))];
      await game.until(() => game.isOffloaded);
      await game.play(0.3);
      assert.deepEqual([dominant, bouncy, neighbour, plain].map(fogline.placement), ["near", "near", "near", "offloaded"]);
      assert.match(`${fogline.localReason(dominant)}; ${fogline.localReason(bouncy)}`, /dominance.*; .*restitution/);
      game.world.createCollider(ColliderDesc.polyline(Float32Array.of(0, 9, 0, 1, 9, 0)));
      await game.until(() => !game.isOffloaded);
      assert.match(fogline.localReason(game.world), /polyline/);
      game.world.free();
    });
  });
}
