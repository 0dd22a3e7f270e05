//! The samples of one object that a viewer has been sent, and the error that they leave it with.

use std::collections::VecDeque;

use fogline_protocol::{Motion, Pose};
use glam::Vec3;

use crate::{
    DeliveryStatus,
    codec::{Baseline, MAX_SINCE_BASELINE, MotionModel, QuantisedState, dead_reckon},
};

/// An older sample is ignored if the chance that all the later ones are lost is under this.
const NEGLIGIBLE_CHANCE: f32 = 0.01;

#[derive(Debug, Clone, Copy)]
struct Sent {
    packet: u64,
    quantised: QuantisedState,
    motion: Motion,
    is_lost: bool,
}

impl Sent {
    /// Where dead reckoning from this sample has the object now.
    fn shown(&self, scan: Scan) -> Pose {
        let seconds = scan.tick.saturating_sub(self.quantised.tick) as f32 * scan.tick_seconds;
        dead_reckon(&self.motion, self.quantised.real_acceleration(), seconds).pose
    }
}

/// The state of a link and a group in one round.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scan {
    pub(super) tick: u64,
    pub(super) tick_seconds: f32,
    pub(super) gravity: Vec3,
    pub(super) loss: f32,
    /// An error counts for this much less with each loss that it would take to leave a viewer with it.
    pub(super) discount: f32,
}

#[derive(Debug, Default)]
pub(super) struct SentHistory {
    /// The newest sample that has been acknowledged.
    known: Option<Sent>,
    /// The samples sent after `known`, oldest first.
    since: VecDeque<Sent>,
    /// The tick of the last observation, and the object's velocity then.
    seen: (u64, Vec3),
    pub(super) model: MotionModel,
}

impl SentHistory {
    /// The history of an object that the viewer starts from `motion`, with `seed` as its baseline.
    pub(super) fn seeded(seed: QuantisedState, motion: Motion) -> Self {
        let known = Sent { packet: 0, quantised: seed, motion, is_lost: false };
        Self { known: Some(known), seen: (seed.tick, motion.linear_velocity), ..Self::default() }
    }

    /// Chooses the model that fits how the object has moved since the last observation.
    pub(super) fn observe(&mut self, motion: &Motion, scan: Scan) {
        let (then, velocity) = std::mem::replace(&mut self.seen, (scan.tick, motion.linear_velocity));
        let gained = scan.gravity * (scan.tick.saturating_sub(then) as f32 * scan.tick_seconds);
        let is_falling =
            (motion.linear_velocity - velocity - gained).length_squared() < 0.15 * gained.length_squared();
        self.model = match (motion.is_at_rest(), is_falling) {
            (true, _) => MotionModel::AtRest,
            (_, true) => MotionModel::Falling,
            _ => MotionModel::Steady,
        };
    }

    fn newest_first(&self) -> impl Iterator<Item = &Sent> {
        self.since.iter().rev().filter(|sent| !sent.is_lost).chain(&self.known)
    }

    /// The motion in the newest sample that is not known to be lost.
    pub(super) fn last(&self) -> Option<&Motion> {
        self.newest_first().next().map(|sent| &sent.motion)
    }

    pub(super) fn is_in_flight(&self) -> bool {
        self.since.iter().any(|sent| !sent.is_lost)
    }

    /// How far from its place the viewer has the object, in metres, if it has it at all.
    pub(super) fn distance(&self, motion: &Motion, scan: Scan) -> Option<f32> {
        Some(self.newest_first().next()?.shown(scan).position.distance(motion.pose.position))
    }

    /// The viewer's error as a multiple of its tolerances. The error that losses would leave counts too, so that an
    /// important change is sent again before its loss could be known.
    pub(super) fn error(&self, motion: &Motion, [metres, radians]: [f32; 2], scan: Scan) -> f32 {
        let mut worst = None;
        let mut chance = 1.0_f32;
        let mut weight = 1.0_f32;
        for sent in self.newest_first() {
            let shown = sent.shown(scan);
            let real = motion.pose;
            let turn = 2.0 * (real.rotation * shown.rotation.conjugate()).xyz().length();
            let error = (shown.position.distance(real.position) / metres).max(turn / radians);
            worst = Some((error * weight).max(worst.unwrap_or(0.0)));
            chance *= scan.loss;
            weight *= scan.discount;
            if chance < NEGLIGIBLE_CHANCE {
                break;
            }
        }
        worst.unwrap_or(f32::MAX)
    }

    /// The baseline that the object's next sample can be coded against.
    pub(super) fn baseline(&self, generation: u8, basis: u64) -> (Baseline, Option<QuantisedState>) {
        match self.known.filter(|known| known.quantised.generation == generation) {
            None => (Baseline::None, None),
            // A later sample that is thought lost may have arrived after all, so the baseline is named explicitly.
            Some(known) if self.since.front().is_some_and(|next| next.packet <= basis) => {
                (Baseline::Back(basis - known.packet), Some(known.quantised))
            }
            Some(known) => (Baseline::Newest, Some(known.quantised)),
        }
    }

    pub(super) fn on_sent(&mut self, packet: u64, quantised: QuantisedState, motion: Motion) {
        self.since.push_back(Sent { packet, quantised, motion, is_lost: false });
        if self.since.len() > MAX_SINCE_BASELINE {
            self.since.pop_front();
            self.known = None;
        }
    }

    /// Records whether `packet` arrived. Returns whether it held the object's latest sample.
    pub(super) fn on_delivery_status(&mut self, packet: u64, status: DeliveryStatus) -> bool {
        let Some(at) = self.since.iter().position(|sent| sent.packet == packet) else { return false };
        let is_last = at + 1 == self.since.len();
        match status {
            DeliveryStatus::Delivered => self.known = self.since.drain(..=at).next_back(),
            DeliveryStatus::Lost => self.since[at].is_lost = true,
        }
        is_last
    }
}
