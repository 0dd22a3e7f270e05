//! A player in a shared world.

use std::ffi::c_char;

use fogline_sdk::{Controls, World};

use crate::{
    handles::{self, FoglineHandle, SessionMember},
    math::{FoglineId, FoglineVec3, id, id_or_none},
    memory::{Out, read, read_plain, text, versioned, write_optional},
    outcome::{CallResult, FoglineResult, NONE, call},
};

fn with(world: FoglineHandle, work: impl FnOnce(&mut World) -> CallResult) -> FoglineResult {
    call(|| {
        handles::with(world, "a world", |entry, member| {
            let SessionMember::World(world) = member else { return None };
            Some(work(entry.session.world_mut(world).ok()?))
        })
    })
}

/// Joins a shared world, by the id that the game's backend got on creating it. Wait for the event JOINED, or ENDED with the
/// reason why not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_join_world(
    session: FoglineHandle,
    world_id: *const c_char,
    world: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("world", world) }?;
        let name = unsafe { text("world_id", world_id) }?;
        out.set(handles::add_member(session, |session| Ok(SessionMember::World(session.join_world(name)?)))?)
    })
}

/// Spares the player the download, if this is the world's level. Call it straight after joining.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_world_provide_level(world: FoglineHandle, level: FoglineHandle) -> FoglineResult {
    with(world, |world| handles::level(level).map(|level| world.provide_level(&level)))
}

/// What a player is telling its avatar to do.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineControls {
    size: u32,
    /// A share of the world's walking speed. With `walk_z`, it is shortened to a length of 1.
    walk_x: f32,
    walk_z: f32,
    /// The turn about Y, in radians. At 0 the avatar faces +Z.
    yaw: f32,
    jump: bool,
}

versioned!(FoglineControls, first_ended_with: jump);

/// Sets what the avatar does until the next call. `input`, which may be null, gets the number of the first input that has it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_steer(
    world: FoglineHandle,
    controls: *const FoglineControls,
    input: *mut u64,
) -> FoglineResult {
    with(world, |world| unsafe {
        let given = read("controls", controls)?;
        write_optional(
            input,
            world.steer(Controls::walking(given.walk_x, given.walk_z).yaw(given.yaw).jump(given.jump))?,
        )
    })
}

/// Shoots from the avatar's eye, at what is on screen. Like each action, it ends in one event, DONE or REFUSED, whose number
/// is `action`. That may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_shoot(
    world: FoglineHandle,
    direction: *const FoglineVec3,
    action: *mut u64,
) -> FoglineResult {
    with(world, |world| unsafe {
        write_optional(action, world.shoot(read_plain("direction", direction)?)?.0)
    })
}

/// Makes one of the world's props within the avatar's reach. The player then owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_place(
    world: FoglineHandle,
    prop: u32,
    position: *const FoglineVec3,
    velocity: *const FoglineVec3,
    action: *mut u64,
) -> FoglineResult {
    with(world, |world| unsafe {
        write_optional(
            action,
            world.place(prop, read_plain("position", position)?, read_plain("velocity", velocity)?)?.0,
        )
    })
}

/// Pushes an object that the player owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_push(
    world: FoglineHandle,
    object: FoglineId,
    impulse: *const FoglineVec3,
    action: *mut u64,
) -> FoglineResult {
    with(world, |world| unsafe {
        write_optional(action, world.push(id(object), read_plain("impulse", impulse)?)?.0)
    })
}

/// Removes an object that the player owns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_remove(
    world: FoglineHandle,
    object: FoglineId,
    action: *mut u64,
) -> FoglineResult {
    with(world, |world| unsafe { write_optional(action, world.remove(id(object))?.0) })
}

/// Whose an object is.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineWorldObject {
    size: u32,
    /// It is a player's, and its pose is that of its centre.
    is_avatar: bool,
    /// It is this player's avatar, or an object that this player may push and remove.
    is_yours: bool,
    tag: u64,
    /// No part of it is further than this from its origin.
    reach: f64,
}

versioned!(FoglineWorldObject, first_ended_with: reach);

/// It gives NONE unless the object is in sight. `fogline_body` has its shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_object(
    world: FoglineHandle,
    object: FoglineId,
    info: *mut FoglineWorldObject,
) -> FoglineResult {
    with(world, |world| {
        let out = unsafe { Out::versioned("info", info) }?;
        let seen = world.object(id(object)).ok_or(NONE)?;
        out.set(FoglineWorldObject {
            size: 0,
            is_avatar: seen.is_avatar,
            is_yours: seen.is_yours,
            tag: seen.body.tag,
            reach: seen.body.reach().into(),
        })
    })
}

/// How a player is doing. Times are in seconds.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineWorldStatus {
    size: u32,
    instance: u32,
    /// FOGLINE_NO_ID until it has joined.
    avatar: FoglineId,
    /// Where its shots start, once it has joined.
    eye: FoglineVec3,
    /// It is in the world, and the world is not stalled.
    is_live: bool,
    /// The world's, at which the others are shown.
    time: f64,
    rtt: f64,
    /// The newest input whose effect the world has sent back.
    confirmed_input: u64,
    /// How often the world has put its avatar elsewhere than was predicted.
    corrections: u64,
    bytes_sent: u64,
    bytes_received: u64,
}

versioned!(FoglineWorldStatus, first_ended_with: bytes_received);

/// How the player and its link are doing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_status(
    world: FoglineHandle,
    status: *mut FoglineWorldStatus,
) -> FoglineResult {
    with(world, |world| {
        let current = world.status();
        unsafe { Out::versioned("status", status) }?.set(FoglineWorldStatus {
            size: 0,
            instance: current.instance,
            avatar: id_or_none(world.avatar()),
            eye: world.eye().unwrap_or_default().into(),
            is_live: current.is_live,
            time: current.time.as_secs_f64(),
            rtt: current.rtt.as_secs_f64(),
            confirmed_input: current.confirmed_input,
            corrections: current.corrections,
            bytes_sent: current.bytes_sent,
            bytes_received: current.bytes_received,
        })
    })
}

/// Those of a world's rules that a player's game has a use for. Times are in seconds.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineWorldRules {
    size: u32,
    tick_hz: u32,
    interest_radius: f32,
    /// How long after it is given an input is applied. At 0, the avatar is predicted.
    local_lag: f32,
    walk_speed: f32,
    /// 0 if there are no shots.
    shot_range: f32,
    shot_interval: f32,
    /// How far from its avatar the player may place an object.
    reach: f32,
    /// The most speed that it may give an object of its own.
    throw_speed: f32,
}

versioned!(FoglineWorldRules, first_ended_with: throw_speed);

/// It gives NONE until the player has joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_world_rules(
    world: FoglineHandle,
    rules: *mut FoglineWorldRules,
) -> FoglineResult {
    with(world, |world| {
        let out = unsafe { Out::versioned("rules", rules) }?;
        let current = world.rules().ok_or(NONE)?;
        out.set(FoglineWorldRules {
            size: 0,
            tick_hz: current.tick_hz,
            interest_radius: current.interest_radius,
            local_lag: current.local_lag.as_secs_f32(),
            walk_speed: current.walk_speed,
            shot_range: current.shot_range,
            shot_interval: current.shot_interval.as_secs_f32(),
            reach: current.reach,
            throw_speed: current.throw_speed,
        })
    })
}
