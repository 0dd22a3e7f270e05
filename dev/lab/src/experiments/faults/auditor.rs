//! A game that keeps its own record of what it did, and so can detect an object or a command that is lost or doubled.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use anyhow::Result;
use fogline_sdk::{
    Access, Agent, Body, Config, Event, Goal, GroupConfig, GroupId, Layers, NavMesh, ObjectId, Pin,
    Placement, Session, Shape, Vec3,
};
use serde::Serialize;

const PUCKS: usize = 4;
const AGENTS: usize = 3;
const MAX_PROPS: usize = 12;
/// How long a command may take to show on screen before it counts as lost.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a puck is watched after a command has shown, in case the command is applied twice.
const WATCH: Duration = Duration::from_millis(250);

#[derive(Debug, Default, Serialize)]
pub(super) struct AuditCounts {
    pub(super) commands: u32,
    /// The commands that were given while a worker had the group.
    pub(super) remote_commands: u32,
    pub(super) lost_commands: u32,
    pub(super) doubled_commands: u32,
    pub(super) objects: u32,
    pub(super) lost_objects: u32,
    pub(super) doubled_objects: u32,
    pub(super) moves: u32,
    pub(super) failed_groups: u32,
    pub(super) longest_still_ms: f64,
}

/// A body of 1 kg that floats and collides with nothing, so its speed is the sum of the impulses applied to it.
#[derive(Debug)]
struct Puck {
    id: ObjectId,
    speed: f32,
    push: Push,
}

/// The last impulse that a puck was given.
#[derive(Debug, Clone, Copy)]
struct Push {
    impulse: f32,
    given: Duration,
    /// When its effect showed on screen, or it was counted as lost.
    shown: Option<Duration>,
}

/// One of the game's groups, and when its time on screen last advanced.
#[derive(Debug)]
struct AuditedGroup {
    id: GroupId,
    shown_time: Duration,
    advanced_at: Duration,
}

/// A body that is spawned and later removed, to check that each happens exactly once.
#[derive(Debug)]
struct Prop {
    /// When it was spawned or removed.
    since: Duration,
    is_removed: bool,
    /// Whether the screen has shown that spawn or removal, or the wait for it has run out.
    is_settled: bool,
}

#[derive(Debug)]
pub(super) struct Auditor {
    session: Session,
    physics: AuditedGroup,
    crowd: AuditedGroup,
    pucks: Vec<Puck>,
    props: BTreeMap<ObjectId, Prop>,
    agents: Vec<ObjectId>,
    random: fastrand::Rng,
    wall: Duration,
    pub(super) audit_counts: AuditCounts,
}

fn floating(at: Vec3) -> Body {
    Body::dynamic(Shape::sphere(0.3)).at(at).mass(1.0).collides_with(Layers(0))
}

impl Auditor {
    pub(super) fn new(access: Access, seed: u64) -> Result<Self> {
        let mut session = Session::start(Config::new(access))?;
        let zero = Duration::ZERO;
        let mesh =
            NavMesh::from_grid(format!("height 8\nwidth 8\nmap\n{}", "........\n".repeat(8)).as_bytes())?;
        let config = |name| GroupConfig::new(name).pin(Pin::Remote).tick_hz(30).guessing(false);
        let groups = [session.add_physics(config("pucks"))?, session.add_ai(config("walkers"), &mesh)?];
        let physics = session.physics_mut(groups[0])?;
        physics.set_gravity(Vec3::ZERO)?;
        let puck = |row| {
            Ok(Puck {
                id: physics.spawn(floating(Vec3::Z * row as f32))?,
                speed: 0.0,
                push: Push { impulse: 0.0, given: zero, shown: Some(zero) },
            })
        };
        let pucks = (0..PUCKS).map(puck).collect::<Result<_>>()?;
        let agent = |row| Ok(session.ai_mut(groups[1])?.spawn(Agent::at([1.0, 0.0, 1.0 + row as f32]))?);
        let agents = (0..AGENTS).map(agent).collect::<Result<_>>()?;
        let [physics, crowd] = groups.map(|id| AuditedGroup { id, shown_time: zero, advanced_at: zero });
        let random = fastrand::Rng::with_seed(seed);
        let audit_counts = AuditCounts { objects: (PUCKS + AGENTS) as u32, ..AuditCounts::default() };
        Ok(Self {
            session,
            physics,
            crowd,
            pucks,
            props: BTreeMap::new(),
            agents,
            random,
            wall: zero,
            audit_counts,
        })
    }

