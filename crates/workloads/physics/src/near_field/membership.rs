//! Chooses the bodies of a near field, and the role of each.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use fogline_protocol::{Motion, ObjectId, Pose};
use glam::Vec3;
use rapier3d::parry::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::{Bvh, BvhBuildStrategy},
};

use super::{
    AGREEMENT_METRES, BAND_STRENGTH, LEAVING_STRENGTH, MAX_OVERDUE_SECONDS, Member, NearField, Role, Sides,
    assemblies::{jointed_to, share_roles, with_jointed},
    commands,
};
use crate::{BodyKind, Command, description::Entry};

/// How far the rim is from a controlled body, in metres, when few bodies are near and when many are.
const WIDEST_RIM: f32 = 3.2;
const NARROWEST_RIM: f32 = 0.3;
/// The share of that distance that is the core.
const CORE_SHARE: f32 = 0.55;
/// The rim is drawn in until the band and the core have one in this many of the group's bodies, within the range
/// below. Twice as many again may be added while they are being shoved.
const BUDGET_PARTS: usize = 24;
const BUDGET: std::ops::RangeInclusive<usize> = 48..=160;
/// A member leaves only once it is this many metres past the rim.
const HYSTERESIS_METRES: f32 = 0.2;
/// A body counts as being as near as it will come within this many frames, and this range of seconds.
const LOOKAHEAD_FRAMES: f32 = 3.0;
const LOOKAHEAD_SECONDS: std::ops::RangeInclusive<f32> = 0.15..=1.0;
/// Static bodies cost next to nothing, so those within this many metres are members. A body that is struck may go that far
/// before the next round.
const STATIC_METRES: f32 = 2.0;
/// Bodies whose bounds are within this many metres may touch before the next round.
const TOUCH_METRES: f32 = 0.08;
/// A body that the game leads strikes others first in the game if the worker's copy is this many metres behind it.
const STRIKING_METRES: f32 = 0.3;
const STRIKING_SPEED: f32 = 1.5;
/// A side that has led a body for this many seconds more than the lag, without agreement, lets the other lead. The game
/// keeps the lead for longer while the near field is within its budget, since a body that it follows is moved on screen.
const TURN_SECONDS: f32 = 0.25;
const LONG_TURN_SECONDS: f32 = 2.0;
/// A body shoves those that it touches if it goes a controlled body's way at over this many metres a second.
const SHOVING_SPEED: f32 = 1.0;

/// A body of the group, with where it may be within the lookahead.
struct Candidate<'a> {
    entry: &'a Entry,
    pose: Pose,
    travel: Vec3,
    /// A box round [`Self::swept_bounds`], which is quicker to work out.
    rough_bounds: Aabb,
    swept_bounds: OnceCell<Aabb>,
}

impl<'a> Candidate<'a> {
    fn new(sides: Sides<'_>, entry: &'a Entry, motion: Motion) -> Self {
        let lookahead =
            (LOOKAHEAD_FRAMES * sides.elapsed).clamp(*LOOKAHEAD_SECONDS.start(), *LOOKAHEAD_SECONDS.end());
        let travel = motion.linear_velocity * lookahead;
        let rough_bounds =
            Aabb::from_half_extents(motion.pose.position, travel.abs() + entry.body.reach + TOUCH_METRES);
        Self { entry, pose: motion.pose, travel, rough_bounds, swept_bounds: OnceCell::new() }
    }

    fn swept_bounds(&self) -> Aabb {
        *self.swept_bounds.get_or_init(|| {
            let bounds = self.entry.body.bounds(self.pose);
            bounds.merged(&bounds.translated(self.travel)).loosened(TOUCH_METRES / 2.0)
        })
    }
}

fn gap_between(a: &Aabb, b: &Aabb) -> f32 {
    (a.mins - b.maxs).max(b.mins - a.maxs).max(Vec3::ZERO).length()
}

/// Boxes to test bodies against.
struct Region {
    tree: Bvh,
    boxes: Vec<Aabb>,
    hull: Aabb,
}

impl Region {
    fn new(boxes: Vec<Aabb>) -> Self {
        let hull = boxes.iter().fold(Aabb::new_invalid(), |all, next| all.merged(next));
        Self { tree: Bvh::from_leaves(BvhBuildStrategy::Binned, &boxes), boxes, hull }
    }

