//! When a world gets a zone, a mirror or an instance, and when it gives one up.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_protocol::world::{Cut, Fold, Growth, Part};
use glam::{Vec2, Vec3Swizzles};

use crate::{PartId, Register, layout::Zone, rules::MAX_PARTS};

/// A part is one thread. Past this share of a core, it has too little left for a busy moment.
const FULL_CORES: f32 = 0.6;
/// Shrinking waits this many times as long as growing.
const RELUCTANCE: u32 = 10;
/// A cut needs the middle half of a zone's crowd to be spread over this many metres at least.
const LEAST_SPREAD: f32 = 2.0;

type Cores<'a> = &'a dyn Fn(PartId) -> f32;

#[derive(Debug)]
pub(super) enum Change {
    /// A new one has no id or worker yet, and is expected to take `cores`.
    Parts {
        parts: Vec<Part>,
        cores: f32,
        is_urgent: bool,
    },
    Fold(Fold),
}

fn new_part(instance: u32, cuts: Vec<Cut>) -> Part {
    Part { instance, cuts, ..Part::default() }
}

/// Drops the dead, and gives a part to each zone or instance that is left with none.
pub(super) fn repair(register: &Register, dead: &[&Part], cores: Cores<'_>) -> Option<Change> {
    let is_dead = |id: &PartId| dead.iter().any(|part| part.id == *id);
    let (mut parts, zones) = (register.layout().parts.clone(), &register.zones().0);
    parts.retain(|part| !is_dead(&part.id));
    let lost = zones.iter().filter(|zone| zone.mirrors.iter().all(is_dead));
    parts.extend(lost.map(|zone| new_part(zone.instance, zone.cuts.clone())));
    let bare = register.instances().filter(|instance| zones.iter().all(|zone| zone.instance != *instance));
    parts.extend(bare.map(|instance| new_part(instance, Vec::new())));
    let cores = dead.iter().map(|part| cores(part.id)).fold(0.0, f32::max);
    (parts != register.layout().parts).then_some(Change::Parts { parts, cores, is_urgent: true })
}

/// Moves a part to another worker.
pub(super) fn replace(register: &Register, old: &Part, cores: Cores<'_>) -> Option<Change> {
    let mut parts = register.layout().parts.clone();
    // In the same place, so that the other mirrors keep what they have.
    *parts.iter_mut().find(|part| part.id == old.id)? = new_part(old.instance, old.cuts.clone());
    parts.push(Part { is_leaving: true, ..old.clone() });
    Some(Change::Parts { parts, cores: cores(old.id), is_urgent: true })
}

/// A change that has to stay wanted for a while. A zone goes by its first mirror.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Wish {
    Grow(PartId),
    Thin(PartId),
    Merge(PartId),
    Fold(u32),
}

/// Since when each wish has held.
#[derive(Debug, Default)]
pub(super) struct Watch(HashMap<Wish, Instant>);

struct Survey<'a> {
    register: &'a Register,
    growth: Growth,
    cores: Cores<'a>,
    players: HashMap<PartId, usize>,
}

impl Watch {
    pub(super) fn change(&mut self, now: Instant, register: &Register, cores: Cores<'_>) -> Option<Change> {
        let mut survey = Survey { register, growth: register.growth(), cores, players: HashMap::new() };
        register.players().for_each(|avatar| *survey.players.entry(avatar.part).or_default() += 1);
        let (settle, last) =
            (Duration::from_millis(survey.growth.settle_ms.into()), std::mem::take(&mut self.0));
        let mut chosen = None;
        for (wish, patience, change) in survey.wishes() {
            let since = last.get(&wish).copied().unwrap_or(now);
            if chosen.is_none() && now >= since + settle * patience {
                // It has to hold afresh, since the figures take a while to show the change.
                chosen = Some(change);
            } else {
                self.0.insert(wish, since);
            }
        }
        chosen
    }
}

