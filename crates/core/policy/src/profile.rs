//! What a game's developer has chosen: a strategy, the links that will do, and a quota.
//!
//! The quality models and the limits of each genre are those that Saldana and Suznjevic survey in *QoE and
//! Latency Issues in Networked Games*. The limits of `cloud-first` are Hull's.

use std::collections::BTreeMap;

use fogline_protocol::{
    AssetHash,
    control::{Link, Strategy},
};
use serde::Deserialize;

use crate::report::{OutOfRange, within};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Genre {
    #[default]
    General,
    Shooter,
    RolePlaying,
    Strategy,
}

/// The weights of the terms in a site's score under `qoe`. A weight that is left out has the genre's value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub rtt: Option<f32>,
    pub jitter: Option<f32>,
    pub loss: Option<f32>,
    pub fullness_ms: Option<f32>,
    pub peer_ms: Option<f32>,
}

/// The most that all of a game's sessions may hold at cloud and edge sites. Peers cost nobody, and are not counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quota {
    pub groups: Option<u32>,
    pub cores: Option<f32>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a game's profile, such as {\"genre\": \"shooter\"}")]
pub struct Profile {
    pub strategy: Strategy,
    pub genre: Genre,
    pub max_rtt_ms: Option<f32>,
    pub max_loss_percent: Option<f32>,
    pub weights: Weights,
    pub quota: Quota,
    pub peers: bool,
    pub site_deadline_ms: Option<u32>,
    /// The cloud and edge sites that the game may use, if not all.
    pub allowed_sites: Option<Vec<String>>,
    /// The share of the game's sessions that may offload, if not all.
    pub offload_percent: Option<f32>,
}

impl Profile {
    pub fn allows_site(&self, name: &str) -> bool {
        self.allowed_sites.as_ref().is_none_or(|sites| sites.iter().any(|site| site == name))
    }

    /// Whether a session is within `offload_percent`. One that is in at one percentage is in at every higher one.
    pub(crate) fn allows_session(&self, session: &str) -> bool {
        let draw = || u16::from_be_bytes([0, 1].map(|at| AssetHash::of(session.as_bytes()).as_bytes()[at]));
        self.offload_percent.is_none_or(|percent| percent >= 100.0 || f32::from(draw()) < percent * 655.36)
    }

    /// The round trip in milliseconds, and the loss in percent, past which a link will not do.
    pub fn limits(&self) -> (f32, f32) {
        let (rtt_ms, loss_percent) = match (self.strategy, self.genre) {
            (Strategy::CloudFirst, _) => (100.0, 2.0),
            (_, Genre::General) => (250.0, 10.0),
            // Twice the one-way delays that players tolerate.
            (_, Genre::Shooter) => (160.0, 5.0),
            (_, Genre::RolePlaying) => (240.0, 10.0),
            (_, Genre::Strategy) => (400.0, 15.0),
        };
        (self.max_rtt_ms.unwrap_or(rtt_ms), self.max_loss_percent.unwrap_or(loss_percent))
    }

    /// How much a link spoils the game, as the round trip of a clean link that would spoil it as much.
    ///
    /// It has the form of Ubicom's model. Jitter weighs as it does in Wattimena's for a shooter, and in Ries's
    /// for a role-playing game.
    pub fn impairment_ms(&self, link: &Link) -> f32 {
        let jitter = self.weights.jitter.unwrap_or(match self.genre {
            Genre::Shooter => 1.0 / 0.104,
            Genre::RolePlaying => 0.018 / 0.012,
            Genre::General | Genre::Strategy => 1.0,
        });
        let delay = self.weights.rtt.unwrap_or(1.0) * link.rtt_ms + jitter * link.jitter_ms;
        delay * (1.0 + self.weights.loss.unwrap_or(1.0) * link.loss_percent / 100.0)
    }

    /// What a site's fullness, from 0 to 1, adds to its score. This leaves a near site's last cores to those who gain
    /// most.
    pub(crate) fn fullness_penalty_ms(&self, fullness: f32) -> f32 {
        self.weights.fullness_ms.unwrap_or(25.0) * fullness * fullness
    }

    /// What being a peer adds to a site's score, since a peer is more likely to vanish.
    pub(crate) fn peer_ms(&self) -> f32 {
        self.weights.peer_ms.unwrap_or(10.0)
    }

    /// How long a site has to open a lease, over a link with this round trip.
    pub fn deadline_ms(&self, rtt_ms: f32) -> u32 {
        // A new connection takes four round trips, and the lease a fifth.
        self.site_deadline_ms.unwrap_or(2_000) + (5.0 * rtt_ms) as u32
    }

    pub fn check(&self) -> Result<(), OutOfRange> {
        let Weights { rtt, jitter, loss, fullness_ms, peer_ms } = self.weights;
        let figures = [
            ("max_rtt_ms", self.max_rtt_ms, 0.001, 6e4),
            ("max_loss_percent", self.max_loss_percent, 0.0, 100.0),
            ("weights.rtt", rtt, 0.0, 1e6),
            ("weights.jitter", jitter, 0.0, 1e6),
            ("weights.loss", loss, 0.0, 1e6),
            ("weights.fullness_ms", fullness_ms, 0.0, 1e6),
            ("weights.peer_ms", peer_ms, 0.0, 1e6),
            ("offload_percent", self.offload_percent, 0.0, 100.0),
            ("quota.cores", self.quota.cores, 0.0, 1e9),
            ("site_deadline_ms", self.site_deadline_ms.map(|ms| ms as f32), 100.0, 6e4),
        ];
        figures.into_iter().try_for_each(|(name, value, least, most)| within(name, value, least, most))
    }
}

/// Each game's profile.
#[derive(Debug, Clone, Default)]
pub struct Profiles {
    pub by_game: BTreeMap<String, Profile>,
    /// The profile of any game that has none of its own.
    pub default_profile: Profile,
}

impl Profiles {
    pub fn of(&self, game: &str) -> &Profile {
        self.by_game.get(game).unwrap_or(&self.default_profile)
    }
}
