//! Checks a new lease against its game's quota and its group's failures.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_platform::SessionClaims;
use fogline_policy::{
    capacity,
    quotas::{Held, Holdings, OverQuota, check_lease},
};
use fogline_protocol::{bus::group_key, control::Group};
use parking_lot::Mutex;

use crate::Gateway;

/// A group that has failed this often at the site's workers is refused for a while after each further failure.
const MAX_STRIKES: u32 = 3;
const QUARANTINE: Duration = Duration::from_secs(60);

/// What each game with a quota is being admitted for, and that no worker's status shows yet.
#[derive(Debug, Default)]
pub(crate) struct OpeningLeases(Mutex<HashMap<String, Held>>);

/// Counts one lease in [`OpeningLeases`] until it is dropped.
#[derive(Debug)]
pub(crate) struct OpeningLease<'a> {
    all: &'a OpeningLeases,
    game: &'a str,
    cores: f32,
}

impl Drop for OpeningLease<'_> {
    fn drop(&mut self) {
        let mut all = self.all.0.lock();
        match all.get_mut(self.game) {
            Some(held) if held.groups > 1 => {
                *held = Held { groups: held.groups - 1, cores: held.cores - self.cores }
            }
            _ => _ = all.remove(self.game),
        }
    }
}

impl Gateway {
    /// A grant may be old, or may have been used already, so it does not show that its game has room.
    pub(crate) fn check_quota<'a>(
        &'a self,
        game: &'a str,
        group: &Group,
        is_move: bool,
    ) -> Result<Option<OpeningLease<'a>>, OverQuota> {
        let standing = self.standing.read();
        let Some(allowance) = standing.allowances.iter().find(|allowance| allowance.game == game) else {
            return Ok(None);
        };
        let now = Instant::now();
        let mut opening = self.opening_leases.0.lock();
        let workers = self.workers.lock();
        let mut here = Holdings::of(game, workers.fresh(now));
        here.arriving += opening.get(game).copied().unwrap_or_default();
        let demands = workers
            .fresh(now)
            .filter(|worker| worker.kind == group.kind)
            .map(|worker| capacity::demand(group, worker));
        // A group that moves has been measured where it is, and is cut back there if it is too large.
        let cores = demands.reduce(f32::min).filter(|_| !is_move).unwrap_or(capacity::MIN_GROUP_CORES);
        check_lease(allowance, here, cores, is_move)?;
        *opening.entry(game.into()).or_default() += Held { groups: 1, cores };
        Ok(Some(OpeningLease { all: &self.opening_leases, game, cores }))
    }

    /// How much longer a group is kept from the site's workers, if it keeps failing at them.
    pub(crate) fn quarantine(&self, caller: &SessionClaims, group: &Group) -> Option<Duration> {
        let key = group_key(caller.session.as_str(), &group.name);
        let workers = self.workers.lock();
        let all = workers
            .fresh(Instant::now())
            .flat_map(|worker| &worker.strikes)
            .filter(|strikes| strikes.group == key);
        let (count, age_ms) = all.fold((0, u32::MAX), |(count, age_ms), strikes| {
            (count + strikes.count, age_ms.min(strikes.age_ms))
        });
        QUARANTINE.checked_sub(Duration::from_millis(age_ms.into())).filter(|_| count >= MAX_STRIKES)
    }
}
