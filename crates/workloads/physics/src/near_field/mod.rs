//! The near field: the bodies that a game controls, and those round them, which it simulates itself while a worker has
//! the group.
//!
//! The worker goes on simulating every body, so the two simulations overlap, and each body has a leader:
//!
//! - In the core, close to a controlled body, the game leads, and the worker's copy is pulled along.
//! - In the band round that, the worker leads, and the game's copy is drawn gently after the worker's.
//! - Whatever else those bodies touch is a ghost, which follows the worker's stream.
//!
//! A push therefore crosses the border in both directions. A body leaves only once both sides agree on it.
//! [`NearField`] decides all this, and returns it as commands for the two simulations.

mod assemblies;
mod commands;
mod events;
mod membership;
mod overlay;
mod routing;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use commands::{placements, settings};
pub use events::EventMerger;
use fogline_protocol::{Motion, ObjectId, Pose};
use glam::Vec3;
pub use overlay::Overlay;
use rapier3d::parry::bounding_volume::Aabb;
pub use routing::moved_body;

use crate::{BodyKind, Command, Guide, PhysicsDescription, body::clamp_motion, guide::turn_between};

/// The simulated seconds between two rounds, in each of which the members are chosen and the worker is guided.
const ROUND_SECONDS: f32 = 0.045;
/// The two sides agree on a body if no point of it is further apart than this, in metres.
const AGREEMENT_METRES: f32 = 0.05;
/// A body at rest on both sides is not guided if they are within this many metres.
const REST_METRES: f32 = 0.02;
/// The strength with which the worker's copies are pulled.
const LEAD_STRENGTH: f32 = 0.8;
/// A guide waits for its packet, and a body that is pulled trails its target, so targets are this many seconds further
/// ahead than the worker's lead. Without it the player runs into ghosts that the worker has yet to move.
const EXTRA_LEAD_SECONDS: f32 = 0.05;
/// The strength with which the game's copies are pulled, in the band and once they are due to leave it. A harder
/// pull in the band would hold the player back.
const BAND_STRENGTH: f32 = 0.06;
const LEAVING_STRENGTH: f32 = 0.5;
/// A body in the band is not pulled for being up to this many seconds ahead of its copy, or behind. All that rides on a
/// body which the game leads is, and pulling it would drive that body on.
const BAND_SLACK_SECONDS: f32 = 2.0 * EXTRA_LEAD_SECONDS;
/// A body that has been waiting this many seconds for the two sides to agree is jammed on one of them.
const JAMMED_SECONDS: f32 = 0.5;
/// A jammed body is put in its place on the worker only while it is slower than this, in metres a second.
const MAX_PLACING_SPEED: f32 = 1.0;
/// After half of this many seconds it is put there at any speed, and after all of them it leaves the near field anyway.
const MAX_OVERDUE_SECONDS: f32 = 6.0;
/// A ghost that is this many metres further on than its speed explains has been teleported.
const JUMP_METRES: f32 = 0.5;

/// One of the two simulations, as it is on screen.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Its description, with every command so far.
    pub description: &'a PhysicsDescription,
    pub motion: &'a dyn Fn(ObjectId) -> Option<Motion>,
    /// How many seconds later than the screen a command that is issued now takes effect.
    pub lead: f32,
}

impl std::fmt::Debug for Side<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Side").field("lead", &self.lead).finish_non_exhaustive()
    }
}

/// What a near field is given in each frame.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// The whole group, which the worker runs.
    pub far: Side<'a>,
    /// The motion of the worker's copy of a body. The screen differs from it while it shows a prediction.
    pub unpredicted: &'a dyn Fn(ObjectId) -> Option<Motion>,
    /// The game's simulation of the near field.
    pub near: Side<'a>,
    pub controlled: &'a BTreeSet<ObjectId>,
    /// Whether the worker has been shown to have a body, and to have carried out every command for it.
    pub is_confirmed: &'a dyn Fn(ObjectId) -> bool,
    /// The simulated seconds of the frame, and of one step.
    pub elapsed: f32,
    pub step: f32,
    /// Whether the game's own engine simulates the near field.
    pub is_external: bool,
}

impl std::fmt::Debug for Sides<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sides").field("far", &self.far).field("near", &self.near).finish_non_exhaustive()
    }
}

