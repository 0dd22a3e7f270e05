//! An AI group's commands.

use std::mem::MaybeUninit;

use fogline_sdk::{Agent, AiGroup, Goal, Layers, Marker, Obstacle, ObstacleId, Vec3};

use crate::{
    handles::{self, FoglineHandle},
    math::{FOGLINE_NO_ID, FoglineId, FoglineVec3, id},
    memory::{Out, duration, read, read_enum, read_plain, slice, versioned, write_optional},
    outcome::{CallResult, FoglineResult, NONE, call},
    routes::routing,
};

pub(crate) fn with(group: FoglineHandle, work: impl FnOnce(&mut AiGroup) -> CallResult) -> FoglineResult {
    call(|| handles::group(group, |entry, group| work(entry.session.ai_mut(group)?)))
}

/// One who walks. Start from `fogline_agent_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineAgent {
    size: u32,
    /// Of its feet.
    position: FoglineVec3,
    /// For the game's own use.
    tag: u64,
    radius: f32,
    /// Its top speed.
    speed: f32,
    acceleration: f32,
    reserved: u32,
    /// Which of the group's area costs it goes by, from 0 to 15.
    kind: u32,
    /// If its goal cannot be reached, it walks as near as it can.
    allows_partial: bool,
    reserved_byte: u8,
    reserved_half: u16,
}

versioned!(FoglineAgent, first_ended_with: acceleration);

/// Fills an agent, whose `size` is set, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_agent_init(agent: *mut FoglineAgent) -> FoglineResult {
    let Agent { position, tag, radius, speed, acceleration, .. } = Agent::at(Vec3::ZERO);
    call(|| {
        unsafe { Out::versioned("agent", agent) }?.set(FoglineAgent {
            size: 0,
            position: position.into(),
            tag,
            radius,
            speed,
            acceleration,
            reserved: 0,
            kind: 0,
            allows_partial: false,
            reserved_byte: 0,
            reserved_half: 0,
        })
    })
}

/// Adds an agent. `object` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_spawn(
    group: FoglineHandle,
    agent: *const FoglineAgent,
    object: *mut FoglineId,
) -> FoglineResult {
    with(group, |ai| unsafe {
        let given = read("agent", agent)?;
        write_optional(
            object,
            ai.spawn(
                Agent::at(given.position)
                    .tag(given.tag)
                    .radius(given.radius)
                    .speed(given.speed)
                    .acceleration(given.acceleration)
                    .routing(routing(given.kind, given.allows_partial)?),
            )?
            .to_bits(),
        )
    })
}

/// Adds a marker, which the game moves, for agents to follow or flee. They keep out of its radius.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_add_marker(
    group: FoglineHandle,
    position: *const FoglineVec3,
    radius: f32,
    tag: u64,
    object: *mut FoglineId,
) -> FoglineResult {
    with(group, |ai| unsafe {
        Out::new("object", object)?.set(
            ai.add_marker(Marker::at(read_plain("position", position)?).radius(radius).tag(tag))?.to_bits(),
        )
    })
}

/// Removes an agent or a marker.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_remove(group: FoglineHandle, object: FoglineId) -> FoglineResult {
    with(group, |ai| Ok(ai.remove(id(object))?))
}

/// What an agent is to do.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineGoalKind {
    /// It stands, and gives way to those who pass.
    Stop,
    /// It walks to `point`.
    GoTo,
    /// It keeps within `distance` of `target`.
    Follow,
    /// It keeps `distance` from `target`.
    Flee,
    /// It walks to each of 2 to 256 `points` in turn, and round again.
    Patrol,
}

/// An agent's goal. Its kind says which fields it has.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineGoal {
    size: u32,
    kind: MaybeUninit<FoglineGoalKind>,
    /// An agent or a marker.
    target: FoglineId,
    point: FoglineVec3,
    distance: f32,
    /// In one that the library has filled, they are good until that thread's next call that fills a struct.
    points: *const FoglineVec3,
    point_count: usize,
}

versioned!(FoglineGoal, first_ended_with: point_count);

/// Replaces an agent's goal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_set_goal(
    group: FoglineHandle,
    agent: FoglineId,
    goal: *const FoglineGoal,
) -> FoglineResult {
    use FoglineGoalKind::{Flee, Follow, GoTo, Patrol, Stop};
    with(group, |ai| unsafe {
        let FoglineGoal { kind, target, point, distance, points, point_count, .. } = read("goal", goal)?;
        let goal = match read_enum("kind", kind, &[Stop, GoTo, Follow, Flee, Patrol])? {
            Stop => Goal::Stop,
            GoTo => Goal::GoTo(point.into()),
            Follow => Goal::Follow { target: id(target), distance },
            Flee => Goal::Flee { target: id(target), distance },
            Patrol => {
                Goal::Patrol(slice("points", points, point_count)?.iter().copied().map(Vec3::from).collect())
            }
        };
        Ok(ai.set_goal(id(agent), goal)?)
    })
}

