//! The sample game's scenes as commands to a bare owner, for experiments in virtual time.

use std::time::Duration;

use anyhow::Result;
use fogline_runner::Owner;
use fogline_sdk::{Blueprint, Body, Goal, Marker, ObjectId};
use fogline_simulation::{
    Simulation,
    ai::{self, Brief, Crowd},
    physics::{Command, Scene, World},
};

use crate::{pile::Pile, stage::AIM, town::Town};

type Described<C> = <<C as Script>::Simulation as Simulation>::Description;

pub(super) trait Script {
    type Simulation: Simulation;

    /// Spawns everything. Returns the ball or the player, and the boxes or the agents.
    fn begin<S: Simulation<Description = Described<Self>>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)>;
    /// Gives a frame's commands, and aims `lead` at where it is to be at `time`.
    fn play<S: Simulation<Description = Described<Self>>>(
        &self,
        owner: &mut Owner<S>,
        lead: ObjectId,
        time: Duration,
    ) -> Result<()>;
}

impl Script for Pile {
    type Simulation = World;

    fn begin<S: Simulation<Description = Scene>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)> {
        let mut spawn = |body: Body| {
            let id = owner.next_id();
            owner.issue(Command::Spawn { id, body: Blueprint::new(body)?.into() }).map(|()| id)
        };
        let ball = spawn(self.ball())?;
        self.fixtures().into_iter().try_for_each(|body| spawn(body).map(drop))?;
        Ok((ball, (0..self.boxes).map(|index| spawn(self.nth_box(index))).collect::<Result<_, _>>()?))
    }

    fn play<S: Simulation<Description = Scene>>(
        &self,
        owner: &mut Owner<S>,
        id: ObjectId,
        time: Duration,
    ) -> Result<()> {
        Ok(owner.issue(Command::MoveKinematic { id, pose: self.ball_at(time), within: AIM })?)
    }
}

impl Script for Town {
    type Simulation = Crowd;

    fn begin<S: Simulation<Description = Brief>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)> {
        owner.issue(ai::Command::SetMesh(self.mesh.clone()))?;
        let (player, mut agents) = (owner.next_id(), Vec::new());
        owner.issue(ai::Command::Add(player, Marker::at(self.player_at(Duration::ZERO)).into()))?;
        for index in 0..self.starts.len() {
            let id = owner.next_id();
            owner.issue(ai::Command::Add(id, self.nth_agent(index).into()))?;
            owner.issue(ai::Command::SetGoal(id, self.nth_goal(index, 0, player)))?;
            agents.push(id);
        }
        Ok((player, agents))
    }

    fn play<S: Simulation<Description = Brief>>(
        &self,
        owner: &mut Owner<S>,
        player: ObjectId,
        time: Duration,
    ) -> Result<()> {
        while let Some(event) = owner.next_event() {
            if let ai::Event::Advanced(id, _) = event
                && let Some((member, Goal::GoTo(_), progress)) = owner.intended().member(id)
            {
                owner.issue(ai::Command::SetGoal(
                    id,
                    self.nth_goal(member.tag as usize, progress.goal, player),
                ))?;
            }
        }
        Ok(owner.issue(ai::Command::Move(vec![(player, self.player_at(time))], AIM))?)
    }
}
