// A physics group that the SDK's own engine steps.

import * as abi from "../generated/abi.js";
import { numberOf } from "../layout.js";
import { IDENTITY, type ObjectId, type Place, poseOf, type Quat, type Vec3 } from "../motions.js";
import { BodyGroup, type Field, type FieldId } from "../physics.js";
import type { Shape } from "../shapes.js";

const ALL_LAYERS = 0xffffffff;
const NO_ID = 2n ** 64n - 1n;
/** The most bodies that one move of a character tells of. */
const MAX_COLLISIONS = 32;

export interface Cast extends Partial<Pick<abi.Cast, "maxDistance" | "layers" | "meetsSensors">> {
  origin: Vec3;
  direction: Vec3;
  /** Without one, it is a ray. */
  shape?: Shape;
  rotation?: Quat;
  ignores?: ObjectId;
}

export interface Hit extends Omit<abi.Hit, "object"> {
  id: ObjectId;
}

export interface CharacterOptions extends Partial<Pick<abi.Character, "position" | "maxSlope" | "stepHeight" | "strength" | "collidesWith">> {
  radius: number;
  height: number;
  /** A kinematic body that follows the character. */
  body?: ObjectId;
}

/** An upright capsule that walks among a group's bodies. */
export interface Character {
  position: Vec3;
  /** The body that it stands on. */
  readonly ground: ObjectId | undefined;
  /** Moves it by as much of `displacement` as the bodies on screen allow, in a frame of `elapsed` seconds. Returns what it then touches. */
  move(displacement: Vec3, elapsed: number): { id: ObjectId; point: Vec3; normal: Vec3 }[];
}

export class PhysicsGroup extends BodyGroup {
  /** The first body on screen that a ray or a moving shape meets. */
  cast({ shape, ignores, rotation = IDENTITY, ...cast }: Cast): Hit | undefined {
    const { library } = this;
    const hit = this.shapes.with((handleOf) =>
      library.get(abi.HIT, (functions, out) => {
        const at = library.struct(abi.CAST);
        library.check(functions.fogline_cast_init(at, this.vector(cast.origin), this.vector(cast.direction)));
        const handle = shape && handleOf(shape);
        abi.CAST.write(library.view, at, { ...cast, rotation, shape: handle, ignores: ignores === undefined ? undefined : BigInt(ignores) });
        return functions.fogline_cast(this.handle, at, out);
      }),
    );
    return hit && { id: Number(hit.object), distance: hit.distance, point: hit.point, normal: hit.normal, collider: hit.collider };
  }

  /** The bodies on screen that a shape touches. */
  overlap(shape: Shape, place: Place, layers: number = ALL_LAYERS): ObjectId[] {
    const { library } = this;
    const take = (array: number, count: number): ObjectId[] => Array.from(new BigUint64Array(library.view.buffer, array, count), Number);
    return this.shapes.with((handleOf) => library.fill(8, 64, (functions, ...out) => functions.fogline_physics_overlap(this.handle, handleOf(shape), library.struct(abi.POSE, poseOf(place)), layers, ...out), take)) ?? [];
  }

  character({ body, ...options }: CharacterOptions): Character {
    const { library, handle } = this;
    const defaults = library.get(abi.CHARACTER, (functions, out) => functions.fogline_character_init(out, options.radius, options.height))!;
    let state: abi.Character = { ...defaults, ...options, body: body === undefined ? NO_ID : BigInt(body) };
    return {
      position: state.position,
      get ground() {
        return state.ground === NO_ID ? undefined : Number(state.ground);
      },
      move(displacement, elapsed) {
        return library.run((functions) => {
          const at = library.struct(abi.CHARACTER, { ...state, position: this.position });
          const [array, count] = [library.allocate(MAX_COLLISIONS * abi.CHARACTER_COLLISION.bytes), library.allocate(4)];
          library.check(functions.fogline_physics_move_character(handle, at, library.struct(abi.VEC3, displacement), elapsed, array, MAX_COLLISIONS, count));
          state = abi.CHARACTER.read(library.view, at);
          this.position = state.position;
          const collisions = library.readAll(abi.CHARACTER_COLLISION, array, Math.min(library.view.getUint32(count, true), MAX_COLLISIONS));
          return collisions.map(({ object, point, normal }) => ({ id: Number(object), point, normal }));
        });
      },
    };
  }

  /** Adds a force field, such as wind or water. */
  addField(field: Field): FieldId {
    return Number(this.library.make((functions, out) => functions.fogline_physics_add_field(this.handle, this.#field(field), out)));
  }

  setField(id: FieldId, field: Field): void {
    this.library.call((functions) => functions.fogline_physics_set_field(this.handle, BigInt(id), this.#field(field)));
  }

  removeField(id: FieldId): void {
    this.library.call((functions) => functions.fogline_physics_remove_field(this.handle, BigInt(id)));
  }

  #field(field: Field): number {
    const defaults = this.library.get(abi.FIELD, (functions, out) => functions.fogline_field_init(out, numberOf(abi.FIELD_KIND, field.kind)));
    return this.library.struct(abi.FIELD, { ...defaults, ...field });
  }

  /** Asks for an event for each contact of at least `minImpulse` newton seconds with a body on one of `layers`. */
  reportContacts(minImpulse: number, layers: number = ALL_LAYERS): void {
    this.library.call((functions) => functions.fogline_physics_report_contacts(this.handle, layers, minImpulse));
  }

  /** The whole group with its ids, for `Session.loadPhysics`. */
  save(): Uint8Array {
    const { library } = this;
    return library.run((functions) => {
      const [bytes, count] = [library.allocate(4), library.allocate(4)];
      library.check(functions.fogline_physics_save(this.handle, bytes, count));
      return library.bytes(library.view.getUint32(bytes, true), library.view.getUint32(count, true)).slice();
    });
  }
}