    fn touches(&self, body: &Candidate<'_>) -> bool {
        self.gap(body, 0.0).is_some()
    }

    /// The distance from a body to the nearest box, unless that is over `limit`.
    fn gap(&self, body: &Candidate<'_>, limit: f32) -> Option<f32> {
        if !self.hull.intersects(&body.rough_bounds.loosened(limit)) {
            return None;
        }
        let bounds = body.swept_bounds();
        let within = bounds.loosened(limit);
        let gaps =
            self.tree.intersect_aabb(&within).map(|index| gap_between(&self.boxes[index as usize], &bounds));
        gaps.reduce(f32::min).filter(|gap| *gap <= limit)
    }
}

impl NearField {
    /// Gives each body its role for the next round, with the commands that add and remove members. The last round was
    /// `seconds` ago.
    pub(super) fn choose_members(&mut self, sides: Sides<'_>, seconds: f32, commands: &mut Vec<Command>) {
        let candidate = |entry| self.candidate(sides, entry);
        let bodies: Vec<_> = sides.far.description.entries().map(candidate).collect();
        let budget = (bodies.len() / BUDGET_PARTS).clamp(*BUDGET.start(), *BUDGET.end());
        let held = with_jointed(sides.far.description, sides.controlled.clone());
        let mut roles = self.simulated_roles(sides, &bodies, &held, budget);
        self.add_island(sides, &bodies, budget, &mut roles);
        self.add_shoved(sides, &bodies, 2 * budget, &mut roles);
        self.keep_until_agreed(sides, seconds, budget, &mut roles);
        self.add_struck(sides, &bodies, &mut roles);
        share_roles(sides.far.description, held, &mut roles);
        self.add_neighbours(sides, &bodies, &mut roles);
        self.change_members(sides, &roles, commands);
    }

    fn candidate<'a>(&self, sides: Sides<'_>, entry: &'a Entry) -> Candidate<'a> {
        let far = || (sides.far.motion)(entry.id);
        Candidate::new(
            sides,
            entry,
            (sides.near.motion)(entry.id).or_else(far).unwrap_or_else(|| entry.body.start()),
        )
    }

    fn region(&self, sides: Sides<'_>, ids: impl Iterator<Item = ObjectId>) -> Region {
        let entries = ids.filter_map(|id| sides.far.description.entry(id).ok());
        Region::new(entries.map(|entry| self.candidate(sides, entry).swept_bounds()).collect())
    }

