//! The checks that a site must pass before it is ranked.

use fogline_protocol::{
    GroupKind,
    control::{Device, DeviceKind, Group, Link, Strategy, Tier},
};

use super::{CandidateSite, PlacementRequest, SiteCapacity, candidate::Fit, filter_reason::FilterReason};
use crate::{Profile, choice::BUSY_PERCENT};

/// An edge or a peer helps only above this frame rate of its own, and under this use of each resource that is needed.
const HELPER_FPS: f32 = 45.0;
const IDLE_PERCENT: f32 = 40.0;

/// Checks that `link` is within `slack` times the game's limits. Under `cloud-first`, reaching a limit fails too.
pub(super) fn check_link(profile: &Profile, link: &Link, slack: f32) -> Result<(), FilterReason<'static>> {
    let (rtt_limit, loss_limit) = profile.limits();
    let is_past = |value: f32, limit: f32| match profile.strategy {
        Strategy::CloudFirst => value >= limit * slack && value > 0.0,
        Strategy::Qoe => value > limit * slack,
    };
    if is_past(link.rtt_ms, rtt_limit) {
        Err(FilterReason::Far { rtt_ms: link.rtt_ms, limit: rtt_limit })
    } else if is_past(link.loss_percent, loss_limit) {
        Err(FilterReason::Lossy { percent: link.loss_percent, limit: loss_limit })
    } else {
        Ok(())
    }
}

/// What one request asks of every site.
#[derive(Debug)]
pub(super) struct Filters<'a> {
    profile: &'a Profile,
    request: PlacementRequest<'a>,
    group: &'a Group,
    /// Whether the request needs a site's CPU, and whether it needs its GPU.
    needs: [bool; 2],
}

impl<'a> Filters<'a> {
    pub(super) fn new(
        profile: &'a Profile,
        request: PlacementRequest<'a>,
        group: &'a Group,
        device: Device,
    ) -> Self {
        let needs = match group.kind.as_str() {
            // No group is known, so the client's own use says what it lacks.
            "" => [device.cpu_percent, device.gpu_percent].map(|percent| percent > Some(BUSY_PERCENT)),
            _ => [group.kind != GroupKind::Graphics, group.kind == GroupKind::Graphics],
        };
        Self { profile, request, group, needs }
    }

    pub(super) fn is_visible(&self, candidate: &CandidateSite) -> bool {
        candidate.is_for(self.request.game, self.request.session)
    }

    pub(super) fn check(
        &self,
        candidate: &CandidateSite,
        link: Option<&Link>,
    ) -> Result<Fit, FilterReason<'a>> {
        if let Some(ejection) =
            self.request.ask.ejected.iter().find(|ejection| ejection.site == candidate.site.name)
        {
            return Err(FilterReason::Ejected(&ejection.reason));
        }
        self.admit(candidate, link)?;
        let fit = candidate.capacity.fit(self.group)?;
        if candidate.site.tier() != Tier::Peer {
            self.check_quota(fit.cores)?;
        }
        Ok(fit)
    }

    /// Checks everything but capacity and quota.
    pub(super) fn admit(
        &self,
        candidate: &CandidateSite,
        link: Option<&Link>,
    ) -> Result<(), FilterReason<'static>> {
        let ask = self.request.ask;
        let tier = candidate.site.tier();
        if candidate.is_cordoned {
            return Err(FilterReason::Cordoned);
        } else if !ask.only_at.is_empty() && ask.only_at != candidate.site.name {
            return Err(FilterReason::NotRequested);
        } else if tier != Tier::Peer && !self.profile.allows_site(&candidate.site.name) {
            return Err(FilterReason::NotAllowed);
        } else if tier == Tier::Peer && !self.profile.peers {
            return Err(FilterReason::PeersAreOff);
        } else if tier == Tier::Peer && !self.group.allows_peers {
            return Err(FilterReason::NotForPeers);
        }
        match link {
            Some(link) if !ask.is_pinned => check_link(self.profile, link, 1.0)?,
            None if !self.request.is_live => return Err(FilterReason::NoLink),
            _ => {}
        }
        if tier == Tier::Cloud { Ok(()) } else { self.check_node(candidate) }
    }

    fn check_node(&self, candidate: &CandidateSite) -> Result<(), FilterReason<'static>> {
        let device = candidate.peer_status.device.unwrap_or_default();
        if device.kind() == DeviceKind::Mobile {
            return Err(FilterReason::Mobile);
        } else if device.is_hot || device.is_on_battery || device.is_metered {
            return Err(FilterReason::Constrained);
        } else if let Some(fps) = candidate.peer_status.fps.filter(|fps| *fps <= HELPER_FPS) {
            return Err(FilterReason::Slow { fps, limit: HELPER_FPS });
        } else if self.profile.strategy == Strategy::Qoe
            && matches!(candidate.capacity, SiteCapacity::Workers(_))
        {
            // The capacity that its workers report says more than its machine's use does.
            return Ok(());
        }
        let busy = [("CPU", device.cpu_percent), ("GPU", device.gpu_percent)].map(|(resource, percent)| {
            let percent = percent.filter(|percent| *percent >= IDLE_PERCENT)?;
            Some(FilterReason::Busy { resource, percent, limit: IDLE_PERCENT })
        });
        // A node with nothing to spare is no helper, whatever is needed.
        let is_spent = busy.iter().all(Option::is_some);
        let needed =
            busy.into_iter().zip(self.needs).find_map(|(busy, is_needed)| busy.filter(|_| is_needed));
        needed.or(busy[0].filter(|_| is_spent)).map_or(Ok(()), Err)
    }

    pub(super) fn check_quota(&self, cores: f32) -> Result<(), FilterReason<'static>> {
        let quota = self.profile.quota;
        let quota_usage = self.request.quota_usage;
        // A group that is counted already takes no more by moving.
        let is_new = !matches!(self.group.tier(), Tier::Cloud | Tier::Edge);
        let cores = cores * f32::from(is_new);
        if let Some(groups) = quota.groups.filter(|groups| quota_usage.groups + u32::from(is_new) > *groups) {
            Err(FilterReason::GroupQuota(groups))
        } else if let Some(limit) = quota.cores.filter(|limit| quota_usage.cores + cores > *limit) {
            Err(FilterReason::CoreQuota(limit))
        } else {
            Ok(())
        }
    }
}
