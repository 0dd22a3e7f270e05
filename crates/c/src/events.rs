//! The events of a session, a group, a world or a watch, as one struct.

use std::ffi::c_char;

use fogline_sdk::{AiEvent, Event, GroupId, ObjectId, PhysicsEvent, Touch, WatchEvent, WorldEvent};

use crate::{
    groups::FoglinePlacement,
    handles::{self, FoglineHandle, SessionEntry, SessionMember},
    math::{FOGLINE_NO_ID, FoglineId, FoglineVec3, id_or_none},
    memory::{Out, versioned},
    nav_queries::FoglinePathLink,
    outcome::{FoglineResult, NONE, call},
    placements::FoglinePlacementCause,
};

/// What has happened, with the fields that say more. Pass over a kind that you do not know.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineEventKind {
    /// Of a session, as are the next ten. It has reached its gateway, at `site`.
    Connected = 0,
    /// The gateway is lost, for the reason `text`. The library keeps trying.
    Disconnected = 1,
    /// The platform will not have the session, for the reason `text`.
    Rejected = 2,
    /// Get a new token, and call `fogline_session_renew`.
    TokenNeeded = 3,
    /// `group` now runs at `placement` and `site`, for `cause` and the reason `text`. It took `amount` seconds.
    Moved = 4,
    /// `group` wants a worker and cannot have one, for `cause` and the reason `text`.
    NoHelp = 5,
    /// Keep `group` to `number` objects until told otherwise.
    Shed = 6,
    /// `group` may have `number` objects, or as many as the game likes if that is UINT64_MAX.
    Restore = 7,
    /// Draw `number` steps below the game's own level of detail.
    Lod = 8,
    /// The session now runs `number` groups for other players.
    Helping = 9,
    /// `group` has stopped, for the reason `text`: its simulation keeps crashing, or a component has failed. Release it.
    GroupFailed = 10,
    /// Of a physics group or a watch. `object` has struck `other` at `point`, along `vector`, with the impulse `amount`.
    Contact = 100,
    /// The joint `number` is gone.
    JointBroken = 101,
    /// `collider` of `object` has begun to touch `other_collider` of `other`. `number` is 1 if either is a sensor.
    TouchBegan = 102,
    /// They have parted, or one has been removed. Each beginning has one end.
    TouchEnded = 103,
    /// In this step the first has pressed on the second with the force `vector`. The sizes of its parts add up to `amount`.
    ContactForce = 104,
    /// Of an AI group or a watch. `object` has arrived, for the `number`th time under its goal.
    Arrived = 200,
    /// `object` cannot get to its goal.
    NoPath = 201,
    /// `points` and `links` answer the request `number`. There are no points if there is no path. `amount` is 1 if the path
    /// is partial.
    Path = 202,
    /// `object` has started over the link `number`, whose tag is `tag`. It goes from `point` to `vector` in `amount` seconds.
    LinkStarted = 203,
    /// `object` has got over the link `number`, whose tag is `tag`, or has been teleported off it.
    LinkEnded = 204,
    /// Of a world, as are the rest. The player's avatar is `object`, in the instance `number`.
    Joined = 300,
    /// `object` has come into sight.
    Entered = 301,
    /// `object` has gone out of sight, or has been removed.
    Left = 302,
    /// `object` has shot from `point` to `vector`, and hit `other` or nothing.
    Shot = 303,
    /// The action `number` is in the world's log. `object` is what it hit or placed, if anything.
    Done = 304,
    /// The action `number` was refused, for the reason `text`.
    Refused = 305,
    /// The world has ignored some inputs, for the reason `text`.
    InputRefused = 306,
    /// Nothing is coming from the world.
    Stalled = 307,
    Resumed = 308,
    /// The player could not join, or is no longer in the world, for the reason `text`.
    Ended = 309,
}

/// An event. What it points to is good until that thread's next call that fills a struct. Its texts are never null.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineEvent {
    size: u32,
    kind: FoglineEventKind,
    /// The group that it is about, or 0 if there is none or that has been released.
    group: FoglineHandle,
    object: FoglineId,
    other: FoglineId,
    number: u64,
    point: FoglineVec3,
    vector: FoglineVec3,
    amount: f32,
    placement: FoglinePlacement,
    text: *const c_char,
    site: *const c_char,
    /// In a session's event about a group, that group's name.
    name: *const c_char,
    points: *const FoglineVec3,
    point_count: usize,
    /// Why a group has moved, or has no worker.
    cause: FoglinePlacementCause,
    reserved: u32,
    /// The indices of the colliders of `object` and of `other`. A body's own shape is 0.
    collider: u32,
    other_collider: u32,
    tag: u64,
    links: *const FoglinePathLink,
    link_count: usize,
}