    /// The roles that bodies have by their distance from the `held` ones: those that are controlled, or jointed to one that is.
    fn simulated_roles(
        &self,
        sides: Sides<'_>,
        bodies: &[Candidate<'_>],
        held: &BTreeSet<ObjectId>,
        budget: usize,
    ) -> BTreeMap<ObjectId, Role> {
        let region = self.region(sides, held.iter().copied());
        let loose = bodies
            .iter()
            .filter(|body| body.entry.kind == BodyKind::Dynamic && !held.contains(&body.entry.id));
        let mut gaps: Vec<_> = loose
            .filter_map(|body| Some((region.gap(body, WIDEST_RIM + HYSTERESIS_METRES)?, body.entry.id)))
            .collect();
        let mut rim = WIDEST_RIM;
        if gaps.len() > budget {
            let (_, (gap, _), _) = gaps.select_nth_unstable_by(budget, |a, b| a.0.total_cmp(&b.0));
            rim = gap.clamp(NARROWEST_RIM, WIDEST_RIM);
        }
        let role = |&(gap, id): &(f32, ObjectId)| {
            let limit = rim + if self.simulates(id) { HYSTERESIS_METRES } else { 0.0 };
            let role = if gap <= CORE_SHARE * rim { Role::Leading } else { Role::Following(BAND_STRENGTH) };
            (gap <= limit).then_some((id, role))
        };
        gaps.iter().filter_map(role).chain(held.iter().map(|id| (*id, Role::Leading))).collect()
    }

    /// Leads all that the core touches, directly or through others, if that fits the budget. A push then needs no
    /// round trip to reach the end of a row.
    fn add_island(
        &self,
        sides: Sides<'_>,
        bodies: &[Candidate<'_>],
        budget: usize,
        roles: &mut BTreeMap<ObjectId, Role>,
    ) {
        let mut frontier: Vec<_> =
            roles.iter().filter(|(_, role)| **role == Role::Leading).map(|(id, _)| *id).collect();
        let mut island = BTreeSet::from_iter(frontier.iter().copied());
        let mut count = roles.len();
        while !frontier.is_empty() {
            if count > budget {
                return;
            }
            let region = self.region(sides, frontier.into_iter());
            let touched =
                bodies.iter().filter(|body| body.entry.kind == BodyKind::Dynamic && region.touches(body));
            frontier = touched.map(|body| body.entry.id).filter(|id| island.insert(*id)).collect();
            count += frontier.iter().filter(|id| !roles.contains_key(id)).count();
        }
        roles.extend(island.into_iter().map(|id| (id, Role::Leading)));
    }

    /// Widens the band by the bodies that are being shoved, nearest first. As ghosts, they would be a wall.
    fn add_shoved(
        &self,
        sides: Sides<'_>,
        bodies: &[Candidate<'_>],
        mut room: usize,
        roles: &mut BTreeMap<ObjectId, Role>,
    ) {
        let velocity =
            |id: &ObjectId| (sides.near.motion)(*id).map_or(Vec3::ZERO, |motion| motion.linear_velocity);
        let pushes =
            sides.controlled.iter().map(velocity).filter(|velocity| velocity.length() > SHOVING_SPEED);
        let directions: Vec<_> = pushes.map(Vec3::normalize).collect();
        let is_shoving =
            |id: &ObjectId| directions.iter().any(|direction| velocity(id).dot(*direction) > SHOVING_SPEED);
        let reach = self.region(sides, self.members.keys().copied().filter(is_shoving));
        let is_outside = |body: &&Candidate<'_>| {
            body.entry.kind == BodyKind::Dynamic && !roles.contains_key(&body.entry.id)
        };
        let mut outside: Vec<_> =
            bodies.iter().filter(is_outside).filter(|body| reach.touches(body)).collect();
        let mut frontier: Vec<_> = roles.keys().copied().filter(is_shoving).collect();
        while room > 0 && !frontier.is_empty() {
            let shoving = self.region(sides, frontier.into_iter());
            let shoved: Vec<_> = outside
                .extract_if(.., |body| shoving.touches(body))
                .take(room)
                .map(|body| body.entry.id)
                .collect();
            room -= shoved.len();
            roles.extend(shoved.iter().map(|id| (*id, Role::Following(BAND_STRENGTH))));
            frontier = shoved.into_iter().filter(is_shoving).collect();
        }
    }

    /// Keeps a member in the game's simulation while the two sides differ on it.
    fn keep_until_agreed(
        &mut self,
        sides: Sides<'_>,
        seconds: f32,
        budget: usize,
        roles: &mut BTreeMap<ObjectId, Role>,
    ) {
        let is_crowded = self.simulated().count() > budget;
        for (&id, member) in self.members.iter_mut().filter(|(_, member)| member.is_simulated()) {
            let is_demoted = match roles.get(&id) {
                Some(Role::Following(_)) => member.role == Role::Leading,
                role => role.is_none(),
            };
            let is_unsettled =
                || member.undisturbed < sides.far.lead || sides.disagreement(id) > AGREEMENT_METRES;
            if !is_demoted || !is_unsettled() || member.overdue > MAX_OVERDUE_SECONDS {
                (member.overdue, member.turn) = (0.0, 0.0);
                continue;
            }
            member.overdue += seconds;
            member.turn += seconds;
            // The sides take turns. The game can follow a tumbling body with no lag, but only the worker's copy can be
            // put in its place unseen, which a jammed body needs.
            let was_led = member.role == Role::Leading;
            let turn_seconds = if was_led && !is_crowded { LONG_TURN_SECONDS } else { TURN_SECONDS };
            let is_new_turn =
                member.turn > sides.far.lead + turn_seconds && sides.far.description.is_dynamic(id);
            if is_new_turn {
                member.turn = 0.0;
            }
            if was_led != is_new_turn {
                roles.insert(id, Role::Leading);
            } else {
                roles.entry(id).or_insert(Role::Following(LEAVING_STRENGTH));
            }
        }
    }

    /// Leads what a body is about to strike in the game, which the worker's copy would reach only later, or never.
    fn add_struck(&self, sides: Sides<'_>, bodies: &[Candidate<'_>], roles: &mut BTreeMap<ObjectId, Role>) {
        let is_striking = |id: &ObjectId| {
            let speed = (sides.near.motion)(*id).map_or(0.0, |motion| motion.linear_velocity.length());
            let is_ahead =
                self.members[id].undisturbed < sides.far.lead || sides.disagreement(*id) > STRIKING_METRES;
            speed > STRIKING_SPEED && is_ahead
        };
        let striking = self.region(sides, self.leading().filter(is_striking));
        let room = (2 * BUDGET.end()).saturating_sub(roles.len());
        let struck =
            bodies.iter().filter(|body| body.entry.kind == BodyKind::Dynamic && striking.touches(body));
        roles.extend(struck.take(room).map(|body| (body.entry.id, Role::Leading)));
    }

    /// Adds all that the simulated bodies may touch or are jointed to.
    fn add_neighbours(
        &mut self,
        sides: Sides<'_>,
        bodies: &[Candidate<'_>],
        roles: &mut BTreeMap<ObjectId, Role>,
    ) {
        let simulated = self.region(sides, roles.keys().copied());
        self.surroundings = (!roles.is_empty()).then(|| simulated.hull.loosened(STATIC_METRES));
        let jointed: BTreeSet<_> =
            roles.keys().flat_map(|id| jointed_to(sides.far.description, *id)).collect();
        for body in bodies {
            let id = body.entry.id;
            let limit = if body.entry.kind == BodyKind::Static { STATIC_METRES } else { 0.0 };
            let is_member = || self.members.contains_key(&id);
            let gap = simulated
                .gap(body, limit + HYSTERESIS_METRES / 2.0)
                .filter(|gap| *gap <= limit || is_member());
            if (gap.is_some() || jointed.contains(&id)) && !roles.contains_key(&id) {
                roles.insert(id, Role::Ghost(body.pose));
            }
        }
    }

    fn change_members(
        &mut self,
        sides: Sides<'_>,
        roles: &BTreeMap<ObjectId, Role>,
        commands: &mut Vec<Command>,
    ) {
        let is_ghost = |role: &Role| matches!(role, Role::Ghost(_));
        let leaving = self.members.extract_if(.., |id, member| {
            roles.get(id).is_none_or(|role| is_ghost(role) != is_ghost(&member.role))
        });
        for (id, member) in leaving {
            self.seams.extend(member.is_simulated().then(|| sides.disagreement(id)));
            commands.push(Command::Remove { id });
        }
        let mut joints = BTreeSet::new();
        for (&id, &role) in roles {
            if let Some(member) = self.members.get_mut(&id) {
                member.role = if is_ghost(&role) { member.role } else { role };
                continue;
            }
            let Ok(entry) = sides.far.description.entry(id) else { continue };
            let far = (sides.far.motion)(id);
            let motion = far.map_or_else(|| entry.body.start(), |far| far.after(sides.near.lead));
            commands.extend(commands::additions(entry, motion, is_ghost(&role)));
            joints.extend(&entry.joints);
            // The worker will tell of a new body's first contacts too late to be heard, so the game tells of them.
            let is_new = !(sides.is_confirmed)(id);
            let role = if is_ghost(&role) {
                Role::Ghost(motion.pose)
            } else if is_new {
                Role::Leading
            } else {
                role
            };
            let [age, undisturbed] = if is_new { [f32::MAX, 0.0] } else { [0.0, f32::MAX] };
            self.members.insert(
                id,
                Member { role, age, undisturbed, overdue: 0.0, turn: 0.0, set_velocity: Vec3::ZERO },
            );
        }
        let joints = joints.into_iter().filter_map(|id| Some((id, *sides.far.description.joint(id)?)));
        let whole = joints.filter(|(_, joint)| joint.bodies.iter().all(|id| self.members.contains_key(id)));
        commands.extend(whole.map(|(id, joint)| Command::Join { id, joint }));
    }
}
