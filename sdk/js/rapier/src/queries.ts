// Makes queries and controllers take a proxy for the type of body that the game made it.

import { mirroredBodies, mirroredOwnerOf } from "./body.js";
import { type Mirror, mirrors } from "./mirror.js";
import { asOwnCalls, type Collider, DYNAMIC, FIXED, type RapierModule, wrap } from "./rapier.js";

/** `QueryFilterFlags`. */
const EXCLUDE_KINEMATIC = 2;
const EXCLUDE_DYNAMIC = 4;

/** The index of each query's `filterFlags`. Its `filterPredicate` comes four parameters later. */
const QUERIES = { castRay: 3, castRayAndGetNormal: 3, intersectionsWithRay: 4, intersectionWithShape: 3, projectPoint: 2, projectPointAndGetFeature: 1, intersectionsWithPoint: 2, castShape: 7, intersectionsWithShape: 4 };

/** Replaces the flags that would mistake a proxy with a predicate. That calls nothing in Rapier, which may be busy with the query. */
function withTrueTypes(mirror: Mirror | undefined, parameters: unknown[], flagsAt: number, predicateAt: number): unknown[] {
  const flags = (parameters[flagsAt] as number | undefined) ?? 0;
  const excluded = flags & (EXCLUDE_KINEMATIC | EXCLUDE_DYNAMIC);
  if (!mirror?.isOffloaded || (excluded !== EXCLUDE_KINEMATIC && excluded !== EXCLUDE_DYNAMIC)) return parameters;
  const own = parameters[predicateAt] as ((collider: Collider) => boolean) | undefined;
  const replaced = [...parameters];
  replaced[flagsAt] = flags & ~excluded;
  replaced[predicateAt] = (collider: Collider): boolean => {
    const type = mirroredOwnerOf(collider)?.type ?? FIXED;
    return (type === FIXED || (type === DYNAMIC) === (excluded === EXCLUDE_KINEMATIC)) && (own?.(collider) ?? true);
  };
  return replaced;
}

export function installQueries(rapier: RapierModule): void {
  for (const [name, flagsAt] of Object.entries(QUERIES)) {
    wrap(rapier.World.prototype, name, (world, parameters, original) => original.apply(world, withTrueTypes(mirrors.get(world), parameters, flagsAt, flagsAt + 4)));
  }
  wrap(rapier.KinematicCharacterController.prototype, "computeColliderMovement", (controller, parameters, original) => {
    const character = mirroredOwnerOf(parameters[0] as Collider);
    character?.countSteering(character.mirror.now, true);
    character?.mirror.watch(character);
    return original.apply(controller, withTrueTypes(character?.mirror, parameters, 2, 4));
  });
  wrap(rapier.DynamicRayCastVehicleController.prototype, "updateVehicle", (controller, parameters, original) => {
    const chassis = mirroredBodies.get(controller.chassis());
    chassis?.countSteering(chassis.mirror.now, true);
    chassis?.mirror.watch(chassis);
    asOwnCalls(() => chassis?.mirror.touch(chassis));
    return original.apply(controller, withTrueTypes(chassis?.mirror, parameters, 1, 3));
  });
}
