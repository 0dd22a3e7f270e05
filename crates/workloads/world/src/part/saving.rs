//! A part's checkpoints, which also hand over the objects that belong elsewhere.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_protocol::{
    ObjectId,
    world::{Motions, Save, save::Handing},
};

use super::stage::Stage;
use crate::{Register, motions};

/// After a crash, a moving object goes back by up to this much.
const PERIOD: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct Saving {
    last: Option<Instant>,
    /// Those that have been handed over or given up since, which are not tried again until the next.
    offered: BTreeMap<ObjectId, u64>,
}

impl Saving {
    /// What to write after a step, if anything.
    pub(super) fn next(&mut self, now: Instant, register: &Register, stage: &Stage) -> Option<Save> {
        let is_due = self.last.is_none_or(|last| now >= last + PERIOD);
        if is_due {
            (self.last, self.offered) = (Some(now), BTreeMap::new());
        }
        let (mut save, mut all) =
            (Save { tick: stage.tick, upto: register.position(), ..Save::default() }, Motions::default());
        for (known, thing) in stage.own().filter_map(|known| Some((known, register.thing(known.id)?))) {
            let (id, to) = (known.id, register.home(thing, &known.motion));
            let has_fallen = known.motion.pose.position.y < register.rules().floor_m;
            let goes = (has_fallen || to != 0 && to != stage.part)
                && self.offered.insert(id, thing.since) != Some(thing.since);
            if goes && has_fallen {
                save.fallen.push(id.to_bits());
            } else if goes {
                save.handings.push(Handing {
                    id: id.to_bits(),
                    to,
                    stride: known.walker.as_ref().map(|walker| walker.stride(id)),
                });
            }
            if goes
                || is_due
                    && (known.motion != thing.motion || !thing.pending.is_empty() || thing.stride.is_some())
            {
                motions::push(&mut all, id, &known.motion);
            }
        }
        (!all.ids.is_empty()).then_some(Save { motions: Some(all), ..save })
    }
}
