//! The sessions that have recently reported to this replica, for the console to list.
//!
//! Replicas share the reports at random, so with N of them an entry is about N seconds old.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_protocol::{
    GroupKind,
    bus::{Caller, Listing, ListingRequest, listing::Entry},
    control::Report,
};

const ENTRY_TTL: Duration = Duration::from_secs(30);
/// A session that has been silent for this long has probably ended.
const SILENCE: Duration = Duration::from_secs(10);
/// The most sessions that are listed for each game. The reports of any others are still stored.
const MAX_SESSIONS: usize = 100_000;

/// A summary of each session's latest report, and when it came, by game and then by session. A report's own time is
/// by its gateway's clock, which may differ from this one.
#[derive(Debug, Default)]
pub(crate) struct Directory(HashMap<String, HashMap<String, (Instant, Entry)>>);

impl Directory {
    pub(crate) fn record(
        &mut self,
        now: Instant,
        Caller { game, session }: &Caller,
        unix_ms: u64,
        report: &Report,
    ) {
        let mut tiers: Vec<_> = report.groups.iter().map(|group| group.tier().into()).collect();
        tiers.sort_unstable();
        tiers.dedup();
        let Report { fps, target_fps, rtt_ms, is_suspended, .. } = *report;
        let is_shedding = report.is_shedding();
        let sessions = self.0.entry(game.clone()).or_default();
        let entry = Entry {
            session: String::new(),
            unix_ms,
            fps,
            target_fps,
            rtt_ms,
            is_shedding,
            is_suspended,
            tiers,
            is_thin_client: report.groups.iter().any(|group| group.kind == GroupKind::Render),
        };
        if let Some(old) = sessions.get_mut(session) {
            *old = (now, entry);
        } else if sessions.len() < MAX_SESSIONS {
            sessions.insert(session.clone(), (now, entry));
        }
    }

    pub(crate) fn sweep(&mut self, now: Instant) {
        self.0.retain(|_, sessions| {
            sessions.retain(|_, (heard, _)| now < *heard + ENTRY_TTL);
            !sessions.is_empty()
        });
    }

    pub(crate) fn list(
        &self,
        now: Instant,
        ListingRequest { game, prefix, limit }: &ListingRequest,
    ) -> Listing {
        // Frame rates are ranked as whole numbers, and no higher than their target, so that sessions which are doing well
        // keep their order.
        let rank = |(heard, entry): &(Instant, Entry)| {
            let share = (entry.fps.round() / entry.target_fps).min(1.0);
            (now > *heard + SILENCE, entry.is_suspended, (share * 1e4) as u16, !entry.is_shedding)
        };
        let found = self.0.get(game).into_iter().flatten().filter(|(session, _)| session.starts_with(prefix));
        let mut found: Vec<_> = found.map(|(session, entry)| ((rank(entry), session), entry)).collect();
        let total = found.len();
        let limit = *limit as usize;
        if total > limit {
            found.select_nth_unstable_by_key(limit, |(order, _)| *order);
            found.truncate(limit);
        }
        found.sort_unstable_by_key(|(order, _)| *order);
        let entries = found
            .into_iter()
            .map(|((_, session), (_, entry))| Entry { session: session.clone(), ..entry.clone() });
        Listing { entries: entries.collect(), total: total as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_sees_its_own_sessions_the_slowest_first_until_they_are_forgotten() {
        let mut directory = Directory::default();
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        for (game, session, ms, fps) in [
            ("a", "fine", 20_000, 60.0),
            ("a", "slow", 20_000, 20.0),
            ("a", "next", 20_000, 21.0),
            ("a", "silent", 0, 5.0),
            ("b", "theirs", 20_000, 1.0),
        ] {
            let report = Report { fps, target_fps: 60.0, ..Report::default() };
            directory.record(at(ms), &Caller { game: game.into(), session: session.into() }, 0, &report);
        }
        let mut list = |now, prefix: &str, limit| {
            directory.sweep(at(now));
            let listing =
                directory.list(at(now), &ListingRequest { game: "a".into(), prefix: prefix.into(), limit });
            (listing.entries.iter().map(|entry| &*entry.session).collect::<Vec<_>>().join(" "), listing.total)
        };
        assert_eq!(list(21_000, "", 9), ("slow next fine silent".into(), 4));
        assert_eq!(list(21_000, "s", 1), ("slow".into(), 2));
        assert_eq!(list(31_000, "", 9).1, 3);
    }
}
