//! The sample game's scenes as commands to a bare owner, for experiments in virtual time.

use std::time::Duration;

use anyhow::Result;
use fogline_crowd::{Crowd, CrowdDescription};
use fogline_offload::Owner;
use fogline_physics::{Command, PhysicsDescription, PhysicsSimulation};
use fogline_sample::{crowd_scene::CrowdScene, pile::Pile, scene::LOOKAHEAD};
use fogline_sdk::{Blueprint, Body, Goal, Marker, ObjectId};
use fogline_simulation::Simulation;

pub(super) const TICK_HZ: u32 = 60;
pub(super) const FRAME: Duration = Duration::from_nanos(16_666_667);

/// The simulated time that a command given now is aimed at.
pub(super) fn aim<S: Simulation>(owner: &Owner<S>) -> Duration {
    Duration::from_secs_f64(owner.viewer().time() / f64::from(TICK_HZ)) + owner.status().lag + LOOKAHEAD
}

pub(super) fn spawn<S: Simulation<Description = PhysicsDescription>>(
    owner: &mut Owner<S>,
    body: Body,
) -> Result<ObjectId> {
    let id = owner.next_id();
    Ok(owner.issue(Command::Spawn { id, body: Blueprint::new(body)?.into() }).map(|()| id)?)
}

type Described<C> = <<C as Script>::Simulation as Simulation>::Description;

/// A scene that an experiment plays by issuing commands to an `Owner`.
pub(super) trait Script {
    type Simulation: Simulation;

    /// Spawns everything. Returns the ball or the player, and the boxes or the agents.
    fn begin<S: Simulation<Description = Described<Self>>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)>;
    /// Gives one frame's commands, which steer `actor`.
    fn play<S: Simulation<Description = Described<Self>>>(
        &self,
        owner: &mut Owner<S>,
        actor: ObjectId,
    ) -> Result<()>;
}

impl Script for Pile {
    type Simulation = PhysicsSimulation;

    fn begin<S: Simulation<Description = PhysicsDescription>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)> {
        let mut spawn = |body| spawn(owner, body);
        let ball = spawn(self.ball())?;
        self.fixtures().into_iter().try_for_each(|body| spawn(body).map(drop))?;
        Ok((ball, (0..self.boxes).map(|index| spawn(self.nth_box(index))).collect::<Result<_, _>>()?))
    }

    fn play<S: Simulation<Description = PhysicsDescription>>(
        &self,
        owner: &mut Owner<S>,
        id: ObjectId,
    ) -> Result<()> {
        Ok(owner.issue(Command::MoveKinematic { id, pose: self.ball_at(aim(owner)), within: LOOKAHEAD })?)
    }
}

impl Script for CrowdScene {
    type Simulation = Crowd;

    fn begin<S: Simulation<Description = CrowdDescription>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)> {
        owner.issue(fogline_crowd::Command::SetMesh(self.mesh.clone()))?;
        let player = owner.next_id();
        let mut agents = Vec::new();
        owner
            .issue(fogline_crowd::Command::Add(player, Marker::at(self.player_at(Duration::ZERO)).into()))?;
        for index in 0..self.starts.len() {
            let id = owner.next_id();
            owner.issue(fogline_crowd::Command::Add(id, self.nth_agent(index).into()))?;
            owner.issue(fogline_crowd::Command::SetGoal(id, self.nth_goal(index, 0, player)))?;
            agents.push(id);
        }
        Ok((player, agents))
    }

    fn play<S: Simulation<Description = CrowdDescription>>(
        &self,
        owner: &mut Owner<S>,
        player: ObjectId,
    ) -> Result<()> {
        while let Some(event) = owner.next_event() {
            if let fogline_crowd::Event::Advanced(id, _) = event
                && let Some((member, Goal::GoTo(_), progress)) = owner.intended().member(id)
            {
                owner.issue(fogline_crowd::Command::SetGoal(
                    id,
                    self.nth_goal(member.tag as usize, progress.goal, player),
                ))?;
            }
        }
        Ok(owner
            .issue(fogline_crowd::Command::Move(vec![(player, self.player_at(aim(owner)))], LOOKAHEAD))?)
    }
}
