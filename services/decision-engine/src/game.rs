//! How one game is doing, for its administrators.

use fogline_policy::{Profile, placement::Candidate};
use fogline_protocol::{
    bus::{GameStatus, game_status::Site},
    control::Tier,
};

pub(crate) fn status(game: &str, profile: &Profile, sites: &[Candidate]) -> GameStatus {
    let clusters = sites.iter().filter(|candidate| candidate.site.tier() != Tier::Peer);
    let sites = clusters.map(|Candidate { site, room, is_cordoned, .. }| {
        let held =
            room.workers().iter().flat_map(|worker| &worker.tenants).filter(|tenant| tenant.game == game);
        let (groups, cores) = held
            .fold((0_u32, 0.0), |sum, tenant| (sum.0.saturating_add(tenant.leases), sum.1 + tenant.cores));
        Site {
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
        sites: sites.filter(|site| site.groups > 0 || profile.allows_site(&site.name)).collect(),
    }
}
