//! A register, new or written down.

use fogline_physics::{Level, wire};
use fogline_protocol::{
    Malformed, ObjectId,
    limits::MAX_OBJECTS,
    physics::vector,
    world::{
        Charter, Push, Snapshot,
        snapshot::{self, thing::Pending},
    },
};
use fogline_simulation::{
    Asset, Assets,
    refused::{self, MAX_METRES, count, unless},
};

use super::{Changes, Register, Thing, orders::loose_body};
use crate::{
    layout::Zones,
    log::{FORMAT_VERSION, check_version},
    rules::{self, MAX_PROPS, MAX_SPAWN_POINTS},
};

impl Register {
    /// The first snapshot of a new world, or what is wrong with its charter.
    pub fn found(charter: Charter) -> Result<Snapshot, Malformed> {
        let empty =
            Snapshot { version: FORMAT_VERSION, position: 1, charter: Some(charter), ..Snapshot::default() };
        let mut register = Self::restore(empty)?;
        register.add_instance(&mut Changes::default())?;
        Ok(Snapshot { position: 0, ..register.snapshot() })
    }

    pub fn snapshot(&self) -> Snapshot {
        let thing = |thing: &Thing| {
            let pending = thing
                .pending
                .iter()
                .map(|&(position, what)| Pending { position, push: Some(Push { what: Some(what) }) });
            snapshot::Thing {
                body: Some(wire::put_whole_body(thing.id, &thing.body, thing.motion)),
                instance: thing.instance,
                part: thing.part,
                since: thing.since,
                owner: thing.owner.clone(),
                is_avatar: thing.is_avatar,
                tick: thing.tick,
                upto: thing.upto,
                jumped: thing.jumped,
                pending: pending.collect(),
                stride: thing.stride.clone(),
            }
        };
        Snapshot {
            version: FORMAT_VERSION,
            position: self.position,
            tick: self.tick,
            charter: Some(self.charter.clone()),
            level: self.level.as_ref().map(|level| level.bytes().clone()).unwrap_or_default(),
            layout: Some(self.layout.clone()),
            things: self.things().map(thing).collect(),
            free: self.free.iter().map(|id| id.to_bits()).collect(),
            players: self.players.values().cloned().collect(),
            guests: self.guests.values().cloned().collect(),
            instances: self.instances().collect(),
            instances_made: self.instances_made,
            happenings: self.happenings.clone().into(),
            requests: self.requests.clone().into(),
        }
    }

    pub(crate) fn restore(snapshot: Snapshot) -> Result<Self, Malformed> {
        check_version(snapshot.version)?;
        let (charter, layout) = (snapshot.charter.unwrap_or_default(), snapshot.layout.unwrap_or_default());
        let rules = charter.rules.unwrap_or_default();
        rules::check(&rules)?;
        rules::check_growth(&charter.growth.unwrap_or_default())?;
        count("props", charter.props.len(), MAX_PROPS)?;
        count("spawn points", charter.spawn_points.len(), MAX_SPAWN_POINTS)?;
        for point in &charter.spawn_points {
            refused::vector("a spawn point", vector(Some(*point)), MAX_METRES / 2.0)?;
        }
        let bodies = |list: &str, bodies: &[_]| -> Result<Vec<_>, Malformed> {
            let read =
                |(at, body)| loose_body(body).map_err(|fault| Malformed(format!("{list}[{at}]: {fault}")));
            bodies.iter().enumerate().map(read).collect()
        };
        let level = (!snapshot.level.is_empty()).then(|| Level::decode(snapshot.level)).transpose()?;
        let levels: Assets<Level> = level.iter().map(|level| (level.hash(), level.clone())).collect();
        let indices = snapshot.things.len() + snapshot.free.len();
        count("objects in a world", indices, MAX_OBJECTS)?;
        let (mut things, mut is_taken) = (vec![None; indices], vec![false; indices]);
        let mut take = |id: ObjectId| {
            let is_new =
                is_taken.get_mut(id.index()).is_some_and(|is_taken| !std::mem::replace(is_taken, true));
            unless(is_new, "a snapshot's ids do not fit together").map(|()| id)
        };
        for thing in snapshot.things {
            let message = thing.body.unwrap_or_default();
            let (id, motion) = (take(ObjectId::from_bits(message.id))?, wire::motion(&message)?);
            let snapshot::Thing {
                instance, part, since, owner, is_avatar, tick, upto, jumped, stride, ..
            } = thing;
            let pending = thing.pending.iter().filter_map(|it| Some((it.position, it.push?.what?))).collect();
            let body = wire::body(message, &[], &levels)?;
            things[id.index()] = Some(Thing {
                id,
                body,
                instance,
                part,
                since,
                owner,
                is_avatar,
                motion,
                tick,
                upto,
                jumped,
                pending,
                stride,
            });
        }
        let session = |player: &snapshot::Player| {
            player.join.as_ref().map(|join| join.session.clone()).unwrap_or_default()
        };
        Ok(Self {
            position: snapshot.position,
            tick: snapshot.tick,
            rules,
            first_objects: bodies("objects", &charter.objects)?,
            props: bodies("props", &charter.props)?,
            charter,
            level,
            zones: Zones::new(&layout),
            layout,
            points: things.iter().flatten().map(|thing: &Thing| thing.body.shape.points()).sum(),
            things,
            free: snapshot
                .free
                .into_iter()
                .map(|bits| take(ObjectId::from_bits(bits)))
                .collect::<Result<_, _>>()?,
            players: snapshot.players.into_iter().map(|player| (session(&player), player)).collect(),
            guests: snapshot.guests.into_iter().map(|guest| (guest.session.clone(), guest)).collect(),
            instances: snapshot.instances.into_iter().collect(),
            instances_made: snapshot.instances_made,
            happenings: snapshot.happenings.into(),
            requests: snapshot.requests.into(),
        })
    }
}
