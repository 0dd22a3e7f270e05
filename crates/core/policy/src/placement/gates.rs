//! Whether a site will do at all.

use fogline_protocol::{
    GroupKind,
    control::{Device, DeviceKind, Group, Link, Strategy, Tier},
};

use super::{Candidate, Case, Room, candidate::Fit, objection::Objection};
use crate::{Profile, choice::NEEDY_PERCENT};

/// A node helps only above this frame rate of its own, and under this use of each resource that is needed.
const HELPER_FPS: f32 = 45.0;
const IDLE_PERCENT: f32 = 40.0;

/// Whether `link` is within `slack` times the game's limits. The thesis's must not be reached.
pub(super) fn check_link(profile: &Profile, link: &Link, slack: f32) -> Result<(), Objection<'static>> {
    let (rtt_limit, loss_limit) = profile.limits();
    let is_past = |value: f32, limit: f32| match profile.strategy {
        Strategy::CloudFirst => value >= limit * slack && value > 0.0,
        Strategy::Qoe => value > limit * slack,
    };
    if is_past(link.rtt_ms, rtt_limit) {
        Err(Objection::Far { rtt_ms: link.rtt_ms, limit: rtt_limit })
    } else if is_past(link.loss_percent, loss_limit) {
        Err(Objection::Lossy { percent: link.loss_percent, limit: loss_limit })
    } else {
        Ok(())
    }
}

/// What one request asks of every site.
#[derive(Debug)]
pub(super) struct Gates<'a> {
    profile: &'a Profile,
    case: Case<'a>,
    group: &'a Group,
    /// The CPU, and the GPU.
    needs: [bool; 2],
}

impl<'a> Gates<'a> {
    pub(super) fn new(profile: &'a Profile, case: Case<'a>, group: &'a Group, device: Device) -> Self {
        let needs = match group.kind.as_str() {
            // No group is known, so the client's own use says what it lacks.
            "" => [device.cpu_percent, device.gpu_percent].map(|percent| percent > Some(NEEDY_PERCENT)),
            _ => [group.kind != GroupKind::Graphics, group.kind == GroupKind::Graphics],
        };
        Self { profile, case, group, needs }
    }

    pub(super) fn may_name(&self, candidate: &Candidate) -> bool {
        candidate.is_for(self.case.game, self.case.session)
    }

    pub(super) fn pass(&self, candidate: &Candidate, link: Option<&Link>) -> Result<Fit, Objection<'a>> {
        if let Some(shun) = self.case.ask.shunned.iter().find(|shun| shun.site == candidate.site.name) {
            return Err(Objection::Shunned(&shun.reason));
        }
        self.admit(candidate, link)?;
        let fit = candidate.room.fit(self.group)?;
        if candidate.site.tier() != Tier::Peer {
            self.check_quota(fit.cores)?;
        }
        Ok(fit)
    }

    /// Whether it would do if it had room.
    pub(super) fn admit(&self, candidate: &Candidate, link: Option<&Link>) -> Result<(), Objection<'static>> {
        let (ask, tier) = (self.case.ask, candidate.site.tier());
        if candidate.is_cordoned {
            return Err(Objection::Cordoned);
        } else if !ask.only_at.is_empty() && ask.only_at != candidate.site.name {
            return Err(Objection::Elsewhere);
        } else if tier != Tier::Peer && !self.profile.allows_site(&candidate.site.name) {
            return Err(Objection::NotAllowed);
        } else if tier == Tier::Peer && !self.profile.peers {
            return Err(Objection::PeersAreOff);
        } else if tier == Tier::Peer && !self.group.allows_peers {
            return Err(Objection::NotForPeers);
        }
        match link {
            Some(link) if !ask.is_pinned => check_link(self.profile, link, 1.0)?,
            None if !self.case.is_live => return Err(Objection::NoLink),
            _ => {}
        }
        if tier == Tier::Cloud { Ok(()) } else { self.check_node(candidate) }
    }

    fn check_node(&self, candidate: &Candidate) -> Result<(), Objection<'static>> {
        let device = candidate.volunteer.device.unwrap_or_default();
        if device.kind() == DeviceKind::Mobile {
            return Err(Objection::Mobile);
        } else if device.is_hot || device.is_on_battery || device.is_metered {
            return Err(Objection::Frugal);
        } else if let Some(fps) = candidate.volunteer.fps.filter(|fps| *fps <= HELPER_FPS) {
            return Err(Objection::Slow { fps, limit: HELPER_FPS });
        } else if self.profile.strategy == Strategy::Qoe && matches!(candidate.room, Room::Workers(_)) {
            // Its own count of its room says more than its machine's use does.
            return Ok(());
        }
        let busy = [("CPU", device.cpu_percent), ("GPU", device.gpu_percent)].map(|(resource, percent)| {
            let percent = percent.filter(|percent| *percent >= IDLE_PERCENT)?;
            Some(Objection::Busy { resource, percent, limit: IDLE_PERCENT })
        });
        // A node with nothing to spare is no helper, whatever is needed.
        let is_spent = busy.iter().all(Option::is_some);
        let needed =
            busy.into_iter().zip(self.needs).find_map(|(busy, is_needed)| busy.filter(|_| is_needed));
        needed.or(busy[0].filter(|_| is_spent)).map_or(Ok(()), Err)
    }

    pub(super) fn check_quota(&self, cores: f32) -> Result<(), Objection<'static>> {
        let (quota, holding) = (self.profile.quota, self.case.holding);
        // A group that is counted already takes no more by moving.
        let is_new = !matches!(self.group.tier(), Tier::Cloud | Tier::Edge);
        let cores = cores * f32::from(is_new);
        if let Some(groups) = quota.groups.filter(|groups| holding.groups + u32::from(is_new) > *groups) {
            Err(Objection::GroupQuota(groups))
        } else if let Some(limit) = quota.cores.filter(|limit| holding.cores + cores > *limit) {
            Err(Objection::CoreQuota(limit))
        } else {
            Ok(())
        }
    }
}
