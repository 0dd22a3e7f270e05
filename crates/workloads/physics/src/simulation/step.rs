//! Advances a physics simulation by one step.

use fogline_protocol::{Motion, ObjectId, Pose};
use rapier3d::prelude::{RigidBody, RigidBodyHandle, RigidBodyType};

use super::{PhysicsSimulation, id_of};
use crate::{
    Event, joint_load,
    origin::{Origin, is_far},
    rapier_colliders, threads, to_rapier,
    tunnelling::{self, StepStart},
};

/// The origin does not follow a body that is faster than this, in metres a second, and touches nothing. Rounding
/// hardly affects such a body, and it has often just fallen off the level.
const FREE_FLIGHT_SPEED: f32 = 30.0;
/// The origin moves at most once in this many steps, since each move rebuilds the world.
const ORIGIN_COOLDOWN_STEPS: u32 = 30;
/// With this many new bodies on an older floor, rebuilding Rapier's world is quicker than finding their contacts in it.
const BULK_SPAWN: usize = 4_096;

/// A wrapper that is given each of Rapier's own steps, and must run it.
type StepRunner<'a> = &'a mut dyn FnMut(&mut dyn FnMut());

impl PhysicsSimulation {
    /// Takes a step, and passes Rapier's share of it to `runner`, so that a caller can time that.
    pub fn step_with(
        &mut self,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<Event>,
        runner: StepRunner<'_>,
    ) {
        self.rebuild_if_needed();
        self.forecast.on_step();
        self.wake_running_joints();
        self.new_sleepers.find_contacts(&mut self.rapier, |rapier| threads::step(rapier, &mut self.hooks));
        self.solve(events, runner);
        self.has_changed = false;
        self.sleep_still_kinematics();
        let was_awake = std::mem::replace(&mut self.awake, self.rapier.islands.active_bodies().collect());
        let bodies = &self.rapier.bodies;
        let stopped = was_awake.into_iter().filter_map(|handle| bodies.get(handle));
        let stopped = stopped.filter(|body| body.is_sleeping() || !body.is_enabled());
        for body in self.awake.iter().map(|&handle| &bodies[handle]).chain(stopped) {
            moved(id_of(body), self.motion_of(body));
        }
    }

    fn rebuild_if_needed(&mut self) {
        let spawned = std::mem::take(&mut self.spawned_since_step);
        self.origin_cooldown_steps = self.origin_cooldown_steps.saturating_sub(1);
        let origin = self.better_origin().filter(|_| self.origin_cooldown_steps == 0);
        if origin.is_some() || spawned >= BULK_SPAWN.max(self.description.len() / 2) {
            self.rebuild(origin.unwrap_or(self.origin));
            self.origin_cooldown_steps = ORIGIN_COOLDOWN_STEPS;
        }
    }

    /// Another origin, if most of the bodies that move are far from this one.
    fn better_origin(&self) -> Option<Origin> {
        let awake = self.awake.iter().filter_map(|&handle| self.rapier.bodies.get(handle));
        let moving = awake.filter(|body| {
            let moves_freely = body.is_dynamic() || body.body_type() == RigidBodyType::KinematicVelocityBased;
            moves_freely && !body.is_sleeping() || self.paths.contains_key(&id_of(body))
        });
        if !moving.clone().any(|body| is_far(body.translation())) {
            return None;
        }
        let is_held = |body: &RigidBody| {
            body.linvel().length() < FREE_FLIGHT_SPEED
                || rapier_colliders::is_touching_anything(&self.rapier, body)
        };
        let positions: Vec<_> = moving.filter(|body| is_held(body)).map(RigidBody::translation).collect();
        let far = positions.iter().filter(|position| is_far(**position)).count();
        let origin = (2 * far > positions.len())
            .then(|| Origin::among(positions.iter().map(|at| *at + self.origin.0).collect()));
        origin.filter(|origin| *origin != self.origin)
    }

