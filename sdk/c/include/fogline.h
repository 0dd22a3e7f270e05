// The Fogline SDK. `make generate` writes this file from crates/c; docs/c.md is its manual.
//
// Metres, kilograms and seconds; right-handed, Y up. Text is UTF-8, and ends in a zero.
//
// - Each call returns FOGLINE_RESULT_OK (0), FOGLINE_RESULT_NONE (1), or an error below 0 that fogline_last_error explains.
// - A pointer must be null, which is an error unless its function allows it, or valid for what it points to. None is kept.
// - Set the `size` of a struct that has one to its sizeof, whether the library reads it or fills it.
// - A handle is never 0 and never used again, so a stale one gets an error. Any thread may make any call.
// - A function that fills an array takes its capacity, and gives the count that there is, which may be more.
// - A later release may add to any enum. Pass over a value that you do not know.

#ifndef FOGLINE_H
#define FOGLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FOGLINE_VERSION_MAJOR 0
#define FOGLINE_VERSION_MINOR 1
#define FOGLINE_VERSION_PATCH 0

// Stands where there is no object.
#define FOGLINE_NO_ID 18446744073709551615ull

// What a call came to. A later release may add codes below 0.
enum FoglineResult
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It is done.
  FOGLINE_RESULT_OK = 0,
  // There is nothing to give: no event, no hit, no such object on screen, no path. It is no error.
  FOGLINE_RESULT_NONE = 1,
  // A pointer that must not be null was.
  FOGLINE_RESULT_NULL_POINTER = -1,
  // A handle has been released, or never was one, or is of another kind than the call takes.
  FOGLINE_RESULT_BAD_HANDLE = -2,
  // A struct's `size` is too small, or it has fields from a later release that are not zero.
  FOGLINE_RESULT_BAD_SIZE = -3,
  // A setting, an enum or a text is wrong.
  FOGLINE_RESULT_BAD_ARGUMENT = -4,
  // A command or a query was refused, and nothing has changed.
  FOGLINE_RESULT_REFUSED = -5,
  // A level, a navigation mesh, a module or a saved group could not be read or made.
  FOGLINE_RESULT_BAD_FILE = -6,
  // The system would not give a thread or a socket.
  FOGLINE_RESULT_SYSTEM = -7,
  // The library has met a bug of its own. Release the session.
  FOGLINE_RESULT_PANIC = -8,
  // A component has trapped or passed a limit, and its group has stopped. Release the group.
  FOGLINE_RESULT_STOPPED = -9,
  // The library was built without what the call needs.
  FOGLINE_RESULT_UNSUPPORTED = -10,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineResult FoglineResult;
#else
typedef int32_t FoglineResult;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What an agent is to do.
enum FoglineGoalKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It stands, and gives way to those who pass.
  FOGLINE_GOAL_KIND_STOP,
  // It walks to `point`.
  FOGLINE_GOAL_KIND_GO_TO,
  // It keeps within `distance` of `target`.
  FOGLINE_GOAL_KIND_FOLLOW,
  // It keeps `distance` from `target`.
  FOGLINE_GOAL_KIND_FLEE,
  // It walks to each of 2 to 256 `points` in turn, and round again.
  FOGLINE_GOAL_KIND_PATROL,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineGoalKind FoglineGoalKind;
#else
typedef uint32_t FoglineGoalKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What moves a body.
enum FoglineBodyKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Forces and contacts.
  FOGLINE_BODY_KIND_DYNAMIC,
  // The game. It pushes dynamic bodies, and nothing pushes it.
  FOGLINE_BODY_KIND_KINEMATIC,
  // Nothing but a teleport.
  FOGLINE_BODY_KIND_STATIC,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineBodyKind FoglineBodyKind;
#else
typedef uint32_t FoglineBodyKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a contact's friction or restitution follows from its two colliders' values. If their rules differ, the later one is used.
enum FoglineCombine
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_COMBINE_AVERAGE,
  FOGLINE_COMBINE_MIN,
  FOGLINE_COMBINE_MULTIPLY,
  FOGLINE_COMBINE_MAX,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineCombine FoglineCombine;
#else
typedef uint32_t FoglineCombine;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a game wants a group to run.
enum FoglinePin
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // In the game while it keeps its frame rate, and otherwise on a spare core or a worker.
  FOGLINE_PIN_AUTO,
  FOGLINE_PIN_LOCAL,
  // On a worker whenever one will take it.
  FOGLINE_PIN_REMOTE,
  // On a spare core whenever there is one.
  FOGLINE_PIN_THREAD,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglinePin FoglinePin;
#else
typedef uint32_t FoglinePin;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How much of a group a worker takes.
enum FoglineMode
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_MODE_FULL,
  // The objects that are spawned while the group has a worker, or wants one.
  FOGLINE_MODE_PARTIAL,
  // For an AI group: the worker plans the routes, and the game walks them.
  FOGLINE_MODE_PATHS,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineMode FoglineMode;
#else
typedef uint32_t FoglineMode;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a component runs.
enum FoglineSide
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Wherever gives the best frame rate.
  FOGLINE_SIDE_AUTO,
  // In the game.
  FOGLINE_SIDE_DEVICE,
  // On the group's worker. While it has none, in the game.
  FOGLINE_SIDE_WORKER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineSide FoglineSide;
#else
typedef uint32_t FoglineSide;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a connection to a gateway runs on.
enum FoglineTransport
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // QUIC, or a WebSocket for as long as UDP is blocked.
  FOGLINE_TRANSPORT_AUTO,
  FOGLINE_TRANSPORT_QUIC,
  FOGLINE_TRANSPORT_WEB_SOCKET,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineTransport FoglineTransport;
#else
typedef uint32_t FoglineTransport;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How much a line of the log matters.
enum FoglineLogLevel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_LOG_LEVEL_DEBUG,
  FOGLINE_LOG_LEVEL_INFO,
  FOGLINE_LOG_LEVEL_WARN,
  FOGLINE_LOG_LEVEL_ERROR,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineLogLevel FoglineLogLevel;
#else
typedef uint32_t FoglineLogLevel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What has happened, with the fields that say more. Pass over a kind that you do not know.
enum FoglineEventKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Of a session, as are the next ten. It has reached its gateway, at `site`.
  FOGLINE_EVENT_KIND_CONNECTED = 0,
  // The gateway is lost, for the reason `text`. The library keeps trying.
  FOGLINE_EVENT_KIND_DISCONNECTED = 1,
  // The platform will not have the session, for the reason `text`.
  FOGLINE_EVENT_KIND_REJECTED = 2,
  // Get a new token, and call `fogline_session_renew`.
  FOGLINE_EVENT_KIND_TOKEN_NEEDED = 3,
  // `group` now runs at `placement` and `site`, for `cause` and the reason `text`. It took `amount` seconds.
  FOGLINE_EVENT_KIND_MOVED = 4,
  // `group` wants a worker and cannot have one, for `cause` and the reason `text`.
  FOGLINE_EVENT_KIND_NO_HELP = 5,
  // Keep `group` to `number` objects until told otherwise.
  FOGLINE_EVENT_KIND_SHED = 6,
  // `group` may have `number` objects, or as many as the game likes if that is UINT64_MAX.
  FOGLINE_EVENT_KIND_RESTORE = 7,
  // Draw `number` steps below the game's own level of detail.
  FOGLINE_EVENT_KIND_LOD = 8,
  // The session now runs `number` groups for other players.
  FOGLINE_EVENT_KIND_HELPING = 9,
  // `group` has stopped, for the reason `text`: its simulation keeps crashing, or a component has failed. Release it.
  FOGLINE_EVENT_KIND_GROUP_FAILED = 10,
  // Of a physics group or a watch. `object` has struck `other` at `point`, along `vector`, with the impulse `amount`.
  FOGLINE_EVENT_KIND_CONTACT = 100,
  // The joint `number` is gone.
  FOGLINE_EVENT_KIND_JOINT_BROKEN = 101,
  // `collider` of `object` has begun to touch `other_collider` of `other`. `number` is 1 if either is a sensor.
  FOGLINE_EVENT_KIND_TOUCH_BEGAN = 102,
  // They have parted, or one has been removed. Each beginning has one end.
  FOGLINE_EVENT_KIND_TOUCH_ENDED = 103,
  // In this step the first has pressed on the second with the force `vector`. The sizes of its parts add up to `amount`.
  FOGLINE_EVENT_KIND_CONTACT_FORCE = 104,
  // Of an AI group or a watch. `object` has arrived, for the `number`th time under its goal.
  FOGLINE_EVENT_KIND_ARRIVED = 200,
  // `object` cannot get to its goal.
  FOGLINE_EVENT_KIND_NO_PATH = 201,
  // `points` and `links` answer the request `number`. There are no points if there is no path. `amount` is 1 if the path
  // is partial.
  FOGLINE_EVENT_KIND_PATH = 202,
  // `object` has started over the link `number`, whose tag is `tag`. It goes from `point` to `vector` in `amount` seconds.
  FOGLINE_EVENT_KIND_LINK_STARTED = 203,
  // `object` has got over the link `number`, whose tag is `tag`, or has been teleported off it.
  FOGLINE_EVENT_KIND_LINK_ENDED = 204,
  // Of a world, as are the rest. The player's avatar is `object`, in the instance `number`.
  FOGLINE_EVENT_KIND_JOINED = 300,
  // `object` has come into sight.
  FOGLINE_EVENT_KIND_ENTERED = 301,
  // `object` has gone out of sight, or has been removed.
  FOGLINE_EVENT_KIND_LEFT = 302,
  // `object` has shot from `point` to `vector`, and hit `other` or nothing.
  FOGLINE_EVENT_KIND_SHOT = 303,
  // The action `number` is in the world's log. `object` is what it hit or placed, if anything.
  FOGLINE_EVENT_KIND_DONE = 304,
  // The action `number` was refused, for the reason `text`.
  FOGLINE_EVENT_KIND_REFUSED = 305,
  // The world has ignored some inputs, for the reason `text`.
  FOGLINE_EVENT_KIND_INPUT_REFUSED = 306,
  // Nothing is coming from the world.
  FOGLINE_EVENT_KIND_STALLED = 307,
  FOGLINE_EVENT_KIND_RESUMED = 308,
  // The player could not join, or is no longer in the world, for the reason `text`.
  FOGLINE_EVENT_KIND_ENDED = 309,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineEventKind FoglineEventKind;
