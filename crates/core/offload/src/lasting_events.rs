//! Keeps the beginnings and ends of what lasts, such as touches, in pairs through every hand-over.
//!
//! A new authority reports all that is under way as beginning, and knows nothing of what ended before it started. So the
//! viewer keeps both what the authority has reported and what the game has been told. The game is never told the same
//! thing twice in a row, and a difference between the two that lasts is settled in the authority's favour.

use std::collections::BTreeMap;

use fogline_protocol::Tick;
use fogline_simulation::{Description, Transition};

/// Bounds the memory that an authority can make its viewer hold. What begins past this is not told.
const MAX_UNDER_WAY: usize = 1 << 20;

/// The key of the event with which something begins.
type Key = (u64, u64);

#[derive(Debug)]
struct UnderWay<E> {
    transition: Transition<E>,
    /// Whether the game's last event for it was its beginning.
    is_told: bool,
    /// Whether the current authority's last event for it was its beginning.
    is_reported: bool,
}

#[derive(Debug)]
pub(crate) struct LastingEvents<D: Description> {
    under_way: BTreeMap<Key, UnderWay<D::Event>>,
    /// Since when the game and the authority have differed on each.
    differences: BTreeMap<Key, Tick>,
}

impl<D: Description> LastingEvents<D> {
    pub(crate) fn new() -> Self {
        Self { under_way: BTreeMap::new(), differences: BTreeMap::new() }
    }

    /// Records an event of the current authority, whether or not the game is to be told of it.
    pub(crate) fn report(&mut self, transition: &Transition<D::Event>, now: Tick) {
        self.update(transition, now, |it| it.is_reported = transition.is_beginning);
    }

    /// Records that the game is to be told of an event. Returns false if it knows already.
    pub(crate) fn tell(&mut self, transition: &Transition<D::Event>, now: Tick) -> bool {
        let mut is_news = false;
        self.update(transition, now, |it| {
            is_news = it.is_told != transition.is_beginning;
            it.is_told = transition.is_beginning;
        });
        is_news
    }

    fn update(
        &mut self,
        transition: &Transition<D::Event>,
        now: Tick,
        change: impl FnOnce(&mut UnderWay<D::Event>),
    ) {
        let key = D::event_key(&transition.beginning);
        if self.under_way.len() >= MAX_UNDER_WAY && !self.under_way.contains_key(&key) {
            return;
        }
        let new = || UnderWay { transition: transition.clone(), is_told: false, is_reported: false };
        let it = self.under_way.entry(key).or_insert_with(new);
        change(it);
        if it.is_told != it.is_reported {
            self.differences.entry(key).or_insert(now);
            return;
        }
        self.differences.remove(&key);
        if !it.is_told {
            self.under_way.remove(&key);
        }
    }

    /// Forgets what the last authority has reported.
    pub(crate) fn change_authority(&mut self, now: Tick) {
        self.under_way.retain(|_, it| {
            it.is_reported = false;
            it.is_told
        });
        // A run of quick hand-overs must not put an end off for good.
        let since = |key: &Key| self.differences.get(key).copied().unwrap_or(now);
        self.differences = self.under_way.keys().map(|key| (*key, since(key))).collect();
    }

    /// The events that settle each difference from before `tick`.
    pub(crate) fn settle(&mut self, tick: Tick) -> Vec<D::Event> {
        let mut events = Vec::new();
        for (key, _) in self.differences.extract_if(.., |_, since| *since < tick) {
            match self.under_way.get_mut(&key) {
                Some(it) if it.is_reported => {
                    it.is_told = true;
                    events.push(it.transition.beginning.clone());
                }
                _ => events.extend(self.under_way.remove(&key).map(|it| it.transition.end)),
            }
        }
        events
    }
}
