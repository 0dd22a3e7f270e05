//! Fits a session's groups to its frame rate when nobody can help, by shedding.

use fogline_policy::{
    FrameSample,
    shedding::{Advice, Setting, Shedder, is_slow},
};

use crate::{Event, GroupId, Mode, Placement, group::Group, mover::Surroundings, session::Groups};

#[derive(Debug)]
pub(crate) struct Balance {
    shedder: Shedder<GroupId>,
    /// Since the shedder last looked.
    frames: u32,
    /// The groups that a worker had all of, when last seen.
    away: Vec<GroupId>,
}

pub(crate) fn working(groups: &mut Groups) -> impl Iterator<Item = &mut Group> {
    groups.values_mut().filter(|group| !group.has_failed())
}

impl Balance {
    pub(crate) fn new(lod_steps: u8) -> Self {
        Self { shedder: Shedder::new(lod_steps), frames: 0, away: Vec::new() }
    }

    /// The group has been removed.
    pub(crate) fn forget(&mut self, id: GroupId) {
        self.shedder.lift(id);
        self.shedder.forget();
    }

    /// Counts a frame, and now and then tells the game what to shed or restore.
    pub(crate) fn shed(
        &mut self,
        groups: &mut Groups,
        around: &mut Surroundings<'_>,
        sample: FrameSample,
        is_busy_known: bool,
    ) {
        let mut advice = Vec::new();
        if std::mem::take(&mut around.telemetry.has_changed) {
            self.shedder.forget();
            let is_away = |group: &&Group| {
                group.mover.placement != Placement::Local && group.mover.config.mode == Mode::Full
            };
            let before = std::mem::replace(
                &mut self.away,
                groups.values().filter(is_away).map(|group| group.mover.id).collect(),
            );
            let lifted = self.away.iter().filter(|id| !before.contains(id) && self.shedder.lift(**id));
            advice.extend(lifted.map(|id| Advice::Restore(*id, None)));
        }
        self.frames += 1;
        if self.shedder.count(sample, is_busy_known) {
            around.telemetry.judge_gpu(around.frames);
            let (aim, frames) = (around.telemetry.aim(), std::mem::take(&mut self.frames));
            let is_slow = is_slow(around.scout.strategy, aim, around.frames);
            // Groups are judged later in the frame, so they may not know yet that the game is slow.
            let may_be_helped = working(groups).any(|Group { mover, content, .. }| {
                mover.is_busy(content.owner())
                    || is_slow && mover.is_content()
                    || mover.needs_help() && mover.refusal(around).is_none()
            });
            let setting = Setting {
                strategy: around.scout.strategy,
                aim,
                fps: around.frames.steady().fps,
                is_capped: around.frames.is_capped(aim),
                is_slow,
                may_shed: !may_be_helped,
                gpu_percent: around.telemetry.gpu_percent(around.frames),
                is_gpu_bound: around.telemetry.is_gpu_bound,
            };
            let cargo: Vec<_> =
                groups.values_mut().map(|group| group.take_cargo(frames, aim.target_fps)).collect();
            advice.extend(self.shedder.look(setting, &cargo));
        } else if advice.is_empty() {
            return;
        }
        let telemetry = &mut *around.telemetry;
        (telemetry.is_shedding, telemetry.lod) = (self.shedder.is_shedding(), self.shedder.lod());
        telemetry.fps_if_unshed = telemetry.is_shedding.then(|| self.shedder.unshed_fps(telemetry.aim()));
        for (&id, group) in groups.iter_mut() {
            (group.mover.allowance, group.mover.peak) = (self.shedder.allowance(id), self.shedder.peak(id));
        }
        let name = |id| groups.get(&id).map(|group| group.mover.config.name.clone()).unwrap_or_default();
        for advice in advice {
            around.journal.tell(match advice {
                Advice::Shed(group, keep) => Event::Shed { group, name: name(group), keep },
                Advice::Restore(group, up_to) => Event::Restore { group, name: name(group), up_to },
                Advice::Lod(steps) => Event::Lod { steps },
            });
        }
    }
}
