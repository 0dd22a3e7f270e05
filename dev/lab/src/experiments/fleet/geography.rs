//! Where sites and players are, on a plane whose distances are round trips in milliseconds.

use fastrand::Rng;

pub(super) const REGIONS: usize = 8;
/// Regions lie in two rows, this far apart.
const REGION_SPACING_MS: f32 = 70.0;
const REGION_WIDTH_MS: f32 = 50.0;
/// Players live round sites, in a square of this width.
const CITY_WIDTH_MS: f32 = 10.0;
const LAST_MILE_MS: f32 = 8.0;
/// The share of a region's players that live at its nth site falls as n to this power.
const ZIPF_EXPONENT: f32 = 0.7;

#[derive(Debug, Clone, Copy)]
pub(super) struct Place([f32; 2]);

impl Place {
    fn scattered(self, width: f32, random: &mut Rng) -> Self {
        Self(self.0.map(|at| at + width * (random.f32() - 0.5)))
    }
}

/// The first site of each region is its cloud, and the first of all is the hub.
#[derive(Debug)]
pub(super) struct Geography {
    sites: Vec<Place>,
    /// The share of players that live at each site or at an earlier one.
    cumulative_shares: Vec<f32>,
}

pub(super) fn region_of(site: usize) -> usize {
    site % REGIONS
}

pub(super) fn site_name(site: usize) -> String {
    format!("site-{site}")
}

pub(super) fn site_index(name: &str) -> Option<usize> {
    name.strip_prefix("site-")?.parse().ok()
}

impl Geography {
    pub(super) fn new(count: usize) -> Self {
        let mut random = Rng::with_seed(1);
        let place = |site| {
            let region = region_of(site);
            let centre = Place([region / 2, region % 2].map(|index| index as f32 * REGION_SPACING_MS));
            centre.scattered(REGION_WIDTH_MS, &mut random)
        };
        let weight = |site: usize| ((site / REGIONS + 1) as f32).powf(-ZIPF_EXPONENT);
        let total: f32 = (0..count).map(weight).sum();
        let cumulative_shares = (0..count).scan(0.0, |sum, site| {
            *sum += weight(site) / total;
            Some(*sum)
        });
        Self { sites: (0..count).map(place).collect(), cumulative_shares: cumulative_shares.collect() }
    }

    pub(super) fn sites(&self) -> usize {
        self.sites.len()
    }

    pub(super) fn share_of_players(&self, site: usize) -> f32 {
        self.cumulative_shares[site]
            - site.checked_sub(1).map_or(0.0, |before| self.cumulative_shares[before])
    }

    pub(super) fn random_home(&self, random: &mut Rng) -> Place {
        let draw = random.f32();
        let site = self.cumulative_shares.partition_point(|share| *share < draw).min(self.sites() - 1);
        self.sites[site].scattered(CITY_WIDTH_MS, random)
    }

    pub(super) fn rtt_ms(&self, Place([x, y]): Place, site: usize) -> f32 {
        let Place([site_x, site_y]) = self.sites[site];
        LAST_MILE_MS + ((x - site_x).powi(2) + (y - site_y).powi(2)).sqrt()
    }
}
