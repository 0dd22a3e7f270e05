//! How one game is doing, for its administrators.

use fogline_policy::{Profile, placement::CandidateSite};
use fogline_protocol::{
    bus::{GameStatus, game_status::Site},
    control::Tier,
};

pub(crate) fn status(game: &str, profile: &Profile, sites: &[CandidateSite]) -> GameStatus {
    let clusters = sites.iter().filter(|candidate| candidate.site.tier() != Tier::Peer);
    let peers = sites.iter().filter_map(|site| site.peer_status.caller.as_ref());
    let peers = peers.filter(|caller| caller.game == game).count() as u32;
    let sites = clusters.map(|CandidateSite { site, capacity, is_cordoned, .. }| {
        let held =
            capacity.workers().iter().flat_map(|worker| &worker.tenants).filter(|tenant| tenant.game == game);
        let (groups, cores) = held.fold((0_u32, 0.0), |(groups, cores), tenant| {
            (groups.saturating_add(tenant.leases), cores + tenant.cores)
        });
        let staying = || capacity.workers().iter().filter(|worker| !worker.draining);
        Site {
            workers: staying().count() as u32,
            capacity_cores: staying().fold(0.0, |sum, worker| sum + worker.capacity_cores),
            used_cores: capacity.workers().iter().fold(0.0, |sum, worker| sum + worker.used_cores),
            name: site.name.clone(),
            tier: site.tier,
            is_open: !is_cordoned && profile.allows_site(&site.name),
            groups,
            cores,
        }
    });
    GameStatus {
        strategy: profile.strategy.into(),
        offload_percent: profile.offload_percent.unwrap_or(100.0),
        quota_groups: profile.quota.groups,
        quota_cores: profile.quota.cores,
        peers,
        sites: sites.filter(|site| site.groups > 0 || profile.allows_site(&site.name)).collect(),
    }
}
