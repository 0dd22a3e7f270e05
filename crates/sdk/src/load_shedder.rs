//! Fits a session's groups to its frame rate when nobody can help, by shedding.

use fogline_policy::{
    FrameSample,
    shedding::{Advice, ShedInputs, Shedder, StreamFit, is_slow},
};

use crate::{Event, GroupId, Mode, Placement, group::Group, placement::SessionContext, session::Groups};

/// Gives the shedding policy the session's frames and costs, and turns its advice into events.
#[derive(Debug)]
pub(crate) struct LoadShedder {
    shedder: Shedder<GroupId>,
    /// The number of frames since the shedder's last sample.
    frames: u32,
    /// The groups that were wholly on a worker when the load last changed.
    offloaded: Vec<GroupId>,
}

/// The groups that have not failed.
pub(crate) fn active_groups(groups: &mut Groups) -> impl Iterator<Item = &mut Group> {
    groups.values_mut().filter(|group| !group.has_failed())
}

impl LoadShedder {
    pub(crate) fn new(lod_steps: u8) -> Self {
        Self { shedder: Shedder::new(lod_steps), frames: 0, offloaded: Vec::new() }
    }

    /// Forgets a group that has been removed, and the load that was measured with it.
    pub(crate) fn forget(&mut self, id: GroupId) {
        self.shedder.remove_limit(id);
        self.shedder.forget();
    }

    /// Counts a frame, and now and then tells the game what to shed or restore.
    pub(crate) fn shed(
        &mut self,
        groups: &mut Groups,
        context: &mut SessionContext<'_>,
        sample: FrameSample,
        is_busy_known: bool,
    ) {
        let mut advice = Vec::new();
        if std::mem::take(&mut context.telemetry.has_changed) {
            self.shedder.forget();
            let is_remote = |group: &&Group| {
                group.controller.placement != Placement::Local && group.controller.config.mode == Mode::Full
            };
            let before = std::mem::replace(
                &mut self.offloaded,
                groups.values().filter(is_remote).map(|group| group.controller.id).collect(),
            );
            // On a narrow link, a group gets its objects back step by step instead.
            let fits = |id| {
                groups.get(id).is_some_and(|group| group.content.owner().stream_fit() == StreamFit::Fits)
            };
            let lifted = self
                .offloaded
                .iter()
                .filter(|id| !before.contains(id) && fits(*id) && self.shedder.remove_limit(**id));
            advice.extend(lifted.map(|id| Advice::Restore(*id, None)));
        }
        self.frames += 1;
        if self.shedder.count(sample, is_busy_known) {
            context.telemetry.update_gpu_bound(context.frames);
            let fps_goal = context.telemetry.fps_goal();
            let frames = std::mem::take(&mut self.frames);
            let fps = context.frames.steady().fps;
            // A group that a narrow link has forced back has made the game slow before, so this is no hitch.
            let is_forced_back = active_groups(groups).any(|Group { controller, content, .. }| {
                controller.placement == Placement::Local
                    && controller.has_lost_worker()
                    && content.owner().stream_fit() != StreamFit::Fits
            });
            let is_slow = is_slow(context.prober.strategy, fps_goal, context.frames)
                || is_forced_back && fps_goal.is_missed(fps);
            // Groups are evaluated later in the frame, so their controllers may not know yet that the game is slow.
            let may_be_helped = active_groups(groups).any(|Group { controller, content, .. }| {
                let is_help_near = controller.is_busy(content.owner())
                    || is_slow && controller.is_keeping_up()
                    || controller.needs_help() && controller.refusal(context).is_none();
                is_help_near && content.owner().stream_fit() == StreamFit::Fits
            });
            let inputs = ShedInputs {
                strategy: context.prober.strategy,
                fps_goal,
                fps,
                is_capped: context.frames.is_capped(fps_goal),
                is_slow,
                may_shed: !may_be_helped,
                gpu_percent: context.telemetry.gpu_percent(context.frames),
                is_gpu_bound: context.telemetry.is_gpu_bound,
            };
            let costs: Vec<_> =
                groups.values_mut().map(|group| group.take_cost(frames, fps_goal.target_fps)).collect();
            advice.extend(self.shedder.sample(inputs, &costs));
        } else if advice.is_empty() {
            return;
        }
        let telemetry = &mut *context.telemetry;
        telemetry.is_shedding = self.shedder.is_shedding();
        telemetry.lod = self.shedder.lod();
        telemetry.fps_if_unshed =
            telemetry.is_shedding.then(|| self.shedder.unshed_fps(telemetry.fps_goal()));
        for (&id, group) in groups.iter_mut() {
            group.controller.allowance = self.shedder.allowance(id);
            group.controller.peak = self.shedder.peak(id);
        }
        let name = |id| groups.get(&id).map(|group| group.controller.config.name.clone()).unwrap_or_default();
        for advice in advice {
            context.events.emit(match advice {
                Advice::Shed(group, keep) => Event::Shed { group, name: name(group), keep },
                Advice::Restore(group, up_to) => Event::Restore { group, name: name(group), up_to },
                Advice::Lod(steps) => Event::Lod { steps },
            });
        }
    }
}