#else
typedef uint32_t FoglineEventKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a group runs.
enum FoglinePlacement
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_PLACEMENT_LOCAL,
  FOGLINE_PLACEMENT_CLOUD,
  FOGLINE_PLACEMENT_EDGE,
  FOGLINE_PLACEMENT_PEER,
  // A spare core of the game's own device.
  FOGLINE_PLACEMENT_THREAD,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglinePlacement FoglinePlacement;
#else
typedef uint32_t FoglinePlacement;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a group runs where it does, has moved, or has no worker. The text beside it says more.
enum FoglinePlacementCause
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The event is not about where a group runs.
  FOGLINE_PLACEMENT_CAUSE_NONE,
  // The game keeps its frame rate, or has had only a hitch.
  FOGLINE_PLACEMENT_CAUSE_KEEPING_UP,
  // The game has pinned it there.
  FOGLINE_PLACEMENT_CAUSE_PINNED,
  // The game is slow, or keeps up only by shedding.
  FOGLINE_PLACEMENT_CAUSE_SLOW_GAME,
  // It is asking for a worker, or waiting for its turn to.
  FOGLINE_PLACEMENT_CAUSE_ASKING,
  // It wants a worker, but the session has no gateway.
  FOGLINE_PLACEMENT_CAUSE_NOT_CONNECTED,
  // It has asked for a worker, and none would take it.
  FOGLINE_PLACEMENT_CAUSE_REFUSED,
  // A worker would save the game too little, or cost it more.
  FOGLINE_PLACEMENT_CAUSE_TOO_LIGHT,
  // The game is slow but not busy, so a frame cap or vsync holds it back.
  FOGLINE_PLACEMENT_CAUSE_FRAME_CAP,
  // The game is waiting for its GPU.
  FOGLINE_PLACEMENT_CAUSE_GPU_BOUND,
  // A worker had it, and the game ran no faster.
  FOGLINE_PLACEMENT_CAUSE_DID_NOT_HELP,
  // None of its objects is awake.
  FOGLINE_PLACEMENT_CAUSE_AT_REST,
  // The game has suspended the session.
  FOGLINE_PLACEMENT_CAUSE_SUSPENDED,
  // No worker takes a group of its kind.
  FOGLINE_PLACEMENT_CAUSE_CANNOT_MOVE,
  // Its worker failed or fell silent.
  FOGLINE_PLACEMENT_CAUSE_WORKER_LOST,
  // Its worker was shutting down or late.
  FOGLINE_PLACEMENT_CAUSE_WORKER_LEAVING,
  // The link to its worker was past the game's limits.
  FOGLINE_PLACEMENT_CAUSE_BAD_LINK,
  // This site suits it better than the last.
  FOGLINE_PLACEMENT_CAUSE_BETTER_SITE,
  // Its simulation has failed, so it stands still.
  FOGLINE_PLACEMENT_CAUSE_FAILED,
  // The game has said that more load is coming than it could bear.
  FOGLINE_PLACEMENT_CAUSE_LOAD_EXPECTED,
  // It had a spare core, which could not keep up with it.
  FOGLINE_PLACEMENT_CAUSE_SPARE_CORE_FULL,
  // It had a spare core, but the device is hot or on battery.
  FOGLINE_PLACEMENT_CAUSE_SAVING_POWER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglinePlacementCause FoglinePlacementCause;
#else
typedef uint32_t FoglinePlacementCause;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a field does to a body, with the fields that say how.
enum FoglineFieldKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It accelerates every body by `vector`.
  FOGLINE_FIELD_KIND_ACCELERATION,
  // Air of `density` moves at the velocity `vector`.
  FOGLINE_FIELD_KIND_WIND,
  // It accelerates the bodies within `radius` towards the point `vector`, by `acceleration` and its `falloff`.
  FOGLINE_FIELD_KIND_ATTRACTION,
  // Water of `density` fills the bounds, and flows at the velocity `vector` with its `drag`.
  FOGLINE_FIELD_KIND_WATER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineFieldKind FoglineFieldKind;
#else
typedef uint32_t FoglineFieldKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How an attraction weakens with distance.
enum FoglineFalloff
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_FALLOFF_NONE,
  // Evenly, to nothing at the radius.
  FOGLINE_FALLOFF_LINEAR,
  // By the square of the distance in metres, beyond the first metre.
  FOGLINE_FALLOFF_INVERSE_SQUARE,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineFalloff FoglineFalloff;
#else
typedef uint32_t FoglineFalloff;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// When a worker sends an object.
enum FoglineUpdates
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // When dead reckoning would be off by the tolerance. It takes by far the least bandwidth.
  FOGLINE_UPDATES_BY_DISTANCE,
  FOGLINE_UPDATES_ON_CHANGE,
  FOGLINE_UPDATES_PERIODIC,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineUpdates FoglineUpdates;
#else
typedef uint32_t FoglineUpdates;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a joint leaves free.
enum FoglineJointKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_JOINT_KIND_FIXED,
  // Turning in any direction.
  FOGLINE_JOINT_KIND_BALL,
  // Turning about the X axis of its frames.
  FOGLINE_JOINT_KIND_HINGE,
  // Sliding along the X axis of its frames.
  FOGLINE_JOINT_KIND_SLIDER,
  // Any movement, within the distance that is the `max` of its axis `x`.
  FOGLINE_JOINT_KIND_ROPE,
  // Any movement, against the motor of its axis `x`, whose `target_position` is its length at rest.
  FOGLINE_JOINT_KIND_SPRING,
  // Each axis that is not locked.
  FOGLINE_JOINT_KIND_GENERIC,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineJointKind FoglineJointKind;
#else
typedef uint32_t FoglineJointKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What the game's own engine must do, with the fields that say how. Pass over a kind that you do not know.
enum FoglineOrderKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Start an empty world with the gravity `vector`, and step it from now on. Its bodies and joints follow.
  FOGLINE_ORDER_KIND_RESUME,
  // Stop stepping: a worker has the group.
  FOGLINE_ORDER_KIND_STOP,
  // `object`, and the body.
  FOGLINE_ORDER_KIND_SPAWN,
  // `object`, with its joints.
  FOGLINE_ORDER_KIND_REMOVE,
  // `object` gets `vector`, at `second_vector` in the world if `has_point`.
  FOGLINE_ORDER_KIND_IMPULSE,
  // `object` gets the linear velocity `vector`, and the angular velocity `second_vector`.
  FOGLINE_ORDER_KIND_SET_VELOCITY,
  // `object`, to `pose`.
  FOGLINE_ORDER_KIND_TELEPORT,
  // `object`, to `pose`, over `seconds`.
  FOGLINE_ORDER_KIND_MOVE_KINEMATIC,
  // `object` becomes `body_kind`.
  FOGLINE_ORDER_KIND_SET_KIND,
  // `joint_id`, and the joint.
  FOGLINE_ORDER_KIND_JOIN,
  // `joint_id`.
  FOGLINE_ORDER_KIND_UNJOIN,
  // `vector`.
  FOGLINE_ORDER_KIND_SET_GRAVITY,
  // Contacts with `layers`, of `min_impulse` or more, are wanted.
  FOGLINE_ORDER_KIND_REPORT_CONTACTS,
  // `object` is spun by `vector`.
  FOGLINE_ORDER_KIND_ANGULAR_IMPULSE,
  // `object` has the force `vector` and the torque `second_vector` in every step from now on.
  FOGLINE_ORDER_KIND_SET_FORCE,
  // `object` gets the colliders, mass and settings of the body. It keeps its kind and its motion.
  FOGLINE_ORDER_KIND_SET_BODY,
  // `joint_id` becomes the joint, if it is still there.
  FOGLINE_ORDER_KIND_SET_JOINT,
  // `field_id` is new or has changed: see `fogline_physics_field`.
  FOGLINE_ORDER_KIND_SET_FIELD,
  // `field_id`.
  FOGLINE_ORDER_KIND_REMOVE_FIELD,
  // The solver's settings have changed: see `fogline_physics_solver`.
  FOGLINE_ORDER_KIND_SET_SOLVER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineOrderKind FoglineOrderKind;
#else
typedef uint32_t FoglineOrderKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a call was refused, a file was bad, or there was no path.
enum FoglineCause
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Only the message says more.
  FOGLINE_CAUSE_OTHER,
  // A value is NaN or infinite.
  FOGLINE_CAUSE_NOT_FINITE,
  // A value is too large or too small to simulate.
  FOGLINE_CAUSE_OUT_OF_RANGE,
  // It has been removed, or never was there. So for the next two.
  FOGLINE_CAUSE_UNKNOWN_OBJECT,
  FOGLINE_CAUSE_UNKNOWN_JOINT,
  FOGLINE_CAUSE_UNKNOWN_OBSTACLE,
  // A limit on how many there may be has been reached.
  FOGLINE_CAUSE_TOO_MANY,
  // A level has no triangles, or no walkable ground.
  FOGLINE_CAUSE_EMPTY,
  // A level is too large or too intricate, or an input or a value is too large for one pass.
  FOGLINE_CAUSE_TOO_LARGE,
  // The start of a path is not on walkable ground.
  FOGLINE_CAUSE_BAD_START,
  // Its goal is not.
  FOGLINE_CAUSE_BAD_GOAL,
  // The ground at either is too narrow for the radius.
  FOGLINE_CAUSE_NO_ROOM,
  // Nothing joins the two.
  FOGLINE_CAUSE_UNREACHABLE,
  // The field has been removed, or never was there.
  FOGLINE_CAUSE_UNKNOWN_FIELD,
  // So for a link.
  FOGLINE_CAUSE_UNKNOWN_LINK,
  // An end of a link is not on walkable ground.
  FOGLINE_CAUSE_LINK_OFF_MESH,
  // The start or the goal of a path is in an area that its costs forbid.
  FOGLINE_CAUSE_FORBIDDEN,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineCause FoglineCause;
#else
typedef uint32_t FoglineCause;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What kind of machine the game runs on.
enum FoglineDevice
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_DEVICE_UNKNOWN,
  FOGLINE_DEVICE_PC,
  FOGLINE_DEVICE_LAPTOP,
  FOGLINE_DEVICE_MOBILE,
  FOGLINE_DEVICE_CONSOLE,
  FOGLINE_DEVICE_SERVER,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineDevice FoglineDevice;
#else
typedef uint32_t FoglineDevice;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What kind of network it is on.
enum FoglineNetwork
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_NETWORK_UNKNOWN,
  FOGLINE_NETWORK_WIRED,
  FOGLINE_NETWORK_WIFI,
  FOGLINE_NETWORK_CELLULAR,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineNetwork FoglineNetwork;
