//! The settings, calls and status that groups of every kind share.

use std::{ffi::c_char, mem::MaybeUninit};

use fogline_sdk::{Engine, GroupConfig, Mode, Pin, Placement, Stream, Tier, Updates};

use crate::{
    handles::{self, FoglineHandle, SessionMember},
    math::{FoglineId, FoglineVec3, id},
    memory::{Out, duration, read, read_enum, read_or_none, text, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
    placements::FoglinePlacementCause,
};

/// Where a game wants a group to run.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglinePin {
    /// In the game while it keeps its frame rate, and otherwise on a spare core or a worker.
    Auto,
    Local,
    /// On a worker whenever one will take it.
    Remote,
    /// On a spare core whenever there is one.
    Thread,
}

/// How much of a group a worker takes.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglineMode {
    Full,
    /// The objects that are spawned while the group has a worker, or wants one.
    Partial,
    /// For an AI group: the worker plans the routes, and the game walks them.
    Paths,
}

/// Where a group runs.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglinePlacement {
    Local,
    Cloud,
    Edge,
    Peer,
    /// A spare core of the game's own device.
    Thread,
}

impl FoglinePlacement {
    /// Converts a placement, and also returns the name of its site, which is empty for a local group.
    pub(crate) fn of(placement: &Placement) -> (Self, &str) {
        match placement {
            Placement::Remote { site, tier: Tier::Edge, .. } => (Self::Edge, site),
            Placement::Remote { site, tier: Tier::Peer, .. } => (Self::Peer, site),
            Placement::Remote { site, .. } => (Self::Cloud, site),
            Placement::Thread => (Self::Thread, ""),
            _ => (Self::Local, ""),
        }
    }
}

/// A group: the unit that moves between the game and a worker. All zeros is the default.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineGroupConfig {
    size: u32,
    /// The group with the lowest leaves first, and is shed first.
    priority: i32,
    /// Steps for each simulated second, from 10 to 240. 0: 60.
    tick_hz: u32,
    pin: MaybeUninit<FoglinePin>,
    mode: MaybeUninit<FoglineMode>,
    /// The objects that a group which can be shed is first cut down to. Above 0, it implies `can_be_shed`.
    core: u32,
    /// Above 0, it may go to a peer, which is dropped if an object goes faster than this.
    peer_max_speed: f32,
    /// Without this, only a graphics group is ever shed.
    can_be_shed: bool,
    /// It is never shed below its core.
    is_essential: bool,
    /// The game's own engine simulates it while it is in the game, by `fogline_physics_next_order`.
    has_own_engine: bool,
    /// The screen has only what the worker has sent, and no guess at what a command will do.
    shows_no_guesses: bool,
    /// Those who are given its pass may watch it.
    is_watchable: bool,
}

versioned!(FoglineGroupConfig, first_ended_with: is_watchable);

const PINS: [Pin; 4] = [Pin::Auto, Pin::Local, Pin::Remote, Pin::Thread];

pub(crate) unsafe fn group_config(
    name: *const c_char,
    config: *const FoglineGroupConfig,
) -> CallResult<GroupConfig> {
    let plain = GroupConfig::new(unsafe { text("name", name) }?);
    let Some(given) = (unsafe { read_or_none("config", config) })? else { return Ok(plain) };
    let mut config = plain
        .priority(given.priority)
        .tick_hz(unless_zero(given.tick_hz).unwrap_or(60))
        .pin(read_enum("pin", given.pin, &PINS)?)
        .mode(read_enum("mode", given.mode, &[Mode::Full, Mode::Partial, Mode::Paths])?)
        .engine(if given.has_own_engine { Engine::Own } else { Engine::Sdk })
        .guessing(!given.shows_no_guesses);
    config = if given.can_be_shed || given.core > 0 { config.core(given.core as usize) } else { config };
    config = if given.is_essential { config.essential() } else { config };
    config = if given.is_watchable { config.watchable() } else { config };
    #[cfg(not(target_family = "wasm"))]
    if given.peer_max_speed != 0.0 {
        config = config.allow_peers(given.peer_max_speed);
    }
    Ok(config)
}