    pub(super) fn remote_groups(&self) -> u32 {
        u32::from(self.is_remote(self.physics.id)) + u32::from(self.is_remote(self.crowd.id))
    }

    fn is_remote(&self, group: GroupId) -> bool {
        self.session.status(group).is_ok_and(|status| status.placement != Placement::Local)
    }

    /// Whether every command has shown, or has been counted as lost.
    pub(super) fn is_settled(&self) -> bool {
        self.pucks.iter().all(|puck| puck.push.shown.is_some())
            && self.props.values().all(|prop| prop.is_settled)
    }

    /// Plays and audits one frame. New commands are given only if `is_busy`.
    pub(super) fn frame(&mut self, elapsed: Duration, is_busy: bool) -> Result<()> {
        self.wall += elapsed;
        self.session.frame_with_busy(elapsed, Duration::ZERO);
        while let Some(event) = self.session.next_event() {
            self.audit_counts.moves += u32::from(matches!(event, Event::Moved { .. }));
            self.audit_counts.failed_groups += u32::from(matches!(event, Event::GroupFailed { .. }));
        }
        for group in [&mut self.physics, &mut self.crowd] {
            let still_ms = (self.wall - group.advanced_at).as_secs_f64() * 1e3;
            self.audit_counts.longest_still_ms = self.audit_counts.longest_still_ms.max(still_ms);
            let time = self.session.status(group.id)?.time;
            if group.shown_time < time {
                group.advanced_at = self.wall;
            }
            group.shown_time = time;
        }
        self.count_objects()?;
        self.push_pucks(is_busy)?;
        if is_busy && self.random.u32(..20) == 0 { self.stir() } else { Ok(()) }
    }

