//! A site's control of one world: which parts it has, and on which workers.
//!
//! A new part is opened as a candidate, which reads the log. Once it has caught up, the controller commits it by writing a
//! layout. Two controllers do no harm, since only one layout can follow each.

mod growth;

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use fogline_protocol::world::{Layout, Part, PartStatus, entry::What, post::Open};
use growth::{Change, Watch};

use crate::{PartId, Register, rules::OVERLAP};

/// A part whose worker has not spoken of it for this long is dead.
const SILENCE: Duration = Duration::from_millis(600);
/// How long a candidate may take to read the log.
const LOADING_LIMIT: Duration = Duration::from_secs(30);
/// How long a worker that has lost or refused a part is passed over.
const SHUN: Duration = Duration::from_secs(3);
/// How long what has been written is waited for.
const WRITE_LIMIT: Duration = Duration::from_millis(500);
/// What a part is expected to take, if nothing else is known.
const USUAL_CORES: f32 = 0.02;

/// A physics worker that is taking work.
#[derive(Debug, Clone)]
pub struct Room {
    pub worker: String,
    pub free_cores: f32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    Open {
        worker: String,
        part: PartId,
        open: Open,
    },
    Write(What),
    /// No worker has room for a part of this many cores.
    Want(f32),
}

#[derive(Debug, Clone, Copy)]
struct Heard {
    at: Instant,
    position: u64,
    cores: f32,
    is_refused: bool,
    is_draining: bool,
    /// Since when it has been leaving with nothing left.
    empty_since: Option<Instant>,
}

/// A layout that waits for its new parts.
#[derive(Debug)]
struct Plan {
    layout: Layout,
    open: Open,
    began: Instant,
    /// The log's, then.
    position: u64,
}

#[derive(Debug)]
pub struct Controller {
    heard: BTreeMap<PartId, Heard>,
    plan: Option<Plan>,
    /// The version of the layout that it last wrote to change, and when.
    written: Option<(u64, Instant)>,
    shunned: HashMap<String, Instant>,
    watch: Watch,
    random: fastrand::Rng,
}

impl Controller {
    pub fn new(seed: u64) -> Self {
        let (heard, plan, written, shunned, watch) = Default::default();
        Self { heard, plan, written, shunned, watch, random: fastrand::Rng::with_seed(seed) }
    }

    fn record(&mut self, now: Instant, part: PartId) -> &mut Heard {
        let (position, cores, is_refused, is_draining, empty_since) = Default::default();
        self.heard.entry(part).or_insert(Heard {
            at: now,
            position,
            cores,
            is_refused,
            is_draining,
            empty_since,
        })
    }

    pub fn hear(&mut self, now: Instant, status: &PartStatus, is_draining: bool) {
        let (heard, &PartStatus { position, cores, is_refused, .. }) =
            (self.record(now, status.part), status);
        *heard = Heard { at: now, position, cores, is_refused, is_draining, ..*heard };
    }

    /// The controller itself could not hear of late, so the silence until now is held against no part.
    pub fn excuse(&mut self, now: Instant) {
        self.heard.values_mut().for_each(|heard| heard.at = now);
    }

    /// The cores that a part takes, unless it is silent.
    pub fn cores(&self, now: Instant, part: PartId) -> Option<f32> {
        self.heard
            .get(&part)
            .filter(|heard| now < heard.at + SILENCE && !heard.is_refused)
            .map(|heard| heard.cores)
    }

    /// For one that stands by while another controls the world, in place of [`Self::turn`].
    pub fn watch(&mut self, now: Instant, register: &Register) {
        register.layout().parts.iter().for_each(|part| _ = self.record(now, part.id));
        self.heard.retain(|id, heard| register.part(*id).is_some() || now < heard.at + LOADING_LIMIT);
    }

