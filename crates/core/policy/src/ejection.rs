//! The sites that have failed a session, and for how long it leaves them out.

use std::{collections::BTreeMap, time::Duration};

use fogline_protocol::{control::Ejection, limits::MAX_LINKS};

const LONGEST_EJECTION: Duration = Duration::from_secs(640);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SiteFault {
    /// The site could not be reached, or missed its deadline.
    Unresponsive,
    /// The site's link was past the game's limits.
    BadLink,
    /// The site is a peer, and has stopped.
    PeerLost,
    /// The site is a peer, and what it sent cannot be true.
    Nonsense,
}

#[derive(Debug)]
struct Penalty {
    until: Duration,
    length: Duration,
    reason: String,
}

/// The sites that one session has ejected.
#[derive(Debug, Default)]
pub struct OutlierEjection {
    penalties: BTreeMap<String, Penalty>,
}

impl OutlierEjection {
    /// Ejects a site. If it fails again soon after an ejection has ended, the next is four times as long.
    pub fn add(&mut self, now: Duration, site: &str, fault: SiteFault, reason: String) {
        self.penalties.retain(|_, penalty| now < penalty.until.saturating_add(LONGEST_EJECTION / 4));
        let first = match fault {
            SiteFault::Unresponsive => Duration::from_secs(5),
            SiteFault::BadLink => Duration::from_secs(20),
            SiteFault::PeerLost => Duration::from_secs(40),
            SiteFault::Nonsense => Duration::MAX,
        };
        let length = match self.penalties.get(site) {
            Some(penalty) if now < penalty.until => penalty.length,
            Some(penalty) => penalty.length.saturating_mul(4).min(LONGEST_EJECTION),
            None => first,
        };
        let length = length.max(first);
        self.penalties.insert(site.into(), Penalty { until: now.saturating_add(length), length, reason });
    }

    pub fn has(&self, now: Duration, site: &str) -> bool {
        self.penalties.get(site).is_some_and(|penalty| now < penalty.until)
    }

    /// The current ejections. If a request cannot hold them all, it gets those that end last.
    pub fn list(&self, now: Duration) -> Vec<Ejection> {
        let mut penalties: Vec<_> =
            self.penalties.iter().filter(|(_, penalty)| now < penalty.until).collect();
        penalties.sort_by_key(|(_, penalty)| std::cmp::Reverse(penalty.until));
        let ejection = |(site, penalty): (&String, &Penalty)| Ejection {
            site: site.clone(),
            reason: penalty.reason.clone(),
        };
        penalties.into_iter().take(MAX_LINKS).map(ejection).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_ejected_ever_longer_and_a_liar_for_good() {
        let mut ejections = OutlierEjection::default();
        ejections.add(Duration::ZERO, "liar", SiteFault::Nonsense, String::new());
        let tries = (0..1_000).map(Duration::from_secs).filter(|now| {
            let is_tried = !ejections.has(*now, "dead");
            if is_tried {
                ejections.add(*now, "dead", SiteFault::Unresponsive, String::new());
            }
            is_tried
        });
        assert_eq!(tries.map(|at| at.as_secs()).collect::<Vec<_>>(), [0, 5, 25, 105, 425]);
        assert_eq!(ejections.list(Duration::from_secs(1 << 30)).len(), 1);
    }
}