/// Adds an empty physics group. Its name is unique in its session. `config` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_add_physics(
    session: FoglineHandle,
    name: *const c_char,
    config: *const FoglineGroupConfig,
    group: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("group", group) }?;
        let config = unsafe { group_config(name, config) }?;
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Group(session.add_physics(config)?))
        })?)
    })
}

/// Adds an empty AI group, whose agents walk on `navmesh`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_add_ai(
    session: FoglineHandle,
    name: *const c_char,
    config: *const FoglineGroupConfig,
    navmesh: FoglineHandle,
    group: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("group", group) }?;
        let config = unsafe { group_config(name, config) }?;
        let mesh = handles::navmesh(navmesh)?;
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Group(session.add_ai(config, &mesh)?))
        })?)
    })
}

/// Adds a group that the game draws itself, such as particles. It never leaves the game, but it can be shed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_add_graphics(
    session: FoglineHandle,
    name: *const c_char,
    config: *const FoglineGroupConfig,
    group: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("group", group) }?;
        let config = unsafe { group_config(name, config) }?;
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Group(session.add_graphics(config)?))
        })?)
    })
}

/// Says how many objects a graphics group has now.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_graphics_set_objects(group: FoglineHandle, objects: u32) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| {
            Ok(entry.session.graphics_mut(group)?.set_objects(objects as usize)?)
        })
    })
}

/// Says where a group is to run. It moves there over the next frames.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_group_pin(group: FoglineHandle, pin: MaybeUninit<FoglinePin>) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| Ok(entry.session.pin(group, read_enum("pin", pin, &PINS)?)?))
    })
}

/// Says that about `awake` of a group's objects will be awake within these seconds. If they would not fit the frame, the group moves now, and stays away for at least that long.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_group_expect_load(group: FoglineHandle, awake: u32, within: f64) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| {
            Ok(entry.session.expect_load(group, awake as usize, duration("within", within)?)?)
        })
    })
}

/// Sets a group's simulated seconds for each real second, from 0 (paused) to 8. A component or graphics group refuses any but 1.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_group_set_time_scale(group: FoglineHandle, scale: f32) -> FoglineResult {
    call(|| handles::group(group, |entry, group| Ok(entry.session.set_time_scale(group, scale)?)))
}

/// Counts the seconds that the game itself has spent on a group in this frame, so that the library knows what moving or shedding it is worth.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_group_spend(group: FoglineHandle, cpu: f64, gpu: f64) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| {
            Ok(entry.session.spend(group, duration("cpu", cpu)?, duration("gpu", gpu)?)?)
        })
    })
}

/// It gives OK if all that is shown of an object has come from its authority, and NONE while a command is on its way.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_group_is_confirmed(group: FoglineHandle, object: FoglineId) -> FoglineResult {
    call(|| {
        handles::group(
            group,
            |entry, group| {
                if entry.session.is_confirmed(group, id(object))? { Ok(()) } else { Err(NONE) }
            },
        )
    })
}

/// When a worker sends an object.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglineUpdates {
    /// When dead reckoning would be off by the tolerance. It takes by far the least bandwidth.
    ByDistance,
    OnChange,
    Periodic,
}

/// How a group or a world is streamed. All zeros is the default.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineStreamConfig {
    size: u32,
    updates: MaybeUninit<FoglineUpdates>,
    /// For periodic updates, in seconds.
    period: f32,
    /// How far from its place an object may be shown. 0: 0.03.
    tolerance: f32,
    /// The most that state may take, from 64 up. 0: only the link limits it.
    budget_kbps: u32,
    /// The point of interest, such as the camera.
    focus: FoglineVec3,
    /// Beyond this the tolerance grows with distance. 0: there is no focus.
    focus_radius: f32,
}

versioned!(FoglineStreamConfig, first_ended_with: focus_radius);