#else
typedef uint32_t FoglineNetwork;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a shape is. A later release may add kinds.
enum FoglineShapeKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_SHAPE_KIND_BOX,
  FOGLINE_SHAPE_KIND_SPHERE,
  FOGLINE_SHAPE_KIND_CAPSULE,
  FOGLINE_SHAPE_KIND_HULL,
  FOGLINE_SHAPE_KIND_COMPOUND,
  FOGLINE_SHAPE_KIND_LEVEL,
  FOGLINE_SHAPE_KIND_CYLINDER,
  FOGLINE_SHAPE_KIND_CONE,
  // Its one part is the shape that is grown.
  FOGLINE_SHAPE_KIND_ROUNDED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineShapeKind FoglineShapeKind;
#else
typedef uint32_t FoglineShapeKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// One bit for each way in which a body can move. Combine them with `|`.
enum FoglineAxis
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  FOGLINE_AXIS_X = 1,
  FOGLINE_AXIS_Y = 2,
  FOGLINE_AXIS_Z = 4,
  FOGLINE_AXIS_ANGULAR_X = 8,
  FOGLINE_AXIS_ANGULAR_Y = 16,
  FOGLINE_AXIS_ANGULAR_Z = 32,
  // All three turns. Locking them keeps a character upright.
  FOGLINE_AXIS_ANGULAR = 56,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum FoglineAxis FoglineAxis;
#else
typedef uint32_t FoglineAxis;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A point or a direction.
typedef struct {
  float x;
  float y;
  float z;
} FoglineVec3;

// One who walks. Start from `fogline_agent_init`.
typedef struct {
  uint32_t size;
  // Of its feet.
  FoglineVec3 position;
  // For the game's own use.
  uint64_t tag;
  float radius;
  // Its top speed.
  float speed;
  float acceleration;
  uint32_t reserved;
  // Which of the group's area costs it goes by, from 0 to 15.
  uint32_t kind;
  // If its goal cannot be reached, it walks as near as it can.
  bool allows_partial;
  uint8_t reserved_byte;
  uint16_t reserved_half;
} FoglineAgent;

// Stands for a session, a group, a world, a watch, a shape, a level, a navigation mesh or its builder or query, a module or a graph.
typedef uint64_t FoglineHandle;

// Names an object in its group or world. Its low 32 bits are a small index that no other live object there has.
typedef uint64_t FoglineId;

// An agent's goal. Its kind says which fields it has.
typedef struct {
  uint32_t size;
  FoglineGoalKind kind;
  // An agent or a marker.
  FoglineId target;
  FoglineVec3 point;
  float distance;
  // In one that the library has filled, they are good until that thread's next call that fills a struct.
  const FoglineVec3 *points;
  size_t point_count;
} FoglineGoal;

// A unit quaternion.
typedef struct {
  float x;
  float y;
  float z;
  float w;
} FoglineQuat;

// A position and an orientation.
typedef struct {
  FoglineVec3 position;
  FoglineQuat rotation;
} FoglinePose;

// A pose and its rate of change. Both velocities are zero while its object sleeps.
typedef struct {
  FoglinePose pose;
  FoglineVec3 linear_velocity;
  // About the world's axes, in radians a second.
  FoglineVec3 angular_velocity;
} FoglineMotion;

// A rigid body, whose shape and material are those of its first collider. Start from `fogline_body_init`.
typedef struct {
  uint32_t size;
  FoglineBodyKind kind;
  // In one that the library has filled, this is lent until the session's next body.
  FoglineHandle shape;
  // For the game's own use.
  uint64_t tag;
  // Where it starts, and how fast.
  FoglineMotion motion;
  float mass;
  float friction;
  // Bounciness, from 0 to 1.
  float restitution;
  float linear_damping;
  float angular_damping;
  // The collision layers that it is on, as bits.
  uint32_t layers;
  // Two bodies collide if each is on a layer that the other collides with.
  uint32_t collides_with;
  // Continuous collision detection, which stops a fast body passing through other moving ones.
  bool ccd;
  // It stays where it is until something disturbs it.
  bool asleep;
  // In one that the library has filled, how many more colliders it has: see `fogline_body_collider`.
  uint64_t extra_colliders;
  // Where the shape is on the body. The fields from here to `force_threshold`, and `is_sensor` and `reports_touches`, are as in a collider.
  FoglinePose offset;
  FoglineCombine friction_combine;
  FoglineCombine restitution_combine;
  float density;
  float force_threshold;
  // In the body's own space. It counts only with `has_centre_of_mass`.
  FoglineVec3 centre_of_mass;
  // The principal moments of inertia. 0: as its colliders give.
  FoglineVec3 inertia;
  // The rotation from the principal axes to the body's own. 0: none.
  FoglineQuat inertia_axes;
  // The world's axes on which no force or contact moves it, as bits of `FoglineAxis`.
  uint32_t locked_axes;
  // How much of the group's gravity acts on it. 0: all of it, unless it `ignores_gravity`.
  float gravity_scale;
  // Up to 32 more of the solver's substeps, for it and all that it touches or is joined to.
  uint32_t extra_substeps;
  bool is_sensor;
  bool reports_touches;
  bool has_centre_of_mass;
  bool ignores_gravity;
  bool never_sleeps;
  uint8_t reserved_byte;
  uint16_t reserved;
} FoglineBody;

// How a dynamic body answers a force.
typedef struct {
  uint32_t size;
  float mass;
  // In the body's own space.
  FoglineVec3 centre;
  // The principal moments of inertia.
  FoglineVec3 inertia;
  // The rotation from the principal axes to the body's own.
  FoglineQuat inertia_axes;
} FoglineMassProperties;

// An upright capsule that slides along walls, climbs steps and slopes, and rides on what it stands on. Start from
// `fogline_character_init`.
typedef struct {
  uint32_t size;
  float radius;
  // Its whole height, which is at least twice its radius.
  float height;
  // Where its centre is.
  FoglineVec3 position;
  // A kinematic body that is moved with it, or FOGLINE_NO_ID.
  FoglineId body;
  // The body that it stood on after its last move, or FOGLINE_NO_ID if it is in the air.
  FoglineId ground;
  // Where that body then was.
  FoglinePose ground_pose;
  // The steepest slope that it can stand on, in radians.
  float max_slope;
  // The highest step that it climbs or walks down. At most 0.85 of its radius.
  float step_height;
  // The most force with which it pushes a dynamic body, in newtons.
  float strength;
  // It walks through colliders that are on none of these layers.
  uint32_t collides_with;
  uint32_t reserved;
} FoglineCharacter;

// A body that a character touches.
typedef struct {
  FoglineId object;
  FoglineVec3 point;
  // It points at the character.
  FoglineVec3 normal;
} FoglineCharacterCollision;

// One shape of a body, with its own material. Start from `fogline_collider_init`.
typedef struct {
  uint32_t size;
  // Where the shape is, in its body's space.
  FoglinePose offset;
  // In one that the library has filled, this is lent until the session's next body or collider.
  FoglineHandle shape;
  float friction;
  // Bounciness, from 0 to 1.
  float restitution;
  FoglineCombine friction_combine;
  FoglineCombine restitution_combine;
  // In kilograms a cubic metre. 0: it takes its share of the body's `mass`.
  float density;
  // There is an event in each step in which a collider presses on it with over this many newtons. 0: there is none.
  float force_threshold;
  // The collision layers that it is on, as bits.
  uint32_t layers;
  // Two colliders meet if each is on a layer that the other collides with.
  uint32_t collides_with;
  // It stops nothing, and reports each collider that enters or leaves it.
  bool is_sensor;
  // There is an event when it begins and ends touching another collider.
  bool reports_touches;
  uint16_t reserved;
  uint32_t reserved_word;
} FoglineCollider;

// A group: the unit that moves between the game and a worker. All zeros is the default.
typedef struct {
  uint32_t size;
  // The group with the lowest leaves first, and is shed first.
  int32_t priority;
  // Steps for each simulated second, from 10 to 240. 0: 60.
  uint32_t tick_hz;
  FoglinePin pin;
  FoglineMode mode;
  // The objects that a group which can be shed is first cut down to. Above 0, it implies `can_be_shed`.
  uint32_t core;
  // Above 0, it may go to a peer, which is dropped if an object goes faster than this.
  float peer_max_speed;
  // Without this, only a graphics group is ever shed.
  bool can_be_shed;
  // It is never shed below its core.
  bool is_essential;
  // The game's own engine simulates it while it is in the game, by `fogline_physics_next_order`.
  bool has_own_engine;
  // The screen has only what the worker has sent, and no guess at what a command will do.
  bool shows_no_guesses;
  // Those who are given its pass may watch it.
  bool is_watchable;
} FoglineGroupConfig;

// Where a component runs, and what has been measured of it.
typedef struct {
  uint32_t size;
  // Where the next pass runs it.
  FoglineSide side;
  // The seconds of a run there.
  double cost;
  // What it writes in a pass, not counting a value that is as it was.
  uint64_t written_bytes;
} FoglineComponentStatus;

// Asks the game's backend for credentials, on a thread of the library's where it may block. `session` is the last one's
// id, to renew, or empty. It writes the answer of `POST /v1/sessions` to `answer` and returns 1, or writes why not and returns 0.
typedef uint32_t (*FoglineFetch)(void *user, const char *session, char *answer, size_t capacity);

// One second of a link.
typedef struct {
  float rtt;
  // The share of pings that never came back.
  float loss;
} FoglinePing;

// A bad network, for trying a game on. Each figure applies in both directions. All zeros is a perfect one.
typedef struct {
  uint32_t size;
  // Added to the round trip, in seconds.
  float rtt;
  // Each packet takes up to this many seconds longer.
  float jitter;
  // The share of packets that are lost, from 0 to 1.
  float loss;
  // How many are lost in a row on average. 0: each is lost independently.
  float burst;
  // The share of packets that others overtake.
  float reordering;
  // 0: no limit.
  float kbps;
  // How many seconds into its traces it starts.
  float start;
  uint64_t seed;
  // A pair of Mahimahi traces, or none: the milliseconds at which 1,500 bytes may cross towards the game, and from it.
  const uint32_t *down;
  size_t down_count;
  const uint32_t *up;
  size_t up_count;
  // In their place, a log with one entry for each second, or none.
  const FoglinePing *pings;
  size_t ping_count;
} FoglineEmulatedLink;

// Takes a line of the log, at the end of `fogline_session_frame` and on its thread. It may call the library.
typedef void (*FoglineLog)(void *user, FoglineLogLevel level, const char *line);

