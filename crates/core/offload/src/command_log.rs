//! The owner's record of its commands, and of the group that they describe.

use std::collections::VecDeque;

use fogline_protocol::{ObjectId, Seq, Tick, limits::MAX_PENDING_COMMANDS};
use fogline_replication::{InterpolatedState, Timeline};
use fogline_simulation::{Asset, Assets, Description, Disturbance, MembershipChange, Refused};

/// If a disturbance has woken an object, the state that says so arrives within this many seconds on screen.
const DISTURBANCE_SECONDS: f64 = 5.0;
const MAX_DISTURBANCES: usize = 65_536;

#[derive(Debug)]
pub(crate) struct Entry<C> {
    pub(crate) command: C,
    /// The tick at which the command is applied while two authorities run, so that both apply it at the same one.
    pub(crate) tick: Tick,
    pub(crate) membership_change: Option<MembershipChange>,
}

impl<C> Entry<C> {
    /// The next id of the index that the command frees. An index whose generations have run out is retired.
    fn freed_id(&self) -> Option<ObjectId> {
        let Some(MembershipChange::Removed(id)) = self.membership_change else { return None };
        Some(ObjectId::new(id.index() as u32, id.generation().checked_add(1)?))
    }
}

/// The ids that a group may still give out.
#[derive(Debug, Clone, Default)]
pub struct UnusedIds {
    /// The ids for the indices that can be used again, in the order in which they will be.
    pub free: Vec<ObjectId>,
    /// How many indices have been used.
    pub indices: u32,
}

#[derive(Debug)]
pub(crate) struct CommandLog<D: Description> {
    /// The description after every command that has been issued.
    pub(crate) intended: D,
    /// The description after the commands up to `shown_to`.
    pub(crate) shown: D,
    shown_to: Seq,
    /// The commands after `trimmed_to`.
    log: VecDeque<Entry<D::Command>>,
    trimmed_to: Seq,
    /// Ids for the indices that can be used again, longest unused first.
    free: VecDeque<ObjectId>,
    pub(crate) indices: u32,
    /// The disturbances that recently shown commands caused, each with the time on screen then, in seconds.
    disturbances: VecDeque<(f64, Disturbance)>,
}

impl<D: Description> CommandLog<D> {
    pub(crate) fn new() -> Self {
        Self {
            intended: D::default(),
            shown: D::default(),
            shown_to: Seq(0),
            log: VecDeque::new(),
            trimmed_to: Seq(0),
            free: VecDeque::new(),
            indices: 0,
            disturbances: VecDeque::new(),
        }
    }

    pub(crate) fn issued(&self) -> Seq {
        Seq(self.trimmed_to.0 + self.log.len() as u64)
    }

    pub(crate) fn shown_to(&self) -> Seq {
        self.shown_to
    }

    pub(crate) fn trimmed_to(&self) -> Seq {
        self.trimmed_to
    }

    /// The id that the next new object must have.
    pub(crate) fn next_id(&self) -> ObjectId {
        self.free.front().copied().unwrap_or(ObjectId::new(self.indices, 0))
    }

    /// The ids that will be unused once every command has been shown.
    pub(crate) fn unused_ids(&self) -> UnusedIds {
        let free = self.free.iter().copied().chain(self.log.iter().filter_map(Entry::freed_id));
        UnusedIds { free: free.collect(), indices: self.indices }
    }

    /// Makes a log that has had no object give out these ids.
    pub(crate) fn set_unused_ids(&mut self, ids: UnusedIds) {
        self.free = ids.free.into();
        self.indices = ids.indices;
    }

    /// An id that is free both here and in another log that has been given the same ids.
    pub(crate) fn next_id_with(&self, other: &Self) -> ObjectId {
        if self.next_id() == other.next_id() { self.next_id() } else { ObjectId::new(self.indices, 0) }
    }

    pub(crate) fn check(&self, command: &D::Command) -> Result<(), Refused> {
        if self.log.len() >= MAX_PENDING_COMMANDS {
            return Err(Refused::TooMany {
                what: "commands waiting to be shown",
                limit: MAX_PENDING_COMMANDS,
            });
        }
        self.intended.check(command)
    }

    pub(crate) fn issue(&mut self, command: D::Command, tick: Tick) -> Result<(), Refused> {
        self.check(&command)?;
        let membership_change = self.intended.record(&command);
        if let Some(MembershipChange::Added(id, _) | MembershipChange::GhostAdded(id)) = membership_change
            && self.free.pop_front_if(|free| *free == id).is_none()
        {
            self.indices += 1;
        }
        self.log.push_back(Entry { command, tick, membership_change });
        Ok(())
    }

    pub(crate) fn disturbances(&self) -> Vec<Disturbance> {
        self.disturbances.iter().map(|(_, disturbance)| *disturbance).collect()
    }

    /// The commands after `after` and up to `until`, with their numbers.
    pub(crate) fn between(&self, after: Seq, until: Seq) -> impl Iterator<Item = (Seq, &Entry<D::Command>)> {
        let [from, to] = [after, until.max(after)].map(|seq| seq.clamp(self.trimmed_to, self.issued()).0);
        let entries = self.log.range((from - self.trimmed_to.0) as usize..(to - self.trimmed_to.0) as usize);
        (from + 1..).map(Seq).zip(entries)
    }

    /// Puts on screen the objects that the commands up to `applied` add, and takes off those they remove.
    pub(crate) fn show(
        &mut self,
        applied: Seq,
        seconds: f64,
        interpolated: &mut InterpolatedState,
        timeline: &Timeline,
    ) {
        let old = self.disturbances.partition_point(|(then, _)| *then < seconds - DISTURBANCE_SECONDS);
        self.disturbances.drain(..old.max(self.disturbances.len().saturating_sub(MAX_DISTURBANCES)));
        while self.shown_to < applied.min(self.issued()) {
            let command = &self.log[(self.shown_to.0 - self.trimmed_to.0) as usize].command;
            let disturbed = self.shown.disturbs(command, &|id| interpolated.peek(id, timeline));
            self.disturbances.extend(disturbed.into_iter().map(|disturbance| (seconds, disturbance)));
            match self.shown.record(command) {
                Some(MembershipChange::Added(id, motion)) => interpolated.insert(id, motion),
                Some(MembershipChange::Removed(id)) => interpolated.remove(id),
                Some(MembershipChange::GhostAdded(_)) | None => {}
            }
            self.shown_to = self.shown_to.next();
        }
    }

    /// Forgets the commands up to `settled`, whose whole effect is on screen.
    pub(crate) fn trim(&mut self, settled: Seq) {
        while self.trimmed_to < settled.min(self.shown_to) {
            self.free.extend(self.log.pop_front().and_then(|entry| entry.freed_id()));
            self.trimmed_to = self.trimmed_to.next();
        }
    }

    /// Every asset that an authority's checkpoint may name: those on screen, and those of later commands.
    pub(crate) fn assets(&self) -> Assets<D::Asset> {
        let later = self.log.iter().flat_map(|entry| D::command_assets(&entry.command));
        self.shown.assets().into_iter().chain(later).map(|asset| (asset.hash(), asset)).collect()
    }
}
