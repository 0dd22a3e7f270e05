//! What each game holds, or has been promised, at cloud and edge sites.

use fogline_protocol::{bus::Hold, control::Tier};
use rustc_hash::FxHashMap;

use super::{Candidate, Holding};

/// Groups and cores by game. Each count is undone by the same one with a `sign` of -1.
#[derive(Debug, Default)]
pub(super) struct Holdings(FxHashMap<String, (f64, f64)>);

impl Holdings {
    pub(super) fn of(&self, game: &str) -> Holding {
        self.0.get(game).map_or_else(Holding::default, |(groups, cores)| Holding {
            groups: *groups as u32,
            cores: *cores as f32,
        })
    }

    pub(super) fn count_hold(&mut self, site: &Candidate, hold: &Hold, sign: f32) {
        self.count(site, &hold.game, sign, sign * hold.cores);
    }

    pub(super) fn count_leases(&mut self, site: &Candidate, sign: f32) {
        for tenant in site.room.workers().iter().flat_map(|worker| &worker.tenants) {
            self.count(site, &tenant.game, sign * tenant.leases as f32, sign * tenant.cores);
        }
    }

    fn count(&mut self, site: &Candidate, game: &str, groups: f32, cores: f32) {
        if site.site.tier() == Tier::Peer || !cores.is_finite() {
            return;
        }
        let sum = self.0.entry(game.into()).or_default();
        *sum = (sum.0 + f64::from(groups), sum.1 + f64::from(cores));
    }
}