    /// Call it ten times a second.
    pub fn turn(&mut self, now: Instant, register: &Register, rooms: &[Room]) -> Vec<Move> {
        let layout = register.layout();
        self.watch(now, register);
        self.shunned.retain(|_, until| now < *until);
        if self.written.is_some_and(|(version, at)| version == layout.version && now < at + WRITE_LIMIT) {
            return Vec::new();
        }
        let dead: Vec<_> = layout.parts.iter().filter(|part| self.cores(now, part.id).is_none()).collect();
        // A plan that would keep a dead part has to make way for the repair.
        let is_stale = |plan: &mut Plan| {
            let keeps = |dead: &&Part| plan.layout.parts.iter().any(|part| part.id == dead.id);
            plan.layout.version != layout.version + 1 || !plan.open.is_urgent && dead.iter().any(keeps)
        };
        self.plan.take_if(is_stale);
        let mut moves = Vec::new();
        if self.plan.is_none() {
            let cores = |part: PartId| self.heard.get(&part).map_or(0.0, |heard| heard.cores);
            let draining = |part: &&Part| {
                !part.is_leaving && self.heard.get(&part.id).is_some_and(|heard| heard.is_draining)
            };
            let growth = self.watch.change(now, register, &cores);
            let change = growth::repair(register, &dead, &cores)
                .or_else(|| growth::replace(register, layout.parts.iter().find(draining)?, &cores))
                .or(growth)
                .or_else(|| self.tidy(now, register));
            match change {
                Some(Change::Fold(fold)) => return self.write(now, layout, What::Fold(fold)),
                Some(Change::Parts { parts, cores, is_urgent }) => {
                    let open = Open {
                        game: register.charter().game.clone(),
                        cores: cores.max(USUAL_CORES),
                        is_urgent,
                    };
                    let next = Layout { version: layout.version + 1, parts };
                    self.plan = self.staff(next, &open, (rooms, &dead)).map(|layout| Plan {
                        layout,
                        open: open.clone(),
                        began: now,
                        position: register.position(),
                    });
                    moves.extend(self.plan.is_none().then_some(Move::Want(open.cores)));
                }
                None => {}
            }
        }
        moves.extend(self.pursue(now, register));
        moves
    }

    fn write(&mut self, now: Instant, layout: &Layout, what: What) -> Vec<Move> {
        (self.plan, self.written) = (None, Some((layout.version, now)));
        vec![Move::Write(what)]
    }

    /// Drops the parts that have passed on all that they had, once their players have had time to turn away.
    fn tidy(&mut self, now: Instant, register: &Register) -> Option<Change> {
        let mut parts = register.layout().parts.clone();
        parts.retain(|part| {
            let is_empty = part.is_leaving && register.things().all(|thing| thing.part != part.id);
            let since = &mut self.record(now, part.id).empty_since;
            *since = since.or(Some(now)).filter(|_| is_empty);
            since.is_none_or(|since| now < since + OVERLAP)
        });
        (parts.len() < register.layout().parts.len()).then_some(Change::Parts {
            parts,
            cores: 0.0,
            is_urgent: false,
        })
    }

    /// Gives each new part an id and a worker: one with the fewest of this world's parts, and of those the roomiest.
    fn staff(
        &mut self,
        mut layout: Layout,
        open: &Open,
        (rooms, dead): (&[Room], &[&Part]),
    ) -> Option<Layout> {
        let mut rooms: Vec<_> =
            rooms.iter().filter(|room| !self.shunned.contains_key(&room.worker)).cloned().collect();
        while let Some(at) = layout.parts.iter().position(|part| part.id == 0) {
            let rank = |room: &Room| {
                let held =
                    layout.parts.iter().filter(|part| part.worker == room.worker && !part.is_leaving).count();
                (dead.iter().any(|part| part.worker == room.worker), room.free_cores < open.cores, held)
            };
            let able = rooms.iter_mut().filter(|room| open.is_urgent || room.free_cores >= open.cores);
            let room =
                able.min_by(|a, b| rank(a).cmp(&rank(b)).then(b.free_cores.total_cmp(&a.free_cores)))?;
            room.free_cores -= open.cores;
            (layout.parts[at].id, layout.parts[at].worker) = (self.random.u32(1..), room.worker.clone());
        }
        Some(layout)
    }

    /// Asks for the plan's new parts until they are all ready, and then commits it.
    fn pursue(&mut self, now: Instant, register: &Register) -> Vec<Move> {
        let Some(plan) = self.plan.take() else { return Vec::new() };
        let (mut moves, mut is_ready) = (Vec::new(), true);
        for Part { id, worker, .. } in
            plan.layout.parts.iter().filter(|part| register.part(part.id).is_none())
        {
            is_ready &= self.record(now, *id).position >= plan.position;
            if self.cores(now, *id).is_none() || now >= plan.began + LOADING_LIMIT {
                self.shunned.insert(worker.clone(), now + SHUN);
                return Vec::new();
            }
            moves.push(Move::Open { worker: worker.clone(), part: *id, open: plan.open.clone() });
        }
        if is_ready {
            return self.write(now, register.layout(), What::Layout(plan.layout));
        }
        self.plan = Some(plan);
        moves
    }
}
