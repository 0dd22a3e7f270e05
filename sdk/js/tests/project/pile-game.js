// A character in a pit of boxes, which a paddle stirs. It draws nothing. With `?plain`, Rapier has no Fogline in it.

const query = new URLSearchParams(location.search);
if (!query.has("plain")) await import("./harness.js");
const RAPIER = await (query.has("plain") ? import("plain-rapier") : import("@dimforge/rapier3d-compat"));
await RAPIER.init();

const { ColliderDesc, RigidBodyDesc } = RAPIER;
const world = new RAPIER.World({ x: 0, y: -9.81, z: 0 });
const add = (body, collider) => world.createCollider(collider, world.createRigidBody(body)).parent();
add(RigidBodyDesc.fixed().setTranslation(0, -0.5, 0), ColliderDesc.cuboid(50, 0.5, 50));
for (const side of [-9, 9]) {
  add(RigidBodyDesc.fixed().setTranslation(side, 4, 0), ColliderDesc.cuboid(0.5, 4, 9.5));
  add(RigidBodyDesc.fixed().setTranslation(0, 4, side), ColliderDesc.cuboid(9.5, 4, 0.5));
}
const boxes = Array.from({ length: Number(query.get("boxes") ?? 2000) }, (_, index) => {
  const place = [0.58 * (index % 25) - 7, 0.58 * Math.floor(index / 500) + 0.9, 0.58 * (Math.floor(index / 25) % 20) - 7.5];
  return add(RigidBodyDesc.dynamic().setTranslation(...place), ColliderDesc.cuboid(0.25, 0.25, 0.25).setMass(1));
});
const paddle = add(RigidBodyDesc.kinematicVelocityBased().setTranslation(0, 0.2, -2).setAngvel({ x: 0, y: 0.5, z: 0 }), ColliderDesc.cuboid(4.5, 0.2, 0.2));
const player = add(RigidBodyDesc.kinematicPositionBased().setTranslation(0, 1, 6), ColliderDesc.capsule(0.5, 0.4));
const controller = world.createCharacterController(0.01);
controller.setApplyImpulsesToDynamicBodies(true);
controller.setCharacterMass(80);

const game = { world, boxes, paddle, frames: 0, physicsMs: 0, isPaused: false };
globalThis.game = game;

function step() {
  const from = player.translation();
  const toward = (target, at) => Math.min(Math.max(2 * (target - at), -2), 2) / 60;
  controller.computeColliderMovement(player.collider(0), { x: toward(4 * Math.sin(game.frames / 100), from.x), y: -1 / 60, z: toward(3.5, from.z) });
  const by = controller.computedMovement();
  player.setNextKinematicTranslation({ x: from.x + by.x, y: from.y + by.y, z: from.z + by.z });
  world.step();
}

requestAnimationFrame(function frame() {
  requestAnimationFrame(frame);
  if (game.isPaused) return;
  const began = performance.now();
  step();
  game.physicsMs += performance.now() - began;
  game.frames++;
});