versioned!(FoglineEvent, first_ended_with: point_count);

use FoglineEventKind as Kind;

fn blank(kind: Kind, number: u64) -> FoglineEvent {
    let text = c"".as_ptr();
    FoglineEvent {
        size: 0,
        kind,
        group: 0,
        object: FOGLINE_NO_ID,
        other: FOGLINE_NO_ID,
        number,
        point: FoglineVec3::default(),
        vector: FoglineVec3::default(),
        amount: 0.0,
        placement: FoglinePlacement::Local,
        text,
        site: text,
        name: text,
        points: std::ptr::null(),
        point_count: 0,
        cause: FoglinePlacementCause::None,
        reserved: 0,
        collider: 0,
        other_collider: 0,
        tag: 0,
        links: std::ptr::null(),
        link_count: 0,
    }
}

fn for_object(kind: Kind, object: ObjectId, number: u64) -> FoglineEvent {
    FoglineEvent { object: object.to_bits(), ..blank(kind, number) }
}

fn for_touch(kind: Kind, touch: Touch) -> FoglineEvent {
    let [collider, other_collider] = touch.colliders.map(u32::from);
    let other = touch.bodies[1].to_bits();
    FoglineEvent {
        other,
        collider,
        other_collider,
        ..for_object(kind, touch.bodies[0], touch.is_sensor.into())
    }
}

fn with_text(text: &str, event: FoglineEvent) -> FoglineEvent {
    FoglineEvent { text: handles::lend_texts([text])[0], ..event }
}

fn handle_of(entry: &SessionEntry, group: GroupId) -> FoglineHandle {
    entry.groups.get(&group).map_or(0, |group_entry| group_entry.handle)
}

fn of_session(entry: &SessionEntry, event: Event) -> Option<FoglineEvent> {
    let of = |kind, group, number, texts: [&str; 3]| {
        let [name, text, site] = handles::lend_texts(texts);
        FoglineEvent { group: handle_of(entry, group), name, text, site, ..blank(kind, number) }
    };
    Some(match event {
        Event::Connected { site, .. } => {
            FoglineEvent { site: handles::lend_texts([&site])[0], ..blank(Kind::Connected, 0) }
        }
        Event::Disconnected { reason, .. } => with_text(&reason, blank(Kind::Disconnected, 0)),
        Event::Rejected { reason, .. } => with_text(&reason, blank(Kind::Rejected, 0)),
        Event::TokenNeeded => blank(Kind::TokenNeeded, 0),
        Event::Moved { group, name, to, cause, reason, took, .. } => {
            let (placement, site) = FoglinePlacement::of(&to);
            FoglineEvent {
                placement,
                cause: cause.into(),
                // `as_secs_f32` has a branch, which the compiler moves above the match, where valgrind objects to it.
                amount: took.as_secs_f64() as f32,
                ..of(Kind::Moved, group, 0, [&name, &reason, site])
            }
        }
        Event::NoHelp { group, name, cause, reason, .. } => {
            FoglineEvent { cause: cause.into(), ..of(Kind::NoHelp, group, 0, [&name, &reason, ""]) }
        }
        Event::Shed { group, name, keep, .. } => of(Kind::Shed, group, keep as u64, [&name, "", ""]),
        Event::Restore { group, name, up_to, .. } => {
            of(Kind::Restore, group, up_to.map_or(u64::MAX, |most| most as u64), [&name, "", ""])
        }
        Event::Lod { steps, .. } => blank(Kind::Lod, steps.into()),
        Event::Helping { groups, .. } => blank(Kind::Helping, groups as u64),
        Event::GroupFailed { group, name, reason, .. } => {
            of(Kind::GroupFailed, group, 0, [&name, &reason, ""])
        }
        _ => return None,
    })
}