// How to start a session. Start from `fogline_config_init`. Give at most one of `credentials`, `fetch` and `api_key`: with none, it is offline until it is renewed.
typedef struct {
  uint32_t size;
  // The frame rate to keep, from 1 to 1,000. For a dedicated server, its tick rate.
  float target_fps;
  // The frame rate below which the game needs help. 0: nine tenths of its target.
  float min_fps;
  // How many steps the game can lower its level of detail by, up to 255.
  uint32_t lod_steps;
  FoglineTransport transport;
  // Whether the console may show where the game's objects are.
  bool has_live_view;
  // Trusts the system's certificate authorities, whatever hashes the credentials have.
  bool trusts_system_roots;
  // The answer of `POST /v1/sessions`, as JSON.
  const char *credentials;
  FoglineFetch fetch;
  // With `gateway_url`, for dedicated servers and development. Never ship one to players.
  const char *api_key;
  const char *gateway_url;
  // Trusts only the certificate authorities in this PEM text.
  const char *ca_pem;
  // Trusts only the certificates with these SHA-256 hashes, in hex, with commas between.
  const char *pinned_hashes;
  // A network link to emulate. It may be null, as may each pointer here.
  const FoglineEmulatedLink *emulated_link;
  FoglineLog log;
  // Passed to `fetch` and `log`.
  void *user;
  // How many cores, besides the game's own, groups may run on. 0: all but one of the device's, up to four. -1: none.
  int32_t spare_cores;
} FoglineConfig;

// A leg of a path that is a link.
typedef struct {
  // The index of the point at which the link is taken. It leads to the next point.
  uint32_t point;
  uint32_t link;
} FoglinePathLink;

// An event. What it points to is good until that thread's next call that fills a struct. Its texts are never null.
typedef struct {
  uint32_t size;
  FoglineEventKind kind;
  // The group that it is about, or 0 if there is none or that has been released.
  FoglineHandle group;
  FoglineId object;
  FoglineId other;
  uint64_t number;
  FoglineVec3 point;
  FoglineVec3 vector;
  float amount;
  FoglinePlacement placement;
  const char *text;
  const char *site;
  // In a session's event about a group, that group's name.
  const char *name;
  const FoglineVec3 *points;
  size_t point_count;
  // Why a group has moved, or has no worker.
  FoglinePlacementCause cause;
  uint32_t reserved;
  // The indices of the colliders of `object` and of `other`. A body's own shape is 0.
  uint32_t collider;
  uint32_t other_collider;
  uint64_t tag;
  const FoglinePathLink *links;
  size_t link_count;
} FoglineEvent;

// A force on every dynamic body in a region. Start from `fogline_field_init`.
typedef struct {
  uint32_t size;
  FoglineFieldKind kind;
  FoglineVec3 vector;
  // In kilograms a cubic metre.
  float density;
  // The share of its speed through the water that a body of the water's density loses in a second, roughly.
  float drag;
  float radius;
  // Below zero, it repels.
  float acceleration;
  FoglineFalloff falloff;
  // The corners of the box in which it acts. If both are zero, it acts everywhere.
  FoglineVec3 min;
  FoglineVec3 max;
  // It acts on the bodies that have a collider on one of these layers.
  uint32_t layers;
} FoglineField;

// One function of a module, with its own instance. But for its name and module, all zeros is the default.
typedef struct {
  uint32_t size;
  // The code of one that is fixed to the device never leaves it.
  FoglineSide side;
  FoglineHandle wasm_module;
  // The most that it may do in a pass, at about one for each instruction, up to 500 million. 0: 50 million.
  uint64_t fuel;
  // The most memory that it may have, up to 64 MiB. 0: 16 MiB.
  uint32_t memory_bytes;
  // A promise that what it writes follows from what it reads alone. Its memory is then neither moved nor saved.
  bool is_stateless;
  const char *name;
  // The export that each pass calls. Null: the one called `name`.
  const char *function;
  // The names of what it reads. The guest gives each by its place in this list, from 0.
  const char *const *reads;
  size_t read_count;
  // The names of what it writes, likewise. Each starts empty in each pass.
  const char *const *writes;
  size_t write_count;
} FoglineComponentConfig;

// How a group or a world is streamed. All zeros is the default.
typedef struct {
  uint32_t size;
  FoglineUpdates updates;
  // For periodic updates, in seconds.
  float period;
  // How far from its place an object may be shown. 0: 0.03.
  float tolerance;
  // The most that state may take, from 64 up. 0: only the link limits it.
  uint32_t budget_kbps;
  // The point of interest, such as the camera.
  FoglineVec3 focus;
  // Beyond this the tolerance grows with distance. 0: there is no focus.
  float focus_radius;
} FoglineStreamConfig;

// How a group is doing. Times are in seconds, and the link's figures are 0 while it is in the game.
typedef struct {
  uint32_t size;
  FoglinePlacement placement;
  // On screen.
  uint32_t objects;
  // The objects that it has been told to keep to, if it is being shed.
  uint32_t allowance;
  bool is_shed;
  // A hand-over is under way.
  bool is_moving;
  // Its worker is a peer that is reached with no gateway between.
  bool is_direct;
  // The recent share of packets that were lost, from 0 to 1.
  float loss;
  // The simulated time on screen.
  double time;
  // The CPU time of a step, where it runs.
  double step_cost;
  // How long a command takes to show, beyond the next frame.
  double lag;
  // How long its objects have stood still for want of a worker's state, in all.
  double stalled;
  double rtt;
  double jitter;
  uint64_t bytes_sent;
  uint64_t bytes_received;
  // Its worker's, or empty. It is good until that thread's next call that fills a struct.
  const char *site;
  // Why it runs there, for people. It is good for as long as `site`.
  const char *reason;
  // The same, for code.
  FoglinePlacementCause cause;
  uint32_t reserved;
} FoglineGroupStatus;

// What a joint does on one axis, in metres or radians. All zeros leaves it as the joint's kind has it.
typedef struct {
  // The least and the most that it may have, if it `is_limited`.
  float min;
  float max;
  // If it `has_motor`, the force is `stiffness` times the error in position, and `damping` times that in velocity.
  float target_position;
  float target_velocity;
  float stiffness;
  float damping;
  // The most force that the motor gives. 0: any.
  float max_force;
  // Only for a generic joint.
  bool is_locked;
  bool is_limited;
  bool has_motor;
  // The motor's `stiffness` and `damping` give an acceleration and not a force, and so suit any mass.
  bool is_acceleration_based;
} FoglineJointAxis;

// Holds a frame on one body to a frame on another. Start from `fogline_joint_init`.
typedef struct {
  uint32_t size;
  FoglineJointKind kind;
  FoglineId a;
  FoglineId b;
  // In that body's own space.
  FoglinePose frame_a;
  FoglinePose frame_b;
  // It breaks above this, in newtons. 0: it does not.
  float break_force;
  // The same, in newton metres.
  float break_torque;
  // The axes of the first frame, along and about which the second moves.
  FoglineJointAxis x;
  FoglineJointAxis y;
  FoglineJointAxis z;
  FoglineJointAxis angular_x;
  FoglineJointAxis angular_y;
  FoglineJointAxis angular_z;
  // The widest angle between the X axes of its frames, in radians. 0: any.
  float max_swing;
  // Its two bodies collide with each other.
  bool bodies_collide;
  uint8_t reserved_byte;
  uint16_t reserved;
} FoglineJoint;

// What counts as walkable.
typedef struct {
  uint32_t size;
  // The precision of the mesh, from 0.05 to 4. 0: it follows the level's size.
  float cell_size;
  // The clear height that an agent needs.
  float headroom;
  float step_height;
  float max_slope_degrees;
} FoglineBakeSettings;

// What a metre of one area costs.
typedef struct {
  // From 0 to 31.
  uint32_t area;
  // From 0.001 to 1,000,000.
  float cost;
} FoglineAreaCost;

// A jump, a drop, a ladder or a lift. With all but its size and its ends at zero, it is open and leads one way.
typedef struct {
  uint32_t size;
  // Each end is on walkable ground.
  FoglineVec3 from;
  FoglineVec3 to;
  // Its area, by which a kind of agent can be charged more for it, or kept off it.
  uint32_t area;
  // For the game's own use.
  uint64_t tag;
  // How many seconds it takes, if `has_seconds`. Otherwise it takes as long as walking its length would.
  double seconds;
  // What it costs, as so many metres of its area, if `has_cost`. Otherwise it costs its length.
  float cost;
  // How far above the straight line an agent is half way along.
  float arc_height;
  // How many agents may be on it at once. 0 stands for 1.
  uint32_t capacity;
  bool is_two_way;
  bool is_closed;
  bool has_cost;
  bool has_seconds;
} FoglineNavLink;

// Whom a query is for.
typedef struct {
  uint32_t size;
  // How far paths keep from walls, drops and forbidden areas.
  float radius;
  // How far an end may be from walkable ground, or below 0 for the default.
  float snap;
  // A bit for each area that may not be entered.
  uint32_t forbidden;
  // Areas that are left out cost 1.
  const FoglineAreaCost *costs;
  size_t cost_count;
  // A link's number is its index here.
  const FoglineNavLink *links;
  size_t link_count;
  // A goal that cannot be reached gives the way to the nearest point that can.
  bool allows_partial;
} FoglineNavOptions;

// A path. What it points to is good until that thread's next call that fills a struct.
typedef struct {
  uint32_t size;
  // The metres that it walks, each times its area's cost, and the costs of its links.
  float cost;
  const FoglineVec3 *points;
  size_t point_count;
  const FoglinePathLink *links;
  size_t link_count;
  // It ends short of the goal.
  bool is_partial;
} FoglinePath;

// One polygon of a navigation mesh. Seen from above it is a rectangle, with its corners anticlockwise from the least.
typedef struct {
  FoglineVec3 a;
  FoglineVec3 b;
  FoglineVec3 c;
  FoglineVec3 d;
  // There is a path between any two surfaces that share this.
  uint32_t region;
  // The kind of ground, from 0 to 31.
  uint32_t area;
} FoglineSurface;

// One order. Its kind says which fields it has.
typedef struct {
  uint32_t size;
  FoglineOrderKind kind;
  FoglineId object;
  uint64_t joint_id;
  double seconds;
  FoglineVec3 vector;
  FoglineVec3 second_vector;
  FoglinePose pose;
  FoglineBodyKind body_kind;
  uint32_t layers;
  float min_impulse;
  bool has_point;
  uint64_t field_id;
} FoglineOrder;

// One object's pose and velocities.
typedef struct {
  FoglineId id;
  FoglineMotion motion;
  // 0. It makes the size 64 on every platform.
  uint32_t reserved;
} FoglineObjectMotion;

