// What both of the package's entry points export.

export type { Body, Collider, Joint } from "./bodies.js";
export { apiKey, type Credentials, type FetchCredentials } from "./credentials.js";
export type { PhysicsEvent, SessionEvent, Touch } from "./events.js";
export { AXIS, type BodyKind, type Combine, type JointAxis, type Pin, type Placement, type PlacementCause, type Solver } from "./generated/abi.js";
export type { GroupOptions, GroupStatus } from "./group.js";
export { FoglineError } from "./library.js";
export { type Motion, MOTION_NUMBERS, Motions, type ObjectId, type Place, type Pose, type Quat, type Vec3 } from "./motions.js";
export type { EmulatedLink } from "./network.js";
export type { Order, OwnEngineGroup } from "./own-engine-group.js";
export type { JointId } from "./physics.js";
export type { Connection, SessionOptions } from "./session.js";
export type { Mesh, Shape } from "./shapes.js";