    fn push_pucks(&mut self, is_busy: bool) -> Result<()> {
        let group = self.physics.id;
        let now = self.wall;
        let is_remote = self.is_remote(self.physics.id);
        let physics = self.session.physics_mut(group)?;
        for puck in &mut self.pucks {
            let Some(motion) = physics.motion(puck.id) else { continue };
            let Push { impulse, given, shown } = puck.push;
            let excess = motion.linear_velocity.x - puck.speed;
            match shown {
                None if excess * impulse >= -0.4 => puck.push.shown = Some(now),
                None if now < given + PATIENCE => {}
                // A speed can overshoot for a moment while a hand-over's seam is blended away.
                Some(shown) if now < shown + WATCH || excess.abs() > 0.4 && now < shown + PATIENCE => {}
                _ if excess.abs() > 0.4 => {
                    if excess * impulse > 0.0 {
                        self.audit_counts.doubled_commands += 1;
                    } else {
                        self.audit_counts.lost_commands += 1;
                    }
                    puck.speed = motion.linear_velocity.x;
                    puck.push.shown = Some(now);
                }
                _ if is_busy => {
                    // The puck is kept near the origin, where positions are exact.
                    let impulse = if motion.pose.position.x + 2.0 * puck.speed > self.random.f32() - 0.5 {
                        -1.0
                    } else {
                        1.0
                    };
                    physics.impulse(puck.id, Vec3::X * impulse)?;
                    // Each resumption from the screen rounds the speed a little, and that must not add up.
                    puck.speed = motion.linear_velocity.x + impulse;
                    puck.push = Push { impulse, given: now, shown: None };
                    self.audit_counts.commands += 1;
                    self.audit_counts.remote_commands += u32::from(is_remote);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Spawns or removes a prop, and sends an agent somewhere.
    fn stir(&mut self) -> Result<()> {
        let physics = self.session.physics_mut(self.physics.id)?;
        let since = self.wall;
        let standing: Vec<_> = self
            .props
            .iter()
            .filter(|(_, prop)| prop.is_settled && !prop.is_removed)
            .map(|(id, _)| *id)
            .collect();
        match standing.get(self.random.usize(..MAX_PROPS)) {
            Some(id) => {
                physics.remove(*id)?;
                self.props.insert(*id, Prop { since, is_removed: true, is_settled: false });
            }
            None => {
                let id = physics.spawn(floating(Vec3::Y * 5.0).velocity(Vec3::Z * 0.5, Vec3::ZERO))?;
                self.props.insert(id, Prop { since, is_removed: false, is_settled: false });
                self.audit_counts.objects += 1;
            }
        }
        let goal = Goal::GoTo(Vec3::new(1.0 + 6.0 * self.random.f32(), 0.0, 1.0 + 6.0 * self.random.f32()));
        let ai = self.session.ai_mut(self.crowd.id)?;
        while ai.next_event().is_some() {}
        Ok(ai.set_goal(self.agents[self.random.usize(..AGENTS)], goal)?)
    }

    /// Counts lost and doubled objects. A fault is counted again in each frame that shows it.
    fn count_objects(&mut self) -> Result<()> {
        let bodies: Vec<_> = self.session.physics(self.physics.id)?.poses().map(|(id, _)| id).collect();
        let walkers = self.session.ai(self.crowd.id)?.poses().count();
        let mut shown: HashSet<_> = bodies.iter().collect();
        let audit_counts = &mut self.audit_counts;
        let now = self.wall;
        audit_counts.doubled_objects += (bodies.len() - shown.len() + walkers.saturating_sub(AGENTS)) as u32;
        let missing = self.pucks.iter().filter(|puck| !shown.remove(&puck.id)).count();
        audit_counts.lost_objects += (missing + AGENTS.saturating_sub(walkers)) as u32;
        self.props.retain(|id, prop| {
            let is_right = shown.remove(id) != prop.is_removed;
            prop.is_settled |= is_right || now > prop.since + PATIENCE;
            if prop.is_settled && !is_right {
                if prop.is_removed {
                    audit_counts.doubled_objects += 1;
                } else {
                    audit_counts.lost_objects += 1;
                }
            }
            !(prop.is_removed && prop.is_settled)
        });
        // Any body that is left over has come back after its removal.
        audit_counts.doubled_objects += shown.len() as u32;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_books_show_each_kind_of_fault_and_no_other() {
        let audit = |mischief: fn(&mut fogline_sdk::PhysicsGroup, &Puck)| {
            let mut game = Auditor::new(Access::offline(), 1).unwrap();
            for frame in 0..1_000 {
                game.frame(Duration::from_millis(16), true).unwrap();
                if frame == 100 {
                    mischief(game.session.physics_mut(game.physics.id).unwrap(), &game.pucks[0]);
                }
            }
            let audit_counts = game.audit_counts;
            assert!(audit_counts.commands > 100 && audit_counts.objects > 10);
            [
                audit_counts.lost_commands,
                audit_counts.doubled_commands,
                audit_counts.lost_objects,
                audit_counts.doubled_objects,
            ]
            .map(|count| count.min(1))
        };
        assert_eq!(audit(|_, _| {}), [0, 0, 0, 0]);
        assert_eq!(
            audit(|physics, puck| physics.impulse(puck.id, Vec3::X * -puck.push.impulse).unwrap()),
            [1, 0, 0, 0]
        );
        assert_eq!(
            audit(|physics, puck| physics.impulse(puck.id, Vec3::X * puck.push.impulse).unwrap()),
            [0, 1, 0, 0]
        );
        assert_eq!(audit(|physics, puck| physics.remove(puck.id).unwrap()), [0, 0, 1, 0]);
        assert_eq!(audit(|physics, _| _ = physics.spawn(floating(Vec3::ONE)).unwrap()), [0, 0, 0, 1]);
    }
}