// A ray, or a shape that moves along one. Start from `fogline_cast_init`.
typedef struct {
  uint32_t size;
  // It may be infinite.
  float max_distance;
  // The shape whose origin moves along the ray. 0: only the ray is cast.
  FoglineHandle shape;
  // A body that it passes through, or FOGLINE_NO_ID.
  FoglineId ignores;
  FoglineVec3 origin;
  FoglineVec3 direction;
  // The shape's rotation.
  FoglineQuat rotation;
  // It passes through colliders that are on none of these layers.
  uint32_t layers;
  // Sensors stop it too.
  bool meets_sensors;
  uint8_t reserved_byte;
  uint16_t reserved;
} FoglineCast;

// Where a ray or a shape first met a body.
typedef struct {
  uint32_t size;
  // How far the ray or the shape went.
  float distance;
  FoglineId object;
  FoglineVec3 point;
  // Out of the surface.
  FoglineVec3 normal;
  // The index of the collider. A body's own shape is 0.
  uint32_t collider;
  uint32_t reserved;
} FoglineHit;

// What a game knows of its device. Zero in any field but `size` gives no hint.
typedef struct {
  uint32_t size;
  FoglineDevice device;
  FoglineNetwork network;
  // The most that the game wants to receive. 0: no limit.
  uint32_t bandwidth_cap_kbps;
  bool is_metered;
  bool is_on_battery;
  bool is_hot;
} FoglineHints;

// A session's connection to its gateway. Its texts are good until that thread's next call that fills a struct.
typedef struct {
  uint32_t size;
  FoglineTransport transport;
  // The round trip, in seconds.
  double rtt;
  // The session's id, as the HTTP API knows it.
  const char *session;
  const char *site;
} FoglineConnection;

// A shape, for a game that has to draw it or to build it in its own engine.
typedef struct {
  uint32_t size;
  FoglineShapeKind kind;
  // Of a box.
  FoglineVec3 half_extents;
  // Of a sphere, a capsule, a cylinder or a cone, or of a rounded shape's edges.
  float radius;
  // Of a capsule, a cylinder or a cone.
  float half_height;
  // Of a compound.
  uint32_t parts;
} FoglineShapeInfo;

// How a group's contacts and joints are solved. Start from `fogline_physics_solver`.
typedef struct {
  uint32_t size;
  // The parts that a step is solved in, from 1 to 64. More make stacks and chains stiffer.
  uint32_t substeps;
  // The passes over every contact and joint in each substep, from 1 to 16.
  uint32_t iterations;
  // The stiffness of a contact between two moving bodies, as a natural frequency.
  float contact_hz;
  // How deep a contact may be before it is pushed apart, in metres.
  float allowed_penetration;
  // How far apart two bodies are when their contact is found, in metres.
  float contact_distance;
} FoglineSolver;

// Where to draw one object.
typedef struct {
  FoglineId id;
  FoglinePose pose;
  // 0. It makes the size 40 on every platform.
  uint32_t reserved;
} FoglineObjectPose;

// What a player is telling its avatar to do.
typedef struct {
  uint32_t size;
  // A share of the world's walking speed. With `walk_z`, it is shortened to a length of 1.
  float walk_x;
  float walk_z;
  // The turn about Y, in radians. At 0 the avatar faces +Z.
  float yaw;
  bool jump;
} FoglineControls;

// Whose an object is.
typedef struct {
  uint32_t size;
  // It is a player's, and its pose is that of its centre.
  bool is_avatar;
  // It is this player's avatar, or an object that this player may push and remove.
  bool is_yours;
  uint64_t tag;
  // No part of it is further than this from its origin.
  double reach;
} FoglineWorldObject;

// How a player is doing. Times are in seconds.
typedef struct {
  uint32_t size;
  uint32_t instance;
  // FOGLINE_NO_ID until it has joined.
  FoglineId avatar;
  // Where its shots start, once it has joined.
  FoglineVec3 eye;
  // It is in the world, and the world is not stalled.
  bool is_live;
  // The world's, at which the others are shown.
  double time;
  double rtt;
  // The newest input whose effect the world has sent back.
  uint64_t confirmed_input;
  // How often the world has put its avatar elsewhere than was predicted.
  uint64_t corrections;
  uint64_t bytes_sent;
  uint64_t bytes_received;
} FoglineWorldStatus;

// Those of a world's rules that a player's game has a use for. Times are in seconds.
typedef struct {
  uint32_t size;
  uint32_t tick_hz;
  float interest_radius;
  // How long after it is given an input is applied. At 0, the avatar is predicted.
  float local_lag;
  float walk_speed;
  // 0 if there are no shots.
  float shot_range;
  float shot_interval;
  // How far from its avatar the player may place an object.
  float reach;
  // The most speed that it may give an object of its own.
  float throw_speed;
} FoglineWorldRules;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Fills an agent, whose `size` is set, with the defaults.
FoglineResult fogline_agent_init(FoglineAgent *agent);

// Adds an agent. `object` may be null.
FoglineResult fogline_ai_spawn(FoglineHandle group, const FoglineAgent *agent, FoglineId *object);

// Adds a marker, which the game moves, for agents to follow or flee. They keep out of its radius.
FoglineResult fogline_ai_add_marker(FoglineHandle group,
                                    const FoglineVec3 *position,
                                    float radius,
                                    uint64_t tag,
                                    FoglineId *object);

// Removes an agent or a marker.
FoglineResult fogline_ai_remove(FoglineHandle group, FoglineId object);

// Replaces an agent's goal.
FoglineResult fogline_ai_set_goal(FoglineHandle group, FoglineId agent, const FoglineGoal *goal);

// The goal that an agent was last given. It gives NONE if there is no such agent.
FoglineResult fogline_ai_goal(FoglineHandle group, FoglineId agent, FoglineGoal *goal);

// The tag that an agent or a marker was added with. It gives NONE if there is no such one.
FoglineResult fogline_ai_tag(FoglineHandle group, FoglineId object, uint64_t *tag);

// Changes an agent's top speed and its acceleration.
FoglineResult fogline_ai_set_speed(FoglineHandle group, FoglineId agent, float speed, float acceleration);

// Puts an agent or a marker elsewhere.
FoglineResult fogline_ai_teleport(FoglineHandle group, FoglineId object, const FoglineVec3 *position);

// Moves a marker to `position` at a steady speed, `within` this many simulated seconds.
FoglineResult fogline_ai_move_marker(FoglineHandle group, FoglineId marker, const FoglineVec3 *position, double within);

// Blocks the ground under a box of this whole size, turned by `yaw` about Y. `obstacle` may be null.
FoglineResult fogline_ai_add_box(FoglineHandle group,
                                 const FoglineVec3 *centre,
                                 const FoglineVec3 *size,
                                 float yaw,
                                 uint64_t *obstacle);

// Blocks the ground under an upright cylinder. `obstacle` may be null.
FoglineResult fogline_ai_add_cylinder(FoglineHandle group,
                                      const FoglineVec3 *centre,
                                      float radius,
                                      float height,
                                      uint64_t *obstacle);

// Says where a box is now. It is cheap enough to call in each frame. Agents steer round it while it moves, and routes go
// round it once it has come to rest.
FoglineResult fogline_ai_move_box(FoglineHandle group,
                                  uint64_t obstacle,
                                  const FoglineVec3 *centre,
                                  const FoglineVec3 *size,
                                  float yaw);

// The same for a cylinder.
FoglineResult fogline_ai_move_cylinder(FoglineHandle group,
                                       uint64_t obstacle,
                                       const FoglineVec3 *centre,
                                       float radius,
                                       float height);

// Makes a crowd avoid the dynamic and kinematic bodies of a physics group that are on any of `layers`. 0 ends that.
FoglineResult fogline_ai_avoid_bodies(FoglineHandle group, FoglineHandle physics, uint32_t layers);

// Opens the ground again.
FoglineResult fogline_ai_remove_obstacle(FoglineHandle group, uint64_t obstacle);

// Asks for the shortest path round the obstacles. It comes as an event, with this `request` as its number.
FoglineResult fogline_ai_request_path(FoglineHandle group,
                                      const FoglineVec3 *from,
                                      const FoglineVec3 *to,
                                      float radius,
                                      uint64_t *request);

// A new handle to the mesh that an AI group walks on.
FoglineResult fogline_ai_navmesh(FoglineHandle group, FoglineHandle *navmesh);

// Fills a body, whose `size` is set, with the defaults: dynamic, 1 kg, at the origin, with this shape.
FoglineResult fogline_body_init(FoglineBody *body, FoglineHandle shape);

// The mass properties that a body has while it is dynamic. It gives NONE if there is no such body.
FoglineResult fogline_physics_mass_properties(FoglineHandle group, FoglineId object, FoglineMassProperties *properties);

// Fills a character, whose `size` is set, with the defaults for this radius and whole height.
FoglineResult fogline_character_init(FoglineCharacter *character, float radius, float height);

// Moves a character by as much of `displacement` as the bodies on screen allow, in a frame of `elapsed` simulated seconds.
// It lists as many of the bodies that it then touches as fit, so do not call it again for the rest. `count` may be null.
FoglineResult fogline_physics_move_character(FoglineHandle group,
                                             FoglineCharacter *character,
                                             const FoglineVec3 *displacement,
                                             double elapsed,
                                             FoglineCharacterCollision *collisions,
                                             size_t capacity,
                                             size_t *count);

// Fills a collider, whose `size` is set, with the defaults: solid, at its body's origin, with this shape.
FoglineResult fogline_collider_init(FoglineCollider *collider, FoglineHandle shape);

// A collider of the last body that the library has filled in for this view's session. The body's own shape has the index 0.
// It gives NONE past the last.
FoglineResult fogline_body_collider(FoglineHandle view,
                                    uint32_t index,
                                    FoglineCollider *collider);

// Adds a component group, with a copy of `graph`. It starts in the game. If a component is fixed to a worker, the pin AUTO means
// REMOTE.
FoglineResult fogline_session_add_components(FoglineHandle session,
                                             const char *name,
                                             const FoglineGroupConfig *config,
                                             FoglineHandle graph,
                                             FoglineHandle *group);

// Adds bytes to an input, for the next pass that begins. Up to 4 MiB can wait.
FoglineResult fogline_components_send(FoglineHandle group, const char *input, const void *data, size_t bytes);

// Replaces a value, of up to 4 MiB, from the next pass on. It crosses the network only when it has changed. One that a
// component writes cannot be set.
FoglineResult fogline_components_set(FoglineHandle group, const char *value, const void *data, size_t bytes);

// It gives what `fogline_components_begin` would, and begins nothing.
FoglineResult fogline_components_is_ready(FoglineHandle group);

