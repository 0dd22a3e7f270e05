//! Turning a world's state into the JSON of the worlds API.

use std::{collections::HashMap, time::Instant};

use fogline_platform::worlds::{
    ObjectsQuery, WorldError, WorldEvent, WorldEvents, WorldObject, WorldObjects, WorldPart, WorldPlayer,
    WorldStatus, WorldSummary,
};
use fogline_protocol::{
    Name, ObjectId,
    physics::vector,
    world::{Happening, happening::What},
};
use fogline_world::{Area, Register, Thing};

use crate::world::{State, World};

const MAX_LISTED: usize = 2_000;

pub(crate) fn summary(world: &World, state: &State) -> WorldSummary {
    WorldSummary {
        world: world.id().to_string(),
        name: state.register.charter().name.clone(),
        state: if state.is_running(Instant::now()) { "running" } else { "waiting" },
        player_count: state.register.players().count(),
        part_count: state.register.layout().parts.len(),
    }
}

pub(crate) fn status(world: &World) -> Result<WorldStatus, WorldError> {
    world.with(|state| {
        let (register, mut held) = (&state.register, HashMap::<_, usize>::new());
        register.things().for_each(|thing| *held.entry((thing.part, thing.is_avatar)).or_default() += 1);
        let parts = register.layout().parts.iter().map(|part| {
            let (area, cores) = (Area::of(&part.cuts), state.controller.cores(Instant::now(), part.id));
            let [min, max] =
                [area.min, area.max].map(|corner| corner.to_array().map(|at| at.is_finite().then_some(at)));
            let [players, objects] =
                [true, false].map(|is_avatar| held.get(&(part.id, is_avatar)).copied().unwrap_or(0));
            let state = cores.map_or("silent", |_| if part.is_leaving { "leaving" } else { "running" });
            WorldPart {
                part: part.id,
                worker: part.worker.clone(),
                instance: part.instance,
                min,
                max,
                state,
                players,
                objects,
                cores,
            }
        });
        let players = register.players().map(|avatar| {
            let WorldObject { id, tag, instance, part, position, .. } = object(avatar);
            WorldPlayer { session: avatar.owner.clone(), avatar: id, tag, instance, part, position }
        });
        WorldStatus {
            summary: summary(world, state),
            created_unix_ms: register.charter().born_unix_ms,
            rules: *register.rules(),
            growth: register.growth(),
            instances: register.instances().collect(),
            object_count: held.values().sum(),
            parts: parts.collect(),
            players: players.collect(),
        }
    })
}

pub(crate) fn unreadable(id: &Name) -> WorldSummary {
    WorldSummary {
        world: id.to_string(),
        name: String::new(),
        state: "unreadable",
        player_count: 0,
        part_count: 0,
    }
}

pub(crate) fn objects(register: &Register, query: &ObjectsQuery) -> WorldObjects {
    let is_wanted = |thing: &&Thing| {
        thing.id.index() >= query.from.unwrap_or(0) as usize
            && query.instance.is_none_or(|instance| instance == thing.instance)
    };
    let mut things = register.things().filter(is_wanted);
    let objects = things.by_ref().take(MAX_LISTED).map(object).collect();
    WorldObjects { objects, next: things.next().map(|thing| thing.id.index() as u32) }
}

fn object(thing: &Thing) -> WorldObject {
    WorldObject {
        id: thing.id.to_bits(),
        kind: if thing.is_avatar {
            "avatar"
        } else if thing.is_fixed() {
            "fixed"
        } else {
            "dynamic"
        },
        tag: thing.body.tag,
        instance: thing.instance,
        part: Some(thing.part).filter(|part| *part != 0),
        owner: Some(thing.owner.clone()).filter(|owner| !owner.is_empty()),
        position: thing.motion.pose.position.into(),
        rotation: thing.motion.pose.rotation.to_array(),
        velocity: thing.motion.linear_velocity.into(),
    }
}

pub(crate) fn events(register: &Register, after: u64) -> WorldEvents {
    WorldEvents {
        events: register.happenings(after).filter_map(|happening| event(register, happening)).collect(),
    }
}

fn event(register: &Register, happening: &Happening) -> Option<WorldEvent> {
    let (kind, object, point) = match happening.what? {
        What::Joined(_) => ("joined", None, None),
        What::Left(_) => ("left", None, None),
        What::Shot(shot) => ("shot", shot.hit, Some(vector(shot.to).into())),
        What::Placed(id) => ("placed", Some(id), None),
        What::Fell(_) => ("fell", None, None),
    };
    let owner = object.and_then(|bits| register.thing(ObjectId::from_bits(bits))).map(|thing| &thing.owner);
    let [session, object_owner] =
        [Some(&happening.session), owner].map(|name| name.filter(|name| !name.is_empty()).cloned());
    Some(WorldEvent {
        serial: happening.serial,
        kind,
        session,
        id: happening.id,
        object,
        object_owner,
        point,
    })
}