/// Says how a group on a worker, or a world, is to be streamed. It is cheap enough for each frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_set_stream(
    group_or_world: FoglineHandle,
    stream: *const FoglineStreamConfig,
) -> FoglineResult {
    call(|| {
        let given = unsafe { read("stream", stream) }?;
        let periodic = Updates::Periodic(duration("period", given.period.into())?);
        let stream = Stream::default()
            .updates(read_enum(
                "updates",
                given.updates,
                &[Updates::ByDistance, Updates::OnChange, periodic],
            )?)
            .tolerance(unless_zero(given.tolerance).unwrap_or(Stream::default().tolerance))
            .budget_kbps(unless_zero(given.budget_kbps))
            .focus(unless_zero(given.focus_radius).map(|radius| (given.focus.into(), radius)));
        handles::with(group_or_world, "a group or a world", |entry, member| {
            let outcome = match member {
                SessionMember::Group(group) => entry.session.set_stream(group, stream),
                SessionMember::World(world) => {
                    entry.session.world_mut(world).and_then(|world| world.set_stream(stream))
                }
                SessionMember::Session | SessionMember::Watch(_) => return None,
            };
            Some(outcome.map_err(Into::into))
        })
    })
}

/// How a group is doing. Times are in seconds, and the link's figures are 0 while it is in the game.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineGroupStatus {
    size: u32,
    placement: FoglinePlacement,
    /// On screen.
    objects: u32,
    /// The objects that it has been told to keep to, if it is being shed.
    allowance: u32,
    is_shed: bool,
    /// A hand-over is under way.
    is_moving: bool,
    /// Its worker is a peer that is reached with no gateway between.
    is_direct: bool,
    /// The recent share of packets that were lost, from 0 to 1.
    loss: f32,
    /// The simulated time on screen.
    time: f64,
    /// The CPU time of a step, where it runs.
    step_cost: f64,
    /// How long a command takes to show, beyond the next frame.
    lag: f64,
    /// How long its objects have stood still for want of a worker's state, in all.
    stalled: f64,
    rtt: f64,
    jitter: f64,
    bytes_sent: u64,
    bytes_received: u64,
    /// Its worker's, or empty. It is good until that thread's next call that fills a struct.
    site: *const c_char,
    /// Why it runs there, for people. It is good for as long as `site`.
    reason: *const c_char,
    /// The same, for code.
    cause: FoglinePlacementCause,
    reserved: u32,
}

versioned!(FoglineGroupStatus, first_ended_with: site);

/// Where a group runs, what it costs, and how its link is doing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_group_status(
    group: FoglineHandle,
    status: *mut FoglineGroupStatus,
) -> FoglineResult {
    call(|| {
        handles::group(group, |entry, group| {
            let out = unsafe { Out::versioned("status", status) }?;
            let current = entry.session.status(group)?;
            let (placement, site) = FoglinePlacement::of(&current.placement);
            let [site, reason] = handles::lend_texts([site, &current.reason]);
            out.set(FoglineGroupStatus {
                size: 0,
                placement,
                objects: current.objects as u32,
                allowance: current.allowance.unwrap_or(0) as u32,
                is_shed: current.allowance.is_some(),
                is_moving: current.is_moving,
                is_direct: current.link.is_some_and(|link| link.is_direct),
                loss: current.link.map_or(0.0, |link| link.loss),
                time: current.time.as_secs_f64(),
                step_cost: current.step_cost.as_secs_f64(),
                lag: current.lag.as_secs_f64(),
                stalled: current.stalled.as_secs_f64(),
                rtt: current.link.map_or(0.0, |link| link.rtt.as_secs_f64()),
                jitter: current.link.map_or(0.0, |link| link.jitter.as_secs_f64()),
                bytes_sent: current.link.map_or(0, |link| link.bytes_sent),
                bytes_received: current.link.map_or(0, |link| link.bytes_received),
                site,
                reason,
                cause: current.cause.into(),
                reserved: 0,
            })
        })
    })
}