impl Survey<'_> {
    /// The parts that a zone would fill, by its players or by its CPU.
    fn load(&self, zone: &Zone) -> f32 {
        let players: usize = zone.mirrors.iter().filter_map(|part| self.players.get(part)).sum();
        (players as f32 / self.growth.players_per_part as f32).max(self.cores_of(zone) / FULL_CORES)
    }

    fn cores_of(&self, zone: &Zone) -> f32 {
        zone.mirrors.iter().map(|part| (self.cores)(*part)).sum()
    }

    /// The layout, after `change` to each of a zone's mirrors, and with `new`.
    fn edit(&self, zones: &[&Zone], change: impl Fn(&mut Part), new: Vec<Part>) -> Change {
        let mut parts = self.register.layout().parts.clone();
        parts
            .iter_mut()
            .filter(|part| zones.iter().any(|zone| zone.mirrors.contains(&part.id)))
            .for_each(change);
        let cores = self.cores_of(zones[0]) / (zones[0].mirrors.len() + new.len()) as f32;
        Change::Parts { parts: [parts, new].concat(), cores, is_urgent: false }
    }

    /// Each with how many times the settling time it must hold for.
    fn wishes(&self) -> Vec<(Wish, u32, Change)> {
        let (zones, mut wishes) = (&self.register.zones().0, Vec::new());
        let Growth { min_mirrors, max_mirrors, max_zones, .. } = self.growth;
        let spare_parts = MAX_PARTS.saturating_sub(self.register.layout().parts.len()) as u32;
        for zone in zones {
            let (first, mirrors, load) = (zone.mirrors[0], zone.mirrors.len() as u32, self.load(zone));
            let zones_here = zones.iter().filter(|other| other.instance == zone.instance).count() as u32;
            let can_mirror = mirrors < max_mirrors && spare_parts > 0;
            let mirror = || self.edit(&[zone], |_| {}, vec![new_part(zone.instance, zone.cuts.clone())]);
            if mirrors < min_mirrors && can_mirror {
                wishes.push((Wish::Grow(first), 0, mirror()));
            } else if load > mirrors as f32 {
                // A crowd that all see each other gains nothing from a border through it.
                let least = if can_mirror { self.register.rules().interest_radius_m } else { LEAST_SPREAD };
                let cut = (zones_here < max_zones && spare_parts >= min_mirrors)
                    .then(|| self.cut(zone, least))
                    .flatten();
                let change = cut.map(|cut| self.split(zone, cut)).or_else(|| can_mirror.then(mirror));
                wishes.extend(change.map(|change| (Wish::Grow(first), 1, change)));
            }
            if mirrors > max_mirrors || mirrors > min_mirrors && load <= (mirrors - 1) as f32 / 2.0 {
                let thin = |part: &mut Part| part.is_leaving = zone.mirrors.last() == Some(&part.id);
                wishes.push((
                    Wish::Thin(first),
                    if mirrors > max_mirrors { 0 } else { RELUCTANCE },
                    self.edit(&[zone], thin, Vec::new()),
                ));
            }
            if let Some(other) = zones.iter().find(|other| is_upper_half(other, zone))
                && (zones_here > max_zones || load + self.load(other) <= mirrors as f32 / 2.0)
            {
                let merge = |part: &mut Part| match other.mirrors.contains(&part.id) {
                    true => part.is_leaving = true,
                    false => _ = part.cuts.pop(),
                };
                wishes.push((
                    Wish::Merge(first),
                    if zones_here > max_zones { 0 } else { RELUCTANCE },
                    self.edit(&[zone, other], merge, Vec::new()),
                ));
            }
        }
        wishes.extend(self.folds());
        wishes
    }

    /// Through the middle of what moves in a zone, across the way that it is most spread.
    fn cut(&self, zone: &Zone, least_spread: f32) -> Option<Cut> {
        let busy = self.register.things().filter(|thing| {
            zone.mirrors.contains(&thing.part) && (thing.is_avatar || !thing.motion.is_at_rest())
        });
        let places: Vec<Vec2> =
            busy.map(|thing| thing.motion.pose.position.xz()).filter(|at| zone.area.holds(*at)).collect();
        let across = |is_z: bool| {
            let mut along: Vec<_> = places.iter().map(|at| at[usize::from(is_z)]).collect();
            along.sort_by(f32::total_cmp);
            let last = along.len().checked_sub(1)?;
            let at = along[last / 2].midpoint(along[along.len() / 2]);
            Some((along[last - last / 4] - along[last / 4], Cut { is_z, at, keeps_above: false }))
        };
        let (spread, cut) = [across(false)?, across(true)?].into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        (spread >= least_spread).then_some(cut)
    }

    fn split(&self, zone: &Zone, cut: Cut) -> Change {
        let upper = new_part(zone.instance, [&zone.cuts[..], &[Cut { keeps_above: true, ..cut }]].concat());
        self.edit(&[zone], |part| part.cuts.push(cut), vec![upper; self.growth.min_mirrors as usize])
    }

    /// An instance ends when its players would leave an older one no more than half full.
    fn folds(&self) -> Vec<(Wish, u32, Change)> {
        let sizes: Vec<_> = self
            .register
            .instances()
            .map(|instance| (instance, self.register.population(instance)))
            .collect();
        let half = self.register.rules().max_players as usize / 2;
        let fold = |(at, &(from, players)): (usize, &(u32, usize))| {
            // An empty one is kept while the others have no room to spare, since it would soon be made again.
            let &(into, _) = sizes[..at]
                .iter()
                .find(|(_, others)| players + others <= half || players == 0 && *others < 2 * half)?;
            Some((Wish::Fold(from), RELUCTANCE, Change::Fold(Fold { from, into })))
        };
        sizes.iter().enumerate().rev().filter_map(fold).collect()
    }
}

/// Whether one cut made the two, with `upper` above it.
fn is_upper_half(upper: &Zone, lower: &Zone) -> bool {
    let halves = upper.cuts.split_last().zip(lower.cuts.split_last());
    upper.instance == lower.instance
        && halves.is_some_and(|((above, ours), (below, theirs))| {
            ours == theirs && above.keeps_above && !below.keeps_above
        })
}
