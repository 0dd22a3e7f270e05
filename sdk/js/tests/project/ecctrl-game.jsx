// A game on the ecctrl character controller, which floats a dynamic capsule on casts and impulses.

import { Canvas } from "@react-three/fiber";
import { CuboidCollider, Physics, RigidBody, useRapier } from "@react-three/rapier";
import { Ecctrl } from "ecctrl";
import { useEffect, useRef } from "react";
import { createRoot } from "react-dom/client";

import { until } from "./harness.js";

const STILL = { x: 0, y: 0, z: 0 };

function Scene() {
  const { world } = useRapier();
  const [player, crate, distant] = [useRef(), useRef(), useRef()];
  useEffect(() => {
    globalThis.game = {
      world,
      body: () => distant.current,
      async trial() {
        const { body } = player.current;
        body.setTranslation({ x: 0, y: 1, z: 0 }, true);
        body.setLinvel(STILL, true);
        crate.current.setTranslation({ x: 0, y: 0.75, z: -4 }, true);
        crate.current.setLinvel(STILL, true);
        await until("the player stands", () => player.current.isOnGround);
        player.current.setMovement({ forward: true, run: true });
        await until("the crate has been shoved", () => crate.current.translation().z < -5);
        player.current.setMovement({ forward: false, run: false });
        return { isUpright: player.current.bodyYAxis.y > 0.9, isInGame: globalThis.fogline.placement(body) !== "offloaded" };
      },
    };
  });
  return (
    <>
      <RigidBody type="fixed">
        <CuboidCollider args={[60, 0.5, 60]} position={[0, -0.5, 0]} />
      </RigidBody>
      <Ecctrl ref={player} position={[0, 1, 0]} />
      <RigidBody ref={crate} lockRotations position={[0, 0.75, -4]}>
        <CuboidCollider args={[1, 0.75, 0.5]} mass={0.05} />
      </RigidBody>
      <RigidBody ref={distant} position={[30, 0.5, 0]}>
        <CuboidCollider args={[0.5, 0.5, 0.5]} />
      </RigidBody>
    </>
  );
}

createRoot(document.getElementById("root")).render(
  <Canvas>
    <Physics>
      <Scene />
    </Physics>
  </Canvas>,
);