// Begins a pass, which `fogline_session_frame` then runs, and gives its number, from 1. `pass` may be null.
//
// It gives NONE while another would only queue, while the group is changing its worker, and while 64 outputs have not been
// taken. Inputs then wait for the next. It gives STOPPED once a component has failed.
FoglineResult fogline_components_begin(FoglineHandle group,
                                       uint64_t *pass);

// Takes the outputs of the oldest finished pass for `fogline_components_read`, and gives its number. `pass` may be null. It gives
// NONE if no more have finished, and then the last stay readable.
FoglineResult fogline_components_next_output(FoglineHandle group,
                                             uint64_t *pass);

// Copies one output of the pass that was taken last. `capacity` and `count` are in bytes. Until one has been
// taken, it gives NONE and a count of 0.
FoglineResult fogline_components_read(FoglineHandle group,
                                      const char *output,
                                      void *data,
                                      size_t capacity,
                                      size_t *count);

// Says where a component that was declared with the side AUTO is to run while its group has a worker. AUTO leaves that to the
// library again.
FoglineResult fogline_components_place(FoglineHandle group,
                                       const char *component,
                                       FoglineSide side);

// Where the component of this name runs, and what it costs.
FoglineResult fogline_components_status(FoglineHandle group, const char *component, FoglineComponentStatus *status);

// Fills a config, whose `size` is set, with the defaults: offline, at 60 FPS.
FoglineResult fogline_config_init(FoglineConfig *config);

// The oldest unread event of a session, a group, a world or a watch. Each has its own. It gives NONE if there is none.
FoglineResult fogline_next_event(FoglineHandle source, FoglineEvent *event);

// Fills a field, whose `size` is set, with the defaults of a kind: still air or water of the usual density, on every layer.
FoglineResult fogline_field_init(FoglineField *field,
                                 FoglineFieldKind kind);

// Adds a field, and wakes the bodies in it. `field_id` may be null.
FoglineResult fogline_physics_add_field(FoglineHandle group, const FoglineField *field, uint64_t *field_id);

// Replaces a field.
FoglineResult fogline_physics_set_field(FoglineHandle group, uint64_t field_id, const FoglineField *field);

// Removes a field.
FoglineResult fogline_physics_remove_field(FoglineHandle group, uint64_t field_id);

// A field. It gives NONE once that has been removed.
FoglineResult fogline_physics_field(FoglineHandle group, uint64_t field_id, FoglineField *field);

// Checks and compiles the contents of a .wasm file, of up to 4 MiB. It takes a tenth of a second or more, so do it while loading.
FoglineResult fogline_module_new(const uint8_t *wasm,
                                 size_t bytes,
                                 FoglineHandle *wasm_module);

// An empty graph: components in the order of a pass, and the context that they share. Each read gives the latest write before
// it. A name has 1 to 64 bytes. That its parts go together is checked by `fogline_session_add_components`.
FoglineResult fogline_graph_new(FoglineHandle *graph);

// Declares a queue. A pass reads all that the game has sent to it since the last one began, end to end.
FoglineResult fogline_graph_add_input(FoglineHandle graph, const char *name);

// Declares a value that stands until the game sets it. If a component writes it, this is only what the first pass starts with,
// and each later pass starts with what the one before left. The game cannot set such a one.
FoglineResult fogline_graph_add_value(FoglineHandle graph,
                                      const char *name,
                                      const void *data,
                                      size_t bytes);

// Adds the next component.
FoglineResult fogline_graph_add_component(FoglineHandle graph, const FoglineComponentConfig *component);

// Has the game given this, as each pass leaves it.
FoglineResult fogline_graph_add_output(FoglineHandle graph, const char *name);

// The longest from the beginning of a pass to its output, that a placement may be expected to take. By default, 0.1 s.
FoglineResult fogline_graph_set_latency_limit(FoglineHandle graph, double seconds);

// Adds an empty physics group. Its name is unique in its session. `config` may be null.
FoglineResult fogline_session_add_physics(FoglineHandle session,
                                          const char *name,
                                          const FoglineGroupConfig *config,
                                          FoglineHandle *group);

// Adds an empty AI group, whose agents walk on `navmesh`.
FoglineResult fogline_session_add_ai(FoglineHandle session,
                                     const char *name,
                                     const FoglineGroupConfig *config,
                                     FoglineHandle navmesh,
                                     FoglineHandle *group);

// Adds a group that the game draws itself, such as particles. It never leaves the game, but it can be shed.
FoglineResult fogline_session_add_graphics(FoglineHandle session,
                                           const char *name,
                                           const FoglineGroupConfig *config,
                                           FoglineHandle *group);

// Says how many objects a graphics group has now.
FoglineResult fogline_graphics_set_objects(FoglineHandle group, uint32_t objects);

// Says where a group is to run. It moves there over the next frames.
FoglineResult fogline_group_pin(FoglineHandle group, FoglinePin pin);

// Says that about `awake` of a group's objects will be awake within these seconds. If they would not fit the frame, the group moves now, and stays away for at least that long.
FoglineResult fogline_group_expect_load(FoglineHandle group,
                                        uint32_t awake,
                                        double within);

// Sets a group's simulated seconds for each real second, from 0 (paused) to 8. A component or graphics group refuses any but 1.
FoglineResult fogline_group_set_time_scale(FoglineHandle group,
                                           float scale);

// Counts the seconds that the game itself has spent on a group in this frame, so that the library knows what moving or shedding it is worth.
FoglineResult fogline_group_spend(FoglineHandle group,
                                  double cpu,
                                  double gpu);

// It gives OK if all that is shown of an object has come from its authority, and NONE while a command is on its way.
FoglineResult fogline_group_is_confirmed(FoglineHandle group, FoglineId object);

// Says how a group on a worker, or a world, is to be streamed. It is cheap enough for each frame.
FoglineResult fogline_set_stream(FoglineHandle group_or_world, const FoglineStreamConfig *stream);

// Where a group runs, what it costs, and how its link is doing.
FoglineResult fogline_group_status(FoglineHandle group, FoglineGroupStatus *status);

// Ends what a handle stands for: it removes a group, leaves a world, or ends a watch. A shape, level, mesh or module
// lasts for as long as anything uses it.
//
// Releasing a session releases its groups, worlds and watches too. It takes up to half a second, and waits for a `fetch`
// that is under way. No callback of that session begins after it.
FoglineResult fogline_release(FoglineHandle handle);

// Fills a joint, whose `size` is set, with the defaults: fixed, between the origins of these two bodies.
FoglineResult fogline_joint_init(FoglineJoint *joint, FoglineId a, FoglineId b);

// A level, which is also a shape. `indices` has three for each triangle. A large one takes seconds, so do it while loading.
FoglineResult fogline_level_new(const FoglineVec3 *vertices,
                                size_t vertex_count,
                                const uint32_t *indices,
                                size_t index_count,
                                FoglineHandle *level);

// A level that is a heightfield, `width` along X and `depth` along Z, centred on the origin. `heights` is rows of `columns`
// heights along X, which follow one another along Z.
FoglineResult fogline_level_from_heights(const float *heights,
                                         size_t count,
                                         size_t columns,
                                         float width,
                                         float depth,
                                         FoglineHandle *level);

// A level from the contents of an OBJ file or a Moving AI grid map.
FoglineResult fogline_level_read(const uint8_t *file, size_t bytes, FoglineHandle *level);

// Writes the 32 bytes of the SHA-256 by which workers know a level.
FoglineResult fogline_level_hash(FoglineHandle level, uint8_t *hash);

// The length of the stretch in which the emulated link's traces let nothing through, one way or the other, that is under way
// `time` seconds after the session's start. It gives NONE if the session has no emulated link.
FoglineResult fogline_session_link_gap(FoglineHandle session,
                                       double time,
                                       double *seconds);

// The CPU time that emulating the link has taken, which a game on a real one would not spend. It gives NONE if the session has
// no emulated link.
FoglineResult fogline_session_link_cpu(FoglineHandle session,
                                       double *seconds);

// Starts a level that has no pieces. `settings` may be null. Keep the builder for as long as the level may change.
FoglineResult fogline_nav_builder_new(const FoglineBakeSettings *settings, FoglineHandle *builder);

// Gives an area, from 0 to 31, to an OBJ file's material or a grid map's character, in the files that are added from now on.
FoglineResult fogline_nav_builder_set_material_area(FoglineHandle builder,
                                                    const char *material,
                                                    uint32_t area);

// Adds the contents of an OBJ file or a grid map. `piece` may be null, here and below.
FoglineResult fogline_nav_builder_add_file(FoglineHandle builder, const uint8_t *file, size_t bytes, uint64_t *piece);

// Adds a level's triangles. Whatever is walkable on them has `area`. `pose` may be null.
FoglineResult fogline_nav_builder_add_level(FoglineHandle builder,
                                            FoglineHandle level,
                                            const FoglinePose *pose,
                                            uint32_t area,
                                            uint64_t *piece);

// Gives an area to the ground in a box of this whole size, turned by `yaw` about Y. A later volume overrides an earlier one.
FoglineResult fogline_nav_builder_mark_box(FoglineHandle builder,
                                           const FoglineVec3 *centre,
                                           const FoglineVec3 *size,
                                           float yaw,
                                           uint32_t area,
                                           uint64_t *piece);

// The same in an upright cylinder.
FoglineResult fogline_nav_builder_mark_cylinder(FoglineHandle builder,
                                                const FoglineVec3 *centre,
                                                float radius,
                                                float height,
                                                uint32_t area,
                                                uint64_t *piece);

// The same in a polygon between two heights. The heights of its 3 to 256 corners are not used.
FoglineResult fogline_nav_builder_mark_prism(FoglineHandle builder,
                                             const FoglineVec3 *corners,
                                             size_t count,
                                             float bottom,
                                             float top,
                                             uint32_t area,
                                             uint64_t *piece);

// Removes a piece or a volume. It gives NONE if the level has no such one.
FoglineResult fogline_nav_builder_remove(FoglineHandle builder, uint64_t piece);

// A new mesh of the level as it is now. After the first, only the tiles whose pieces have come or gone are baked.
FoglineResult fogline_nav_builder_bake(FoglineHandle builder, FoglineHandle *navmesh);

// Makes a query, which any thread may use. `options` may be null, for a point to which all ground costs the same.
FoglineResult fogline_navmesh_query(FoglineHandle navmesh, const FoglineNavOptions *options, FoglineHandle *query);