    /// Steps Rapier, and breaks overloaded joints. Rapier keeps a joint's impulse only for its last substep, which
    /// misses an impact. So a group with breakable joints takes each substep as a step, and averages the loads.
    fn solve(&mut self, events: &mut Vec<Event>, runner: StepRunner<'_>) {
        let breakable = self.description.joints.iter().filter(|(_, joint)| joint.can_break());
        let mut loads: Vec<_> =
            breakable.map(|(id, joint)| (*id, [joint.break_force, joint.break_torque], [0.0; 2])).collect();
        let whole = self.rapier.integration_parameters;
        let parts = if loads.is_empty() { 1 } else { whole.num_solver_iterations };
        let settings = &mut self.rapier.integration_parameters;
        settings.dt = whole.dt / parts as f32;
        settings.num_solver_iterations = whole.num_solver_iterations / parts;
        let mut may_touches_change = self.has_changed || !self.paths.is_empty();
        for _ in 0..parts {
            let starts = self.substep(runner);
            may_touches_change |= !starts.is_empty();
            if may_touches_change {
                self.touches.observe(&self.rapier, &starts);
            }
            self.contacts.observe(&self.rapier, self.description.contacts);
            for (id, _, mean) in &mut loads {
                let joint = self.joints.get(id).and_then(|handle| self.rapier.impulse_joints.get(*handle));
                let (force, torque) =
                    joint.map(|joint| joint_load::load(&self.rapier, joint)).unwrap_or_default();
                *mean = [mean[0] + force / parts as f32, mean[1] + torque / parts as f32];
            }
        }
        self.rapier.integration_parameters = whole;
        self.contacts.collect(&self.rapier, self.description.contacts, self.origin, events);
        if may_touches_change {
            self.touches.collect(&self.description, whole.dt, events);
        }
        loads.retain(|(id, limits, mean)| {
            self.description.joint(*id).is_some_and(|joint| !self.is_guided(joint))
                && limits.iter().zip(mean).any(|(most, load)| most.is_some_and(|most| *load > most))
        });
        for (id, ..) in loads {
            self.description.unjoin(id);
            self.unjoin(id);
            events.push(Event::JointBroken(id));
        }
    }

    /// Takes one of Rapier's own steps, and returns the bodies that were awake before it.
    fn substep(&mut self, runner: StepRunner<'_>) -> Vec<StepStart> {
        let arrived = self.advance_paths();
        self.pull_guided_bodies();
        let starts = self.starts();
        let forced = self.apply_fields(&starts);
        self.hooks.spins.hide(&mut self.rapier, starts.iter().map(|start| start.handle));
        runner(&mut || threads::step(&mut self.rapier, &mut self.hooks));
        self.hooks.spins.restore(&mut self.rapier);
        for (handle, lasting) in forced {
            lasting.set_on(&mut self.rapier.bodies[handle]);
        }
        tunnelling::finish_slides(&mut self.rapier, &starts);
        tunnelling::keep_out_of_fixed(&mut self.rapier, &starts);
        if !self.ccd_bodies.is_empty() {
            let ccd_bodies = self.ccd_bodies.iter().map(|id| self.slots[id.index()].handle);
            tunnelling::keep_apart(&mut self.rapier, &starts, ccd_bodies);
        }
        for id in arrived {
            self.update_internal_edges_of(id);
        }
        starts
    }

    fn starts(&mut self) -> Vec<StepStart> {
        self.awake.sort_unstable_by_key(|handle| handle.into_raw_parts());
        self.awake.dedup();
        let start = |&handle: &RigidBodyHandle| {
            let body =
                self.rapier.bodies.get(handle).filter(|body| !body.is_fixed() && !body.is_sleeping())?;
            Some(StepStart {
                handle,
                pose: *body.position(),
                velocity: body.linvel(),
                inner_sphere: self.slots[id_of(body).index()].inner_sphere,
            })
        };
        self.awake.iter().filter_map(start).collect()
    }

    /// Moves the kinematic bodies along their paths, and returns the ones that will reach the end in this step.
    fn advance_paths(&mut self) -> Vec<ObjectId> {
        let seconds = f64::from(self.step_seconds());
        let origin = self.origin;
        let arrived = self.paths.extract_if(.., |id, path| {
            let body = &mut self.rapier.bodies[self.slots[id.index()].handle];
            let pose = Pose::new(body.translation(), *body.rotation());
            body.set_next_kinematic_position(to_rapier(
                path.advance(pose, seconds, |target| origin.to_local(target)),
            ));
            path.is_over()
        });
        arrived.map(|(id, _)| id).collect()
    }

    /// Puts still kinematic bodies to sleep. Rapier does so only at a velocity of exactly zero, which rounding denies
    /// to a rotated body. That body would then keep all that touches it awake.
    fn sleep_still_kinematics(&mut self) {
        for &handle in &self.awake {
            let is_rounding = |body: &RigidBody| {
                let speed = body.linvel().length() + body.angvel().length();
                body.body_type() == RigidBodyType::KinematicPositionBased
                    && speed > 0.0
                    && speed < 1e-4
                    && !self.paths.contains_key(&id_of(body))
            };
            if self.rapier.bodies.get(handle).is_some_and(is_rounding) {
                self.rapier.bodies[handle].sleep();
            }
        }
    }
}
