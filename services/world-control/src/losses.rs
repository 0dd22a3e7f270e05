//! Tells a world that the store has lost from one that has been deleted. Both just leave the listing of logs.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use fogline_protocol::Name;

/// How long a replica's heartbeats name a world that was deleted through it.
const ANNOUNCED_FOR: Duration = Duration::from_secs(3);
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub(crate) struct LossDetector {
    own_deletions: Vec<(Instant, Name)>,
    /// When each deletion, through any replica, was last announced.
    deletions: HashMap<String, Instant>,
    /// The worlds that the latest listing was the first to lack.
    missing: Vec<Name>,
}

impl LossDetector {
    /// Call it also for a deletion that has had no answer, since that may take effect all the same.
    pub(crate) fn on_deleted(&mut self, now: Instant, world: &Name) {
        self.own_deletions.push((now, world.clone()));
        self.deletions.insert(world.to_string(), now);
    }

    /// The deletions that this replica's next heartbeat is to name.
    pub(crate) fn announcements(&mut self, now: Instant) -> Vec<String> {
        self.own_deletions.retain(|(at, _)| now < *at + ANNOUNCED_FOR);
        self.own_deletions.iter().map(|(_, world)| world.to_string()).collect()
    }

    pub(crate) fn on_announced(&mut self, now: Instant, worlds: &[String]) {
        self.deletions.extend(worlds.iter().map(|world| (world.clone(), now)));
    }

    /// Returns the worlds that two listings in a row have lacked, and that nobody has deleted.
    pub(crate) fn on_listing(&mut self, now: Instant, old: &HashSet<Name>, new: &HashSet<Name>) -> Vec<Name> {
        self.deletions.retain(|_, at| now < *at + REMEMBERED_FOR);
        let mut lost = std::mem::replace(&mut self.missing, old.difference(new).cloned().collect());
        lost.retain(|world| !new.contains(world) && !self.deletions.contains_key(world.as_str()));
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_world_is_lost_only_if_it_stays_away_and_nobody_has_deleted_it() {
        let now = Instant::now();
        let names =
            |names: &str| names.split(' ').map(|name| name.parse().unwrap()).collect::<HashSet<Name>>();
        let mut detector = LossDetector::default();
        detector.on_deleted(now, &"ours".parse().unwrap());
        assert!(detector.on_listing(now, &names("kept ours theirs back lost"), &names("kept")).is_empty());
        detector.on_announced(now, &["theirs".into()]);
        let lost = detector.on_listing(now, &names("kept"), &names("kept back"));
        assert_eq!(lost.iter().map(Name::as_str).collect::<Vec<_>>(), ["lost"]);
    }
}