// The cheapest path. It gives NONE if there is none, and `fogline_last_cause` says why.
FoglineResult fogline_nav_query_path(FoglineHandle query,
                                     const FoglineVec3 *from,
                                     const FoglineVec3 *to,
                                     FoglinePath *path);

// Walks straight towards `to`, and writes where that ends. `normal`, which may be null, gets the direction that leads away
// from what stopped the ray, or zero if nothing did. It gives NONE if `from` is not on walkable ground.
FoglineResult fogline_nav_query_cast_ray(FoglineHandle query,
                                         const FoglineVec3 *from,
                                         const FoglineVec3 *to,
                                         FoglineVec3 *end,
                                         FoglineVec3 *normal);

// A point that can be reached from `from`, within `distance` of it. The same `seed` gives the same point. It gives NONE if
// `from` is not on walkable ground.
FoglineResult fogline_nav_query_random_point(FoglineHandle query,
                                             const FoglineVec3 *from,
                                             float distance,
                                             uint64_t seed,
                                             FoglineVec3 *point);

// The area of the ground at a point. It gives NONE if there is no ground near.
FoglineResult fogline_nav_query_area(FoglineHandle query, const FoglineVec3 *point, uint32_t *area);

// Fills settings, whose `size` is set, with the defaults.
FoglineResult fogline_bake_settings_init(FoglineBakeSettings *settings);

// Finds the walkable ground of a level. `settings` may be null. A large one takes seconds.
FoglineResult fogline_navmesh_bake(FoglineHandle level, const FoglineBakeSettings *settings, FoglineHandle *navmesh);

// The same from the contents of an OBJ file or a Moving AI grid map.
FoglineResult fogline_navmesh_read(const uint8_t *file,
                                   size_t bytes,
                                   const FoglineBakeSettings *settings,
                                   FoglineHandle *navmesh);

// Reads what `fogline_navmesh_to_bytes` gave, in this release or an earlier one.
FoglineResult fogline_navmesh_from_bytes(const uint8_t *baked, size_t bytes, FoglineHandle *navmesh);

// The baked mesh, to keep in a file.
FoglineResult fogline_navmesh_to_bytes(FoglineHandle navmesh, uint8_t *baked, size_t capacity, size_t *count);

// Writes the 32 bytes of the SHA-256 by which workers know a mesh.
FoglineResult fogline_navmesh_hash(FoglineHandle navmesh, uint8_t *hash);

// Gets ready for agents of this radius, which would otherwise slow the first frame that has one.
FoglineResult fogline_navmesh_prepare(FoglineHandle navmesh, float radius);

// The nearest place where an agent of this radius can stand. It gives NONE if there is none near.
FoglineResult fogline_navmesh_nearest(FoglineHandle navmesh,
                                      const FoglineVec3 *point,
                                      float radius,
                                      FoglineVec3 *nearest);

// The shortest path that keeps `radius` from walls. `snap` is how far an end may be from walkable ground, or below 0 for the
// default. It gives NONE if there is no path, and `fogline_last_cause` says why.
FoglineResult fogline_navmesh_path(FoglineHandle navmesh,
                                   const FoglineVec3 *from,
                                   const FoglineVec3 *to,
                                   float radius,
                                   float snap,
                                   FoglineVec3 *points,
                                   size_t capacity,
                                   size_t *count);

// Where the centre of an agent of this radius can be, for drawing it.
FoglineResult fogline_navmesh_surfaces(FoglineHandle navmesh,
                                       float radius,
                                       FoglineSurface *surfaces,
                                       size_t capacity,
                                       size_t *count);

// What the game's own engine must do next. After each frame, carry out every order until this gives NONE, and then step the
// engine unless it has been stopped. An order with a body also fills `body`, and one with a joint `joint`.
FoglineResult fogline_physics_next_order(FoglineHandle group,
                                         FoglineOrder *order,
                                         FoglineBody *body,
                                         FoglineJoint *joint);

// Says where the game's own engine has put bodies. After each step, report every one that moved or fell asleep.
// Both velocities at zero mean asleep: see `fogline_motion_wake`. One that has just been removed is passed over. A motion that is refused gives an error, and the others still count.
FoglineResult fogline_physics_report_motions(FoglineHandle group,
                                             const FoglineObjectMotion *motions,
                                             size_t count);

// Says that a touch has begun or ended in the game's own engine. It comes back as an event, unless the game has had that event
// from a worker. After the order to resume, report every touch that the new world has.
FoglineResult fogline_physics_report_touch(FoglineHandle group,
                                           FoglineId object,
                                           uint8_t collider,
                                           FoglineId other,
                                           uint8_t other_collider,
                                           bool is_sensor,
                                           bool is_touching);

// Says whether the game's own engine has skipped reports. While the group is in the game and is not moving, a few reports a
// second are enough. A move waits until they are fresh again.
FoglineResult fogline_physics_set_reports_stale(FoglineHandle group,
                                                bool is_stale);

// It gives OK if a worker or a spare core simulates the group, even if only to catch up with the game. While it gives NONE, a
// push that the game's own engine has made needs no command, since its reports carry the effect.
FoglineResult fogline_physics_is_simulated_elsewhere(FoglineHandle group);

// Makes a motion one that is never taken for a sleeping body's. One that is still for an instant, such as one just dropped, needs it.
FoglineResult fogline_motion_wake(FoglineMotion *motion);

// Why this thread's last call that failed did. It is never null, and is good until that thread's next call.
const char *fogline_last_error(void);

// The same, as far as a program can act on it.
FoglineCause fogline_last_cause(void);

// The library's release, such as "0.1.0".
const char *fogline_version(void);

// Adds a body. Its id can be used in commands at once. `object` may be null.
FoglineResult fogline_physics_spawn(FoglineHandle group, const FoglineBody *body, FoglineId *object);

// Adds a body that has up to 255 more colliders than its own shape. They get the indices from 1 on.
FoglineResult fogline_physics_spawn_with(FoglineHandle group,
                                         const FoglineBody *body,
                                         const FoglineCollider *colliders,
                                         size_t count,
                                         FoglineId *object);

// Gives a body the shape, mass, settings and tag of `body`, and just these more colliders. It keeps its id, its kind, its
// motion and its joints.
FoglineResult fogline_physics_set_body(FoglineHandle group,
                                       FoglineId object,
                                       const FoglineBody *body,
                                       const FoglineCollider *colliders,
                                       size_t count);

// Removes a body and its joints.
FoglineResult fogline_physics_remove(FoglineHandle group, FoglineId object);

// Pushes a dynamic body, in newton seconds: at `point` in the world or, if that is null, at its centre of mass.
FoglineResult fogline_physics_impulse(FoglineHandle group,
                                      FoglineId object,
                                      const FoglineVec3 *impulse,
                                      const FoglineVec3 *point);

// Spins a dynamic body about its centre of mass, in newton metre seconds about the world's axes.
FoglineResult fogline_physics_angular_impulse(FoglineHandle group, FoglineId object, const FoglineVec3 *impulse);

// Sets the force at a body's centre of mass, and the torque on it, which act in every step until they are set again.
FoglineResult fogline_physics_set_force(FoglineHandle group,
                                        FoglineId object,
                                        const FoglineVec3 *force,
                                        const FoglineVec3 *torque);

// Pushes dynamic bodies away from `centre`: with all of `impulse` there, and none at `radius`.
FoglineResult fogline_physics_radial_impulse(FoglineHandle group,
                                             const FoglineVec3 *centre,
                                             float radius,
                                             float impulse);

// Sets a body's velocities. A kinematic body keeps them until it is given others, or a move.
FoglineResult fogline_physics_set_velocity(FoglineHandle group,
                                           FoglineId object,
                                           const FoglineVec3 *linear,
                                           const FoglineVec3 *angular);

// Puts a body elsewhere, meeting nothing on the way.
FoglineResult fogline_physics_teleport(FoglineHandle group, FoglineId object, const FoglinePose *pose);

// Moves a kinematic body to `pose` at a steady speed, `within` this many simulated seconds.
FoglineResult fogline_physics_move_kinematic(FoglineHandle group,
                                             FoglineId object,
                                             const FoglinePose *pose,
                                             double within);

// Switches a body between dynamic and kinematic.
FoglineResult fogline_physics_set_kind(FoglineHandle group, FoglineId object, FoglineBodyKind kind);

// Says whether the game steers a body, such as a player. While a worker has the group, that body, what is jointed to it and what is near it are simulated in the game, with no lag.
FoglineResult fogline_physics_set_controlled(FoglineHandle group,
                                             FoglineId object,
                                             bool is_controlled);

// Gives `FOGLINE_RESULT_NONE` unless the game has said that it controls a body.
FoglineResult fogline_physics_is_controlled(FoglineHandle group, FoglineId object);

// Gives `FOGLINE_RESULT_NONE` unless a body is simulated in the near field. None is while the whole group is in the game.
FoglineResult fogline_physics_is_near(FoglineHandle group,
                                      FoglineId object);

// Joins two bodies. `joint_id` may be null.
FoglineResult fogline_physics_join(FoglineHandle group, const FoglineJoint *joint, uint64_t *joint_id);

// Replaces a joint with another between the same bodies. It is no error if the joint has just broken.
FoglineResult fogline_physics_set_joint(FoglineHandle group, uint64_t joint_id, const FoglineJoint *joint);

// Removes a joint. It is no error if the joint has just broken.
FoglineResult fogline_physics_unjoin(FoglineHandle group, uint64_t joint_id);

// A joint. It gives NONE once that has broken or been removed.
FoglineResult fogline_physics_joint(FoglineHandle group, uint64_t joint_id, FoglineJoint *joint);

// By default it is 9.81 downwards.
FoglineResult fogline_physics_set_gravity(FoglineHandle group, const FoglineVec3 *gravity);

// Makes an event of each blow of at least `min_impulse` newton seconds to a body on one of `layers`.
FoglineResult fogline_physics_report_contacts(FoglineHandle group, uint32_t layers, float min_impulse);

// Fills a cast, whose `size` is set, with the defaults: an endless ray that any solid collider stops.
FoglineResult fogline_cast_init(FoglineCast *cast, const FoglineVec3 *origin, const FoglineVec3 *direction);

// The first body on screen that a ray or a shape meets, in a physics group or a watch that has its bodies. A world takes
// only a ray. It gives NONE if there is none.
FoglineResult fogline_cast(FoglineHandle view,
                           const FoglineCast *cast,
                           FoglineHit *hit);

// The same for a plain ray, which meets the bodies on any of `layers` within `max_distance`. That may be infinite.
FoglineResult fogline_cast_ray(FoglineHandle view,
                               const FoglineVec3 *origin,
                               const FoglineVec3 *direction,
                               float max_distance,
                               uint32_t layers,
                               FoglineHit *hit);