/// The goal that an agent was last given. It gives NONE if there is no such agent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_goal(
    group: FoglineHandle,
    agent: FoglineId,
    goal: *mut FoglineGoal,
) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| {
            let out = unsafe { Out::versioned("goal", goal) }?;
            let of = |kind, target, point: Vec3, distance| {
                let kind = MaybeUninit::new(kind);
                let point = point.into();
                FoglineGoal {
                    size: 0,
                    kind,
                    target,
                    point,
                    distance,
                    points: std::ptr::null(),
                    point_count: 0,
                }
            };
            out.set(match *entry.session.ai(group)?.goal(id(agent)).ok_or(NONE)? {
                Goal::GoTo(point) => of(FoglineGoalKind::GoTo, FOGLINE_NO_ID, point, 0.0),
                Goal::Follow { target, distance } => {
                    of(FoglineGoalKind::Follow, target.to_bits(), Vec3::ZERO, distance)
                }
                Goal::Flee { target, distance } => {
                    of(FoglineGoalKind::Flee, target.to_bits(), Vec3::ZERO, distance)
                }
                Goal::Patrol(ref round) => {
                    let (points, point_count) = handles::lend_points(round.iter().copied());
                    FoglineGoal {
                        points,
                        point_count,
                        ..of(FoglineGoalKind::Patrol, FOGLINE_NO_ID, Vec3::ZERO, 0.0)
                    }
                }
                _ => of(FoglineGoalKind::Stop, FOGLINE_NO_ID, Vec3::ZERO, 0.0),
            })
        })
    })
}

/// The tag that an agent or a marker was added with. It gives NONE if there is no such one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_tag(
    group: FoglineHandle,
    object: FoglineId,
    tag: *mut u64,
) -> FoglineResult {
    with(group, |ai| unsafe { Out::new("tag", tag) }?.set(ai.tag(id(object)).ok_or(NONE)?))
}

/// Changes an agent's top speed and its acceleration.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_set_speed(
    group: FoglineHandle,
    agent: FoglineId,
    speed: f32,
    acceleration: f32,
) -> FoglineResult {
    with(group, |ai| Ok(ai.set_speed(id(agent), speed, acceleration)?))
}

/// Puts an agent or a marker elsewhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_teleport(
    group: FoglineHandle,
    object: FoglineId,
    position: *const FoglineVec3,
) -> FoglineResult {
    with(group, |ai| Ok(ai.teleport(id(object), unsafe { read_plain("position", position) }?)?))
}

/// Moves a marker to `position` at a steady speed, `within` this many simulated seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_move_marker(
    group: FoglineHandle,
    marker: FoglineId,
    position: *const FoglineVec3,
    within: f64,
) -> FoglineResult {
    with(group, |ai| {
        Ok(ai.move_marker(
            id(marker),
            unsafe { read_plain("position", position) }?,
            duration("within", within)?,
        )?)
    })
}

/// Blocks the ground under a box of this whole size, turned by `yaw` about Y. `obstacle` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_add_box(
    group: FoglineHandle,
    centre: *const FoglineVec3,
    size: *const FoglineVec3,
    yaw: f32,
    obstacle: *mut u64,
) -> FoglineResult {
    with(group, |ai| unsafe {
        write_optional(
            obstacle,
            ai.add_obstacle(
                Obstacle::cuboid(read_plain("centre", centre)?, read_plain("size", size)?).yaw(yaw),
            )?
            .0,
        )
    })
}

/// Blocks the ground under an upright cylinder. `obstacle` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_add_cylinder(
    group: FoglineHandle,
    centre: *const FoglineVec3,
    radius: f32,
    height: f32,
    obstacle: *mut u64,
) -> FoglineResult {
    with(group, |ai| unsafe {
        write_optional(
            obstacle,
            ai.add_obstacle(Obstacle::cylinder(read_plain("centre", centre)?, radius, height))?.0,
        )
    })
}

/// Says where a box is now. It is cheap enough to call in each frame. Agents steer round it while it moves, and routes go
/// round it once it has come to rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_move_box(
    group: FoglineHandle,
    obstacle: u64,
    centre: *const FoglineVec3,
    size: *const FoglineVec3,
    yaw: f32,
) -> FoglineResult {
    with(group, |ai| unsafe {
        let moved = Obstacle::cuboid(read_plain("centre", centre)?, read_plain("size", size)?).yaw(yaw);
        Ok(ai.move_obstacle(ObstacleId(obstacle), moved)?)
    })
}

/// The same for a cylinder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_move_cylinder(
    group: FoglineHandle,
    obstacle: u64,
    centre: *const FoglineVec3,
    radius: f32,
    height: f32,
) -> FoglineResult {
    with(group, |ai| {
        let moved = Obstacle::cylinder(unsafe { read_plain("centre", centre) }?, radius, height);
        Ok(ai.move_obstacle(ObstacleId(obstacle), moved)?)
    })
}

/// Makes a crowd avoid the dynamic and kinematic bodies of a physics group that are on any of `layers`. 0 ends that.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_avoid_bodies(
    group: FoglineHandle,
    physics: FoglineHandle,
    layers: u32,
) -> FoglineResult {
    call(|| {
        let physics = handles::group(physics, |_, physics| Ok(physics))?;
        handles::group(group, |entry, crowd| {
            Ok(entry.session.avoid_bodies(crowd, physics, Layers(layers))?)
        })
    })
}

/// Opens the ground again.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_remove_obstacle(group: FoglineHandle, obstacle: u64) -> FoglineResult {
    with(group, |ai| Ok(ai.remove_obstacle(ObstacleId(obstacle))?))
}

/// Asks for the shortest path round the obstacles. It comes as an event, with this `request` as its number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_request_path(
    group: FoglineHandle,
    from: *const FoglineVec3,
    to: *const FoglineVec3,
    radius: f32,
    request: *mut u64,
) -> FoglineResult {
    with(group, |ai| unsafe {
        Out::new("request", request)?
            .set(ai.request_path(read_plain("from", from)?, read_plain("to", to)?, radius)?.0)
    })
}

/// A new handle to the mesh that an AI group walks on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_navmesh(
    group: FoglineHandle,
    navmesh: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("navmesh", navmesh) }?;
        handles::group(group, |entry, group| {
            out.set(handles::add(handles::HandleTarget::NavMesh(entry.session.ai(group)?.navmesh().clone())))
        })
    })
}
