//! What each game holds or has reserved at cloud and edge sites.

use fogline_protocol::{bus::Reservation, control::Tier};
use rustc_hash::FxHashMap;

use super::{CandidateSite, QuotaUsage};

/// Groups and cores by game. Each count is undone by the same one with a `sign` of -1.
#[derive(Debug, Default)]
pub(super) struct QuotaTracker {
    by_game: FxHashMap<String, Totals>,
}

#[derive(Debug, Default)]
struct Totals {
    groups: f64,
    cores: f64,
}

impl QuotaTracker {
    pub(super) fn of(&self, game: &str) -> QuotaUsage {
        self.by_game.get(game).map_or_else(QuotaUsage::default, |Totals { groups, cores }| QuotaUsage {
            groups: *groups as u32,
            cores: *cores as f32,
        })
    }

    pub(super) fn count_reservation(&mut self, site: &CandidateSite, reservation: &Reservation, sign: f32) {
        self.count(site, &reservation.game, sign, sign * reservation.cores);
    }

    pub(super) fn count_leases(&mut self, site: &CandidateSite, sign: f32) {
        for (game, holdings) in site.capacity.holdings() {
            let mut held = holdings.settled;
            held += holdings.arriving;
            self.count(site, game, sign * held.groups as f32, sign * held.cores);
        }
    }

    fn count(&mut self, site: &CandidateSite, game: &str, groups: f32, cores: f32) {
        if site.site.tier() == Tier::Peer || !cores.is_finite() {
            return;
        }
        let sum = self.by_game.entry(game.into()).or_default();
        sum.groups += f64::from(groups);
        sum.cores += f64::from(cores);
    }
}
