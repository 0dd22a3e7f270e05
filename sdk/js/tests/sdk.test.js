// `@fogline/sdk` in Node.js, with a worker thread as its spare core.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { AXIS, Session } from "@fogline/sdk";

const at = (x, y, z) => ({ x, y, z });
const box = (x, y, z) => ({ kind: "box", size: at(x, y, z) });
const FLOOR = { kind: "static", shape: box(40, 1, 40), position: at(0, -0.5, 0) };

async function start(context) {
  const session = await Session.start({ spareCores: 1 });
  context.after(() => session.dispose());
  return session;
}

async function until(session, isDone) {
  for (let frames = 0; !isDone(); frames++) {
    assert.ok(frames < 1800, "gave up waiting");
    await sleep(16);
    session.frame();
  }
}

for (const pin of ["local", "thread"]) {
  test(`bodies fall, touch, join and answer queries, pinned ${pin}`, async (context) => {
    const session = await start(context);
    const physics = session.addPhysics("pile", { pin });
    const floor = physics.spawn(FLOOR);
    await until(session, () => physics.status().placement === pin);
    const ball = physics.spawn({ shape: { kind: "sphere", radius: 0.5 }, position: at(0, 1.5, 0), reportsTouches: true });
    const hung = physics.spawn({ shape: box(1, 1, 1), position: at(5, 5, 0), lockedAxes: AXIS.angular, linearDamping: 4 });
    physics.join({ kind: "rope", bodies: [floor, hung], frames: [{ position: at(5, 6.5, 0) }, {}], x: { isLimited: true, max: 2 } });
    const events = [];
    await until(session, () => events.push(...physics.events()) > 0 && physics.motion(hung).pose.position.y < 4.05);
    assert.deepEqual(events.map(({ kind, bodies }) => [kind, bodies.toSorted()]), [["touchBegan", [floor, ball]]]);
    assert.equal(physics.cast({ origin: at(0, 9, 0), direction: at(0, -1, 0) }).id, ball);
    assert.deepEqual(physics.overlap(box(1, 1, 1), { position: at(5, 4, 0) }), [hung]);
    assert.deepEqual([...physics.motions()].map(([id]) => id).sort(), [floor, ball, hung]);

    const character = physics.character({ radius: 0.3, height: 1.8, position: at(-5, 2, 0) });
    character.move(at(1, -5, 0), 1 / 60);
    assert.equal(character.ground, floor);
    const copy = session.loadPhysics("copy", physics.save());
    await until(session, () => copy.motion(hung));
    assert.ok(Math.abs(copy.motion(hung).pose.position.y - 4) < 0.1);
  });

  test(`an agent walks round an obstacle, pinned ${pin}`, async (context) => {
    const session = await start(context);
    const baked = session.bakeNavMesh({ kind: "heightfield", heights: new Float32Array(4), columns: 2, width: 20, depth: 20 });
    const mesh = session.loadNavMesh(baked.toBytes());
    assert.equal(mesh.path(at(-3, 0, 0), at(3, 0, 0), 0.3).length, 2);
    const crowd = session.addCrowd("crowd", mesh, { pin });
    await until(session, () => crowd.status().placement === pin);
    crowd.addBox(at(0, 1, 0), at(1, 2, 3));
    const agent = crowd.spawn({ position: at(-2, 0, 0), speed: 6 });
    crowd.setGoal(agent, { kind: "goTo", point: at(2, 0, 0) });
    let widest = 0;
    await until(session, () => {
      widest = Math.max(widest, Math.abs(crowd.motion(agent)?.pose.position.z ?? 0));
      return crowd.events().some(({ kind }) => kind === "arrived");
    });
    assert.ok(widest > 1.5, `${widest} m`);
  });

  test(`an agent jumps a gap, and a level changes under it, pinned ${pin}`, async (context) => {
    const session = await start(context);
    const slab = { kind: "heightfield", heights: new Float32Array(4), columns: 2, width: 10, depth: 10 };
    const builder = session.navMeshBuilder();
    builder.addLevel(slab);
    builder.addLevel(slab, { position: at(13, 0, 0), area: 2 });
    builder.addVolume({ kind: "prism", corners: [at(-1, 0, 2), at(1, 0, 2), at(1, 0, 5), at(-1, 0, 5)], bottom: -1, top: 1 }, 31);
    const mesh = builder.bake();
    const [from, to, costs] = [at(3, 0, 0), at(11, 0, 0), { 2: 4, 31: "forbidden" }];
    const jump = { from: at(4.5, 0, 0), to: at(8.5, 0, 0), seconds: 0.25 };
    const query = mesh.query({ radius: 0.3, costs, links: [jump], allowsPartial: true });
    assert.deepEqual([Math.round(10 * query.path(from, to).cost), query.path(from, to).links, query.path(to, from).isPartial], [155, [{ point: 1, link: 0 }], true]);
    assert.deepEqual([query.castRay(at(-4, 0, 3), at(4, 0, 3)).normal.x, query.castRay(from, at(0, 0, 0)).normal, query.areaAt(to)], [-1, undefined, 2]);
    assert.ok(query.randomPoint(to, 50).x > 8);

    const crowd = session.addCrowd("crowd", mesh, { pin });
    await until(session, () => crowd.status().placement === pin);
    assert.throws(() => crowd.addLink({ ...jump, cost: 0 }), /the cost of the link/);
    assert.throws(() => crowd.addLink({ from, to: at(99, 0, 0) }), { reason: "linkOffMesh" });
    crowd.setCosts(1, costs);
    const link = crowd.addLink(jump);
    const agent = crowd.spawn({ position: from, kind: 1 });
    const kinds = [];
    const untilArrived = () => until(session, () => kinds.push(...crowd.events().map(({ kind }) => kind)) && kinds.at(-1) === "arrived");
    crowd.setGoal(agent, { kind: "goTo", point: to });
    await untilArrived();
    assert.deepEqual(kinds.splice(0), ["linkStarted", "linkEnded", "arrived"]);
    crowd.removeLink(link);
    builder.addLevel(slab, { position: at(6, 0, 0) });
    crowd.setNavMesh(builder.bake());
    crowd.setGoal(agent, { kind: "goTo", point: from });
    await untilArrived();
    assert.deepEqual(kinds, ["arrived"]);

    const physics = session.addPhysics("crates");
    physics.spawn({ kind: "kinematic", shape: box(1, 2, 3), position: at(7, 1, 0) });
    crowd.avoidBodies(physics);
    await until(session, () => {
      const now = crowd.query(0.3);
      const isBlocked = now.castRay(from, to).normal !== undefined;
      now.dispose();
      return isBlocked;
    });
  });
}

test("bad input gets an error that names the cause, and changes nothing", async (context) => {
  const session = await start(context);
  const physics = session.addPhysics("pile");
  assert.throws(() => physics.spawn({ shape: { kind: "sphere", radius: -1 } }), { name: "FoglineError", code: "refused", message: /radius/ });
  assert.throws(() => physics.spawn({ shape: box(1, 1, 1), position: { x: 1, y: 2 } }), { reason: "notFinite" });
  assert.throws(() => physics.spawn({ shape: { kind: "blob" } }), /"blob" is no kind of shape/);
  assert.throws(() => physics.pin("moon"), /"moon" is none of auto, local/);
  assert.throws(() => physics.remove(7), { reason: "unknownObject" });
  assert.throws(() => session.addPhysics("pile"), /already has a group/);
  assert.throws(() => session.connect({ token: "secret", url: "ftp://gateway.invalid" }), /https/);
  await assert.rejects(Session.start({ targetFps: 0 }), /target_fps/);
  session.frame(1 / 60);
  assert.equal(physics.status().objects, 0);
});
