//! What a part tells the others of its instance after each step, and hears from them.

use std::collections::BTreeMap;

use fogline_protocol::world::{Cast, Motions};
use glam::{Vec2, Vec3, Vec3Swizzles};

use super::{Out, sight::KEEPING, stage::Stage};
use crate::{Area, PartId, Register, motions};

/// Beyond what its players may see, a part keeps shadows for this many metres. It is told of as many again.
const MARGIN: f32 = 8.0;
/// An object that has stopped is told of for this many more ticks, since the bus may lose a message. The log mends the rest.
const REPEATS: u64 = 3;
const MAX_CAST_OBJECTS: usize = 8_192;
/// A neighbour that has been silent for this many ticks is not waited for.
const SILENT_TICKS: u64 = 3;

/// The ground on which a part needs shadows: round its zone, and round these places.
pub(super) fn wanted(register: &Register, part: PartId, places: impl Iterator<Item = Vec3>) -> Area {
    let zone = Area::of(register.part(part).map_or(&[], |part| &part.cuts));
    places
        .fold(zone, |area, place| area.including(place.xz()))
        .widened(register.rules().interest_radius_m * KEEPING + MARGIN)
}

#[derive(Debug, Default)]
pub(super) struct Neighbours {
    /// The last tick that each has told all of, and what it wanted then.
    heard: BTreeMap<PartId, (u64, Area)>,
}

impl Neighbours {
    pub(super) fn hear(&mut self, cast: &Cast) {
        if let (&[min_x, min_z, max_x, max_z], false) = (&cast.wanted[..], cast.has_more) {
            self.heard.insert(
                cast.part,
                (cast.tick, Area { min: Vec2::new(min_x, min_z), max: Vec2::new(max_x, max_z) }),
            );
        }
    }

    pub(super) fn are_awaited(&self, tick: u64) -> bool {
        self.heard.values().any(|(heard, _)| (tick.saturating_sub(SILENT_TICKS)..tick).contains(heard))
    }

    pub(super) fn tell(
        &mut self,
        (register, part): (&Register, PartId),
        stage: &Stage,
        (own, clock): (Area, f64),
        emit: &mut dyn FnMut(Out<'_>),
    ) {
        self.heard
            .retain(|id, (tick, _)| register.part(*id).is_some() && *tick + 10 * SILENT_TICKS > stage.tick);
        for to in register.layout().parts.iter().filter(|to| to.instance == stage.instance && to.id != part) {
            let theirs = self
                .heard
                .get(&to.id)
                .map_or_else(|| wanted(register, to.id, [].into_iter()), |(_, area)| *area);
            if !theirs.meets(&own) {
                continue;
            }
            let mut cast = |motions: Motions, has_more: bool| {
                let (tick, upto, wanted) =
                    (stage.tick, register.position(), [own.min.to_array(), own.max.to_array()].concat());
                emit(Out::Cast {
                    to,
                    cast: Cast { part, tick, clock, upto, motions: Some(motions), wanted, has_more },
                });
            };
            let mut batch = Motions::default();
            for known in stage.own().filter(|known| known.tick + REPEATS >= stage.tick) {
                if theirs.widened(MARGIN + known.body.reach()).holds(known.motion.pose.position.xz()) {
                    motions::push(&mut batch, known.id, &known.motion);
                }
                if batch.ids.len() == MAX_CAST_OBJECTS {
                    cast(std::mem::take(&mut batch), true);
                }
            }
            cast(batch, false);
        }
    }
}