impl Sides<'_> {
    /// The furthest that any point of a body is from itself on the other side. It is infinite if one side lacks it.
    fn disagreement(&self, id: ObjectId) -> f32 {
        let (Some(near), Some(shown), Some(copy)) =
            ((self.near.motion)(id), (self.far.motion)(id), (self.unpredicted)(id))
        else {
            return f32::INFINITY;
        };
        let reach = self.far.description.blueprint(id).map_or(0.0, |body| body.reach);
        let distance = |far: Pose| {
            near.pose.position.distance(far.position)
                + turn_between(near.pose.rotation, far.rotation).length() * reach
        };
        if shown.pose == copy.pose {
            distance(copy.pose)
        } else {
            distance(copy.pose).max(distance(shown.pose))
        }
    }
}

/// The commands that one frame has for each simulation.
#[derive(Debug, Default)]
pub struct Commands {
    pub near: Vec<Command>,
    pub far: Vec<Command>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    /// The game simulates the body freely, and the worker's copy follows.
    Leading,
    /// The game simulates the body, and pulls it towards the worker's copy with this strength.
    Following(f32),
    /// The body is kinematic in the game. This is where it was last sent.
    Ghost(Pose),
}

#[derive(Debug, Clone, Copy)]
struct Member {
    role: Role,
    /// The seconds since the body was added to the game's simulation.
    age: f32,
    /// The seconds since a command or a blow changed it in the game, which the worker learns of only later.
    undisturbed: f32,
    /// For how many seconds it has kept its role only because the two sides disagree.
    overdue: f32,
    /// For how many of those the same side has led it.
    turn: f32,
    /// The velocity that the game last set for it.
    set_velocity: Vec3,
}

impl Member {
    fn is_simulated(&self) -> bool {
        !matches!(self.role, Role::Ghost(_))
    }
}

/// The members of a group's near field, and their roles.
#[derive(Debug, Default)]
pub struct NearField {
    members: BTreeMap<ObjectId, Member>,
    /// The seconds since the last round. `None` if one is due at once.
    since_round: Option<f32>,
    /// A box in which a new body may need to be a member at once.
    surroundings: Option<Aabb>,
    /// Whether the last guides for the game's simulation, and for the worker's, had any body.
    has_guided: [bool; 2],
    /// The distance between the two sides for each body that has been let go, until the caller clears this.
    pub seams: Vec<f32>,
}

impl NearField {
    /// Whether the game simulates a body.
    pub fn simulates(&self, id: ObjectId) -> bool {
        self.members.get(&id).is_some_and(Member::is_simulated)
    }

    /// The bodies that the game leads.
    pub fn leading(&self) -> impl Iterator<Item = ObjectId> {
        self.members.iter().filter(|(_, member)| member.role == Role::Leading).map(|(id, _)| *id)
    }

    /// The bodies that the game simulates.
    pub fn simulated(&self) -> impl Iterator<Item = ObjectId> {
        self.members.iter().filter(|(_, member)| member.is_simulated()).map(|(id, _)| *id)
    }

    /// Has the members chosen again before the next step.
    pub fn hurry(&mut self) {
        self.since_round = None;
    }

    pub fn is_hurried(&self) -> bool {
        self.since_round.is_none()
    }

    /// Plans what follows a frame that both sides have just shown. The worker is guided only if it `has_room`.
    pub fn frame(&mut self, sides: Sides<'_>, has_room: bool) -> Commands {
        let mut commands = Commands::default();
        for member in self.members.values_mut() {
            member.age += sides.elapsed;
            member.undisturbed += sides.elapsed;
        }
        let since_round = self.since_round.map(|seconds| seconds + sides.elapsed);
        self.since_round = since_round.filter(|seconds| *seconds < ROUND_SECONDS);
        if self.since_round.is_none() {
            self.since_round = Some(0.0);
            self.choose_members(sides, since_round.unwrap_or(sides.elapsed), &mut commands.near);
            if has_room {
                self.guide_worker(sides, &mut commands.far);
            }
        }
        if sides.elapsed > 0.0 {
            self.follow_worker(sides, &mut commands.near);
        }
        commands
    }

