//! How far what players are shown strays from what authorities did, in the second after each hand-over.

use std::collections::{BTreeMap, HashMap};

use fogline_protocol::ObjectId;
use fogline_world::{Event, Partition, PartitionId, Player};
use glam::Vec3;

#[derive(Debug)]
struct Track {
    partition: PartitionId,
    tick: u64,
    position: Vec3,
    /// How far the object's authority moved it in each step.
    steps: BTreeMap<u64, Vec3>,
    handed_at: Vec<u64>,
}

#[derive(Debug, Default)]
struct PlayerView {
    time: f64,
    epoch: Option<u64>,
    switched_at: Option<f64>,
    positions: HashMap<ObjectId, Vec3>,
}

#[derive(Debug, Default)]
pub struct Seam {
    tracks: HashMap<ObjectId, Track>,
    views: HashMap<String, PlayerView>,
    tick_hz: f64,
    /// The error of each object in each player's frames, in metres: first after a hand-over of either, then at other times.
    pub errors: [Vec<f32>; 2],
    pub hand_overs: usize,
    /// How many objects have left a screen.
    pub departures: usize,
    /// In how many frames a screen's time stood still.
    pub waits: usize,
}

impl Seam {
    pub fn stepped(&mut self, partition: PartitionId, of: &Partition) {
        let tick = of.tick();
        self.tick_hz = of.world_state().rules().tick_hz.into();
        for (id, motion) in of.own() {
            let position = motion.pose.position;
            let track = self.tracks.entry(id).or_insert(Track {
                partition,
                tick: 0,
                position,
                steps: BTreeMap::new(),
                handed_at: Vec::new(),
            });
            // A new authority's first step comes from its velocity, so that the gap between the authorities is not in it.
            let is_same = track.partition == partition && track.tick + 1 == tick;
            track.steps.insert(
                tick,
                if is_same {
                    position - track.position
                } else {
                    motion.linear_velocity / self.tick_hz as f32
                },
            );
            if track.partition != partition {
                track.handed_at.push(tick);
                self.hand_overs += 1;
            }
            track.partition = partition;
            track.tick = tick;
            track.position = position;
        }
    }

    /// Records a player's frame, and takes its events. Its own avatar is left out, since that is shown at another time.
    pub fn drawn(&mut self, session: &str, player: &mut Player) {
        self.departures += std::iter::from_fn(|| player.next_event())
            .filter(|event| matches!(event, Event::Left(_)))
            .count();
        let view = self.views.entry(session.into()).or_default();
        let to = player.time();
        let from = std::mem::replace(&mut view.time, to);
        if std::mem::replace(&mut view.epoch, player.epoch()).is_some_and(|was| Some(was) != player.epoch()) {
            view.switched_at = Some(from);
        }
        self.waits += usize::from(from == to && view.epoch.is_some());
        let others = player.motions().filter(|(id, _)| Some(*id) != player.avatar());
        let before = std::mem::replace(
            &mut view.positions,
            others.map(|(id, motion)| (id, motion.pose.position)).collect(),
        );
        for (id, position) in &view.positions {
            let Some((was, track)) = before.get(id).zip(self.tracks.get(id)) else { continue };
            let share = |tick: u64| (to.min(tick as f64) - from.max(tick as f64 - 1.0)).max(0.0) as f32;
            let real: Vec3 =
                track.steps.range(from as u64..=to as u64 + 1).map(|(tick, step)| *step * share(*tick)).sum();
            let mut moments = track.handed_at.iter().map(|tick| *tick as f64 - 1.0).chain(view.switched_at);
            let is_after = moments.any(|at| (at..at + self.tick_hz).contains(&to));
            if real != Vec3::ZERO || position != was {
                self.errors[usize::from(!is_after)].push((position - was).distance(real));
            }
        }
    }

    /// The 99.9th percentile of the errors, in metres: after a hand-over, and at other times.
    pub fn worst(&mut self) -> [Option<f32>; 2] {
        self.errors.each_mut().map(|errors| {
            errors.sort_by(f32::total_cmp);
            errors.get(errors.len() * 999 / 1_000).copied()
        })
    }
}