// The bodies on screen that a shape at `pose` touches, by a solid collider on any of `layers`. `group` may also be a watch
// that has its bodies.
FoglineResult fogline_physics_overlap(FoglineHandle group,
                                      FoglineHandle shape,
                                      const FoglinePose *pose,
                                      uint32_t layers,
                                      FoglineId *objects,
                                      size_t capacity,
                                      size_t *count);

// Gives a crowd another mesh, such as a builder's after the level has changed. Only the tiles that differ go to a worker.
FoglineResult fogline_ai_set_navmesh(FoglineHandle group,
                                     FoglineHandle navmesh);

// Sets what each area costs one kind of agent, from 0 to 15. Areas that are left out cost 1. `forbidden` has a bit for each
// area that the kind may not enter.
FoglineResult fogline_ai_set_costs(FoglineHandle group,
                                   uint32_t kind,
                                   const FoglineAreaCost *costs,
                                   size_t count,
                                   uint32_t forbidden);

// Changes an agent's kind, and whether it takes partial paths. It keeps its goal.
FoglineResult fogline_ai_set_routing(FoglineHandle group, FoglineId agent, uint32_t kind, bool allows_partial);

// Adds a link. `number` may be null.
FoglineResult fogline_ai_add_link(FoglineHandle group, const FoglineNavLink *link, uint32_t *number);

// Opens or closes a link. An agent that is on it still gets over.
FoglineResult fogline_ai_set_link_open(FoglineHandle group, uint32_t link, bool is_open);

// Removes a link. An agent that is on it still gets over.
FoglineResult fogline_ai_remove_link(FoglineHandle group, uint32_t link);

// Asks for a path as `fogline_ai_request_path` does, for any kind of agent, and perhaps a partial one.
FoglineResult fogline_ai_request_path_with(FoglineHandle group,
                                           const FoglineVec3 *from,
                                           const FoglineVec3 *to,
                                           float radius,
                                           uint32_t kind,
                                           bool allows_partial,
                                           uint64_t *request);

// Makes a query with the crowd's costs, links and resting obstacles as they are now. Keep it for more than one question.
FoglineResult fogline_ai_query(FoglineHandle group,
                               float radius,
                               uint32_t kind,
                               bool allows_partial,
                               FoglineHandle *query);

// The whole group as it is on screen, with its levels. The bytes are good until that thread's next call of this function.
FoglineResult fogline_physics_save(FoglineHandle group,
                                   const uint8_t **bytes,
                                   size_t *count);

// Adds a physics group from what `fogline_physics_save` gave. Its bodies, joints and fields have their old ids. `config` may be null.
FoglineResult fogline_session_load_physics(FoglineHandle session,
                                           const char *name,
                                           const FoglineGroupConfig *config,
                                           const uint8_t *bytes,
                                           size_t count,
                                           FoglineHandle *group);

// Starts a session, which connects in the background. It fails only on a bad setting, and not because a gateway is down.
FoglineResult fogline_session_start(const FoglineConfig *config,
                                    FoglineHandle *session);

// Advances everything by one frame, which took `elapsed` seconds, waits and all. `busy` is the part of that which was not spent
// waiting for the frame cap. If it is below 0, the library reads this thread's CPU time instead.
FoglineResult fogline_session_frame(FoglineHandle session,
                                    double elapsed,
                                    double busy);

// Gives the session a new token: the answer of `POST /v1/sessions/{session}/token`, as JSON.
FoglineResult fogline_session_renew(FoglineHandle session, const char *json);

// Changes the frame rate to keep.
FoglineResult fogline_session_set_target_fps(FoglineHandle session, float target_fps);

// Says how busy the GPU is, from 0 to 100. The figure stands for 5 s.
FoglineResult fogline_session_set_gpu_percent(FoglineHandle session, float percent);

// Replaces what the game knows of its device.
FoglineResult fogline_session_set_hints(FoglineHandle session, const FoglineHints *hints);

// While a session is suspended, as for loading or in the background, slow frames lead to no move and no shedding.
FoglineResult fogline_session_set_suspended(FoglineHandle session, bool is_suspended);

// Offers up to `cpu_budget` cores to the game's other players, or with 0 withdraws the offer. `listen` is a UDP address on
// which to take them directly, or null. One that `is_dedicated` plays no game, and helps whatever its frame rate.
FoglineResult fogline_session_help_others(FoglineHandle session,
                                          float cpu_budget,
                                          const char *listen,
                                          bool is_dedicated);

// The steps of detail that the game has been told to do without.
FoglineResult fogline_session_lod(FoglineHandle session, uint32_t *steps);

// It gives NONE while the gateway is out of reach.
FoglineResult fogline_session_connection(FoglineHandle session, FoglineConnection *connection);

// A box of this full size along X, Y and Z.
FoglineResult fogline_shape_box(const FoglineVec3 *size, FoglineHandle *shape);

// A sphere.
FoglineResult fogline_shape_sphere(float radius, FoglineHandle *shape);

// An upright capsule, whose ends have their centres twice `half_height` apart.
FoglineResult fogline_shape_capsule(float half_height, float radius, FoglineHandle *shape);

// An upright cylinder.
FoglineResult fogline_shape_cylinder(float half_height, float radius, FoglineHandle *shape);

// An upright cone, with its tip up and the origin at half its height.
FoglineResult fogline_shape_cone(float half_height, float radius, FoglineHandle *shape);

// A box, a cylinder, a cone or a hull, grown by `radius` on every side, which rounds its edges.
FoglineResult fogline_shape_rounded(FoglineHandle inner, float radius, FoglineHandle *shape);

// The convex hull of 4 to 1,024 points.
FoglineResult fogline_shape_hull(const FoglineVec3 *points, size_t count, FoglineHandle *shape);

// 1 to 1,024 shapes, each at its pose. None may be a compound or a level.
FoglineResult fogline_shape_compound(const FoglineHandle *parts,
                                     const FoglinePose *poses,
                                     size_t count,
                                     FoglineHandle *shape);

// What a shape is, and its measures.
FoglineResult fogline_shape_info(FoglineHandle shape, FoglineShapeInfo *info);

// The points of a hull, or the three corners of each triangle of a level. Any other shape has none.
FoglineResult fogline_shape_points(FoglineHandle shape, FoglineVec3 *points, size_t capacity, size_t *count);

// One part of a compound or a rounded shape, as a new handle. It gives NONE past the last.
FoglineResult fogline_shape_part(FoglineHandle shape, uint32_t index, FoglinePose *pose, FoglineHandle *part);

// Another handle to the same shape, for keeping one that was only lent.
FoglineResult fogline_shape_keep(FoglineHandle shape, FoglineHandle *kept);

// It gives OK if two shapes are alike in every measure, so that they can share a collider or a model, and otherwise NONE.
FoglineResult fogline_shape_equals(FoglineHandle shape,
                                   FoglineHandle other);

// The settings that a group's solver has now.
FoglineResult fogline_physics_solver(FoglineHandle group, FoglineSolver *solver);

// Sets how a group's contacts and joints are solved.
FoglineResult fogline_physics_set_solver(FoglineHandle group, const FoglineSolver *solver);

// Where to draw every object of a physics or AI group, a world or a watch.
FoglineResult fogline_poses(FoglineHandle view, FoglineObjectPose *poses, size_t capacity, size_t *count);

// The same, with their velocities.
FoglineResult fogline_motions(FoglineHandle view, FoglineObjectMotion *motions, size_t capacity, size_t *count);

// One object's pose and velocities. It gives NONE unless that is on screen.
FoglineResult fogline_motion(FoglineHandle view, FoglineId object, FoglineMotion *motion);

// A body of a physics group or a watch, as it was spawned or last changed, or an object that is in sight in a world. It gives NONE if there is no such one.
// Its kind is the one that it has now. For where it is, call `fogline_motion`.
FoglineResult fogline_body(FoglineHandle view,
                           FoglineId object,
                           FoglineBody *body);

// What a watchable group's watchers need. It gives NONE until the session has connected. The text is good until that thread's next call
// of this function.
FoglineResult fogline_group_pass(FoglineHandle group,
                                 const char **pass);

// Starts to watch the group whose owner has given out this pass.
FoglineResult fogline_session_watch(FoglineHandle session, const char *pass, FoglineHandle *watch);

// The same, but the watch is also sent a physics group's bodies and levels, for `fogline_body` and for queries.
FoglineResult fogline_session_watch_with_bodies(FoglineHandle session, const char *pass, FoglineHandle *watch);

// It gives OK while the group's state is coming, and otherwise NONE.
FoglineResult fogline_watch_is_live(FoglineHandle watch);

// Joins a shared world, by the id that the game's backend got on creating it. Wait for the event JOINED, or ENDED with the
// reason why not.
FoglineResult fogline_session_join_world(FoglineHandle session,
                                         const char *world_id,
                                         FoglineHandle *world);

// Spares the player the download, if this is the world's level. Call it straight after joining.
FoglineResult fogline_world_provide_level(FoglineHandle world, FoglineHandle level);

// Sets what the avatar does until the next call. `input`, which may be null, gets the number of the first input that has it.
FoglineResult fogline_world_steer(FoglineHandle world,
                                  const FoglineControls *controls,
                                  uint64_t *input);

// Shoots from the avatar's eye, at what is on screen. Like each action, it ends in one event, DONE or REFUSED, whose number
// is `action`. That may be null.
FoglineResult fogline_world_shoot(FoglineHandle world,
                                  const FoglineVec3 *direction,
                                  uint64_t *action);

// Makes one of the world's props within the avatar's reach. The player then owns it.
FoglineResult fogline_world_place(FoglineHandle world,
                                  uint32_t prop,
                                  const FoglineVec3 *position,
                                  const FoglineVec3 *velocity,
                                  uint64_t *action);

// Pushes an object that the player owns.
FoglineResult fogline_world_push(FoglineHandle world, FoglineId object, const FoglineVec3 *impulse, uint64_t *action);

// Removes an object that the player owns.
FoglineResult fogline_world_remove(FoglineHandle world, FoglineId object, uint64_t *action);

// It gives NONE unless the object is in sight. `fogline_body` has its shape.
FoglineResult fogline_world_object(FoglineHandle world, FoglineId object, FoglineWorldObject *info);

// How the player and its link are doing.
FoglineResult fogline_world_status(FoglineHandle world, FoglineWorldStatus *status);

// It gives NONE until the player has joined.
FoglineResult fogline_world_rules(FoglineHandle world, FoglineWorldRules *rules);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FOGLINE_H */
