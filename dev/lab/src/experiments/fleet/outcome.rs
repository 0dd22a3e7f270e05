//! What the players got from a day.

use super::{
    geography::Geography,
    mean,
    player::Player,
    site::{Site, SiteSize},
};
use crate::experiments::quantile;

/// The lost region's groups count as served again when this share of them is.
const RECOVERED_SHARE: f64 = 0.95;
/// A site's operator steps at most this often.
const STEPS_PER_SECOND: f64 = 5.0;

#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub(super) sessions: usize,
    pub(super) peak_workers: usize,
    pub(super) peak_groups: usize,
    /// The hub's own site, when it had the most workers.
    pub(super) hub: SiteSize,
    pub(super) largest_status_bytes: usize,
    pub(super) site_operator_cores: f64,
    pub(super) decision_ms: Vec<f64>,
    pub(super) worst_second_p99_ms: f64,
    pub(super) undecided: usize,
    /// The share of the games that need a worker that have one: just before the region is lost, and at the end.
    pub(super) served_share_after_launch: f64,
    pub(super) served_share: f64,
    pub(super) mean_rtt_ms: f64,
    pub(super) mean_nearest_rtt_ms: f64,
    pub(super) recovery_s: Option<u32>,
    /// The players whose groups were in the lost region.
    pub(super) displaced: Vec<usize>,
    seconds_since_loss: u32,
    /// How many of `decision_ms` are from earlier seconds.
    counted_decisions: usize,
}

fn served_share<'a>(players: impl Iterator<Item = &'a Player>) -> f64 {
    let served: Vec<_> = players
        .filter(|player| player.is_needy)
        .map(|player| f64::from(u8::from(!player.is_slow())))
        .collect();
    mean(&served)
}

impl Outcome {
    pub(super) fn on_region_lost(&mut self, displaced: Vec<usize>) {
        self.served_share_after_launch = self.served_share;
        self.displaced = displaced;
    }

    pub(super) fn count_second(&mut self, players: &[Player], sites: &[Option<Site>]) {
        let sizes: Vec<_> = sites.iter().flatten().map(Site::size).collect();
        self.peak_workers = self.peak_workers.max(sizes.iter().map(|site| site.workers).sum());
        self.peak_groups = self.peak_groups.max(sizes.iter().map(|site| site.groups).sum());
        if sizes[0].workers >= self.hub.workers {
            self.hub = sizes[0];
        }
        self.served_share = served_share(players.iter());
        let p99_ms = quantile(&mut self.decision_ms[self.counted_decisions..], 0.99).unwrap_or_default();
        self.worst_second_p99_ms = self.worst_second_p99_ms.max(p99_ms);
        self.counted_decisions = self.decision_ms.len();
        if !self.displaced.is_empty() {
            self.seconds_since_loss += 1;
            if served_share(self.displaced.iter().map(|index| &players[*index])) >= RECOVERED_SHARE {
                self.recovery_s.get_or_insert(self.seconds_since_loss);
            }
        }
    }

    pub(super) fn finish(&mut self, players: &[Player], sites: &[Option<Site>], geography: &Geography) {
        self.sessions = players.len();
        let longest_step = sites.iter().flatten().map(|site| site.longest_step).max().unwrap_or_default();
        self.site_operator_cores = STEPS_PER_SECOND * longest_step.as_secs_f64();
        let rtts = players.iter().filter_map(|player| {
            let rtt_ms = |site| f64::from(geography.rtt_ms(player.home, site));
            let own = rtt_ms(player.lease.as_ref()?.site);
            let nearest =
                (0..sites.len()).filter(|site| sites[*site].is_some()).map(rtt_ms).fold(own, f64::min);
            Some((own, nearest))
        });
        let (own, nearest): (Vec<_>, Vec<_>) = rtts.unzip();
        self.mean_rtt_ms = mean(&own);
        self.mean_nearest_rtt_ms = mean(&nearest);
    }
}