    fn guide_worker(&mut self, sides: Sides<'_>, commands: &mut Vec<Command>) {
        let mut guides = Vec::new();
        for (&id, member) in self.members.iter().filter(|(_, member)| member.role == Role::Leading) {
            let Some(target) = (sides.near.motion)(id).map(clamp_motion) else { continue };
            let is_still = target.is_at_rest() && (sides.far.motion)(id).is_some_and(|far| far.is_at_rest());
            if is_still && sides.disagreement(id) < REST_METRES {
                continue;
            }
            let waited = member.overdue - sides.far.lead;
            let is_jammed = waited > JAMMED_SECONDS && target.linear_velocity.length() < MAX_PLACING_SPEED
                || waited > MAX_OVERDUE_SECONDS / 2.0;
            if sides.far.description.is_dynamic(id) {
                // A body that is due to leave must be matched exactly, and so must all that are jointed to it.
                let is_exact = member.overdue > 0.0
                    || assemblies::jointed_to(sides.far.description, id).next().is_some();
                let target = clamp_motion(target.after(if is_exact { 0.0 } else { EXTRA_LEAD_SECONDS }));
                guides.push(Guide { id, target, strength: if is_jammed { 1.0 } else { LEAD_STRENGTH } });
            } else if is_jammed {
                commands.extend(placements(Side { lead: sides.far.lead, ..sides.near }, [id].into_iter()));
            } else if sides.is_external {
                // The game moves the body in its own engine, so the worker has had no command for it.
                let within = Duration::from_secs_f32(2.0 * ROUND_SECONDS);
                commands.push(Command::MoveKinematic { id, pose: target.pose, within });
            }
        }
        if std::mem::replace(&mut self.has_guided[1], !guides.is_empty()) || !guides.is_empty() {
            commands.push(Command::Guide { guides, lag: Duration::from_secs_f32(sides.far.lead) });
        }
    }

    /// Pulls the band, and moves the ghosts, towards the worker's state.
    fn follow_worker(&mut self, sides: Sides<'_>, commands: &mut Vec<Command>) {
        let within = sides.elapsed.max(sides.step).min(0.1);
        let mut guides = Vec::new();
        let mut put = Vec::new();
        let mut sent = Vec::new();
        for (&id, member) in &mut self.members {
            let Some(far) = (sides.far.motion)(id) else { continue };
            match &mut member.role {
                Role::Leading => {}
                Role::Following(_)
                    if far.is_at_rest()
                        && (sides.near.motion)(id).is_none_or(|near| near.is_at_rest())
                        && sides.disagreement(id) < REST_METRES => {}
                Role::Following(strength) => {
                    let mut target = (sides.unpredicted)(id).unwrap_or(far);
                    if let Some(near) = (sides.near.motion)(id).filter(|_| *strength == BAND_STRENGTH) {
                        let (direction, slack) =
                            (target.linear_velocity * BAND_SLACK_SECONDS).normalize_and_length();
                        let ahead = direction.dot(target.pose.position - near.pose.position);
                        target.pose.position -= direction * ahead.clamp(-slack, slack);
                    }
                    guides.push(Guide {
                        id,
                        target: clamp_motion(target.after(sides.near.lead)),
                        strength: *strength,
                    });
                }
                Role::Ghost(last) if *last == far.pose => {}
                Role::Ghost(last) => {
                    let pose = clamp_motion(far.after(sides.near.lead + within)).pose;
                    let has_jumped = pose.position.distance(last.position)
                        > far.linear_velocity.length() * 2.0 * within + JUMP_METRES;
                    let is_static =
                        sides.far.description.body(id).is_some_and(|(_, kind)| kind == BodyKind::Static);
                    if has_jumped || is_static { &mut put } else { &mut sent }.push((id, pose));
                    *last = pose;
                }
            }
        }
        if std::mem::replace(&mut self.has_guided[0], !guides.is_empty()) || !guides.is_empty() {
            commands.push(Command::Guide { guides, lag: Duration::ZERO });
        }
        for (poses, within) in [(put, Duration::ZERO), (sent, Duration::from_secs_f32(within))] {
            commands.extend((!poses.is_empty()).then_some(Command::GhostUpdate { poses, within }));
        }
    }
}
