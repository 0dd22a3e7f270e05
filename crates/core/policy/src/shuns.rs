//! The sites that have let a session down, and for how long it does without them.

use std::{collections::BTreeMap, time::Duration};

use fogline_protocol::{control::Shun, limits::MAX_LINKS};

const LONGEST: Duration = Duration::from_secs(640);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// It could not be reached, or missed its deadline.
    Absent,
    /// Its link was past the game's limits.
    BadLink,
    /// It is a peer, and has stopped.
    Vanished,
    /// It is a peer, and what it sent cannot be true.
    Nonsense,
}

#[derive(Debug)]
struct Grudge {
    until: Duration,
    length: Duration,
    reason: String,
}

#[derive(Debug, Default)]
pub struct Shuns(BTreeMap<String, Grudge>);

impl Shuns {
    /// A site that is at fault again soon after its last turn is shunned four times as long.
    pub fn add(&mut self, now: Duration, site: &str, fault: Fault, reason: String) {
        self.0.retain(|_, grudge| now < grudge.until.saturating_add(LONGEST / 4));
        let first = match fault {
            Fault::Absent => Duration::from_secs(5),
            Fault::BadLink => Duration::from_secs(20),
            Fault::Vanished => Duration::from_secs(40),
            Fault::Nonsense => Duration::MAX,
        };
        let length = match self.0.get(site) {
            Some(grudge) if now < grudge.until => grudge.length,
            Some(grudge) => grudge.length.saturating_mul(4).min(LONGEST),
            None => first,
        };
        let length = length.max(first);
        self.0.insert(site.into(), Grudge { until: now.saturating_add(length), length, reason });
    }

    pub fn has(&self, now: Duration, site: &str) -> bool {
        self.0.get(site).is_some_and(|grudge| now < grudge.until)
    }

    /// As many as a request holds, which are those whose fault is the latest.
    pub fn list(&self, now: Duration) -> Vec<Shun> {
        let mut grudges: Vec<_> = self.0.iter().filter(|(_, grudge)| now < grudge.until).collect();
        grudges.sort_by_key(|(_, grudge)| std::cmp::Reverse(grudge.until));
        let shun =
            |(site, grudge): (&String, &Grudge)| Shun { site: site.clone(), reason: grudge.reason.clone() };
        grudges.into_iter().take(MAX_LINKS).map(shun).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_shunned_ever_longer_and_a_liar_for_good() {
        let mut shuns = Shuns::default();
        shuns.add(Duration::ZERO, "liar", Fault::Nonsense, String::new());
        let tries = (0..1_000).map(Duration::from_secs).filter(|now| {
            let is_tried = !shuns.has(*now, "dead");
            is_tried.then(|| shuns.add(*now, "dead", Fault::Absent, String::new())).is_some()
        });
        assert_eq!(tries.map(|at| at.as_secs()).collect::<Vec<_>>(), [0, 5, 25, 105, 425]);
        assert_eq!(shuns.list(Duration::from_secs(1 << 30)).len(), 1);
    }
}