fn of_group(event: WatchEvent) -> Option<FoglineEvent> {
    Some(match event {
        WatchEvent::Physics(PhysicsEvent::Contact(contact)) => FoglineEvent {
            other: contact.bodies[1].to_bits(),
            point: contact.point.into(),
            vector: contact.normal.into(),
            amount: contact.impulse,
            ..for_object(Kind::Contact, contact.bodies[0], 0)
        },
        WatchEvent::Physics(PhysicsEvent::JointBroken(joint)) => blank(Kind::JointBroken, joint.0),
        WatchEvent::Physics(PhysicsEvent::TouchBegan(touch)) => for_touch(Kind::TouchBegan, touch),
        WatchEvent::Physics(PhysicsEvent::TouchEnded(touch)) => for_touch(Kind::TouchEnded, touch),
        WatchEvent::Physics(PhysicsEvent::ContactForce(force)) => FoglineEvent {
            vector: force.force.into(),
            amount: force.magnitude,
            ..for_touch(Kind::ContactForce, force.touch)
        },
        WatchEvent::Ai(AiEvent::Arrived { agent, count, .. }) => {
            for_object(Kind::Arrived, agent, count.into())
        }
        WatchEvent::Ai(AiEvent::NoPath { agent, .. }) => for_object(Kind::NoPath, agent, 0),
        WatchEvent::Ai(AiEvent::Path { request, points, links, is_partial, .. }) => {
            let (points, point_count) = handles::lend_points(points.into_iter().flatten());
            let (links, link_count) = handles::lend_path_links(&links);
            FoglineEvent {
                points,
                point_count,
                links,
                link_count,
                amount: is_partial.into(),
                ..blank(Kind::Path, request.0)
            }
        }
        WatchEvent::Ai(AiEvent::LinkStarted { agent, link, tag, from, to, duration, .. }) => FoglineEvent {
            tag,
            point: from.into(),
            vector: to.into(),
            amount: duration.as_secs_f64() as f32,
            ..for_object(Kind::LinkStarted, agent, link.0.into())
        },
        WatchEvent::Ai(AiEvent::LinkEnded { agent, link, tag, .. }) => {
            FoglineEvent { tag, ..for_object(Kind::LinkEnded, agent, link.0.into()) }
        }
        _ => return None,
    })
}

fn of_world(event: WorldEvent) -> Option<FoglineEvent> {
    Some(match event {
        WorldEvent::Joined { avatar, instance, .. } => for_object(Kind::Joined, avatar, instance.into()),
        WorldEvent::Entered(object) => for_object(Kind::Entered, object, 0),
        WorldEvent::Left(object) => for_object(Kind::Left, object, 0),
        WorldEvent::Shot { by, from, to, hit, .. } => FoglineEvent {
            other: id_or_none(hit),
            point: from.into(),
            vector: to.into(),
            ..for_object(Kind::Shot, by, 0)
        },
        WorldEvent::Done { action, object, .. } => {
            FoglineEvent { object: id_or_none(object), ..blank(Kind::Done, action.0) }
        }
        WorldEvent::Refused { action, reason, .. } => with_text(&reason, blank(Kind::Refused, action.0)),
        WorldEvent::InputRefused { reason, .. } => with_text(&reason, blank(Kind::InputRefused, 0)),
        WorldEvent::Stalled => blank(Kind::Stalled, 0),
        WorldEvent::Resumed => blank(Kind::Resumed, 0),
        WorldEvent::Ended { reason, .. } => with_text(&reason, blank(Kind::Ended, 0)),
        _ => return None,
    })
}

/// The outer `None` is the end of the events, and the inner one an event that C has no kind for.
fn next(entry: &mut SessionEntry, member: SessionMember) -> Option<Option<FoglineEvent>> {
    let SessionEntry { session, .. } = entry;
    Some(match member {
        SessionMember::Session => {
            let event = session.next_event()?;
            of_session(entry, event)
        }
        SessionMember::Group(group) => {
            let event = match session.physics_mut(group) {
                Ok(physics) => WatchEvent::Physics(physics.next_event()?),
                Err(_) => WatchEvent::Ai(session.ai_mut(group).ok()?.next_event()?),
            };
            of_group(event).map(|event| FoglineEvent { group: handle_of(entry, group), ..event })
        }
        SessionMember::World(world) => of_world(session.world_mut(world).ok()?.next_event()?),
        SessionMember::Watch(watch) => of_group(session.watched_mut(watch).ok()?.next_event()?),
    })
}

/// The oldest unread event of a session, a group, a world or a watch. Each has its own. It gives NONE if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_next_event(
    source: FoglineHandle,
    event: *mut FoglineEvent,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::versioned("event", event) }?;
        handles::with(source, "a session, a group, a world or a watch", |entry, member| {
            Some(
                std::iter::from_fn(|| next(entry, member))
                    .flatten()
                    .next()
                    .ok_or(NONE)
                    .and_then(|event| out.set(event)),
            )
        })
    })
}
