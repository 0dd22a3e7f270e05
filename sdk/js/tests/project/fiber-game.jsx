// A game on @react-three/rapier, which has its own copy of Rapier 0.19.

import { Canvas } from "@react-three/fiber";
import { BallCollider, CuboidCollider, Physics, RigidBody, useRapier } from "@react-three/rapier";
import { useEffect, useRef } from "react";
import { createRoot } from "react-dom/client";

import { until } from "./harness.js";

function Scene() {
  const { world, rapier } = useRapier();
  const [ball, mesh, told] = [useRef(), useRef(), useRef([])];
  useEffect(() => {
    globalThis.game = {
      world,
      body: () => ball.current,
      async trial() {
        await until("the ball rests", () => told.current.at(-1) === "landed");
        told.current = [];
        ball.current.setLinvel({ x: 0, y: 8, z: 0 }, true);
        await until("the mesh has risen", () => mesh.current.parent.position.y > 3);
        await until("the ball has landed", () => told.current.at(-1) === "landed");
        const hit = world.castRay(new rapier.Ray({ x: 0, y: 1.5, z: 0 }, { x: 0, y: -1, z: 0 }), 10, true, rapier.QueryFilterFlags.ONLY_DYNAMIC);
        // The library also calls `onCollisionExit` when a body leaves a sensor.
        const isToldInOrder = String(told.current) === "left,entered,left,exited,entered,left,exited,landed";
        return { isHit: hit?.collider.parent() === ball.current, isToldInOrder: isToldInOrder || told.current };
      },
    };
  });
  const tell = (what) => () => told.current.push(what);
  return (
    <>
      <RigidBody type="fixed">
        <CuboidCollider args={[20, 0.5, 20]} position={[0, -0.5, 0]} />
        <CuboidCollider sensor args={[1, 0.05, 1]} position={[0, 2, 0]} onIntersectionEnter={tell("entered")} onIntersectionExit={tell("exited")} />
      </RigidBody>
      <RigidBody ref={ball} colliders={false} position={[0, 0.6, 0]} onCollisionEnter={({ manifold }) => tell(Math.abs(manifold.normal().y) > 0.99 ? "landed" : "askew")()} onCollisionExit={tell("left")}>
        <BallCollider args={[0.5]} />
        <mesh ref={mesh}>
          <sphereGeometry args={[0.5, 8, 6]} />
        </mesh>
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
