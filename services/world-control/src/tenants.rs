//! The site's games: whose each world is, and whether a game's quota has room for another partition.

use std::{collections::HashMap, time::Instant};

use fogline_platform::{ids, worlds::Tenants};
use fogline_policy::{
    TtlMap,
    capacity::MIN_GROUP_CORES,
    quotas::{Holdings, OverQuota, check_lease},
};
use fogline_protocol::{GroupKind, Name, bus::WorkerStatus};

#[derive(Debug, Default)]
pub(crate) struct SiteTenants {
    tenants: Tenants,
    pub(crate) workers: TtlMap<WorkerStatus>,
    /// The game of each world that has been asked about, or `None` if it is no known game's.
    owners: HashMap<Name, Option<Name>>,
}

impl SiteTenants {
    pub(crate) fn set(&mut self, tenants: Tenants) {
        if tenants.games != self.tenants.games {
            self.owners.clear();
        }
        self.tenants = tenants;
    }

    pub(crate) fn physics_workers(&self, now: Instant) -> impl Iterator<Item = &WorkerStatus> {
        self.workers.fresh(now).filter(|status| status.kind == GroupKind::Physics)
    }

    /// The game that a world belongs to, or an empty name if that is not known.
    pub(crate) fn game_of(&mut self, world: &Name) -> &str {
        let games = &self.tenants.games;
        let find = || games.iter().find(|game| ids::owns(game, world)).cloned();
        self.owners.entry(world.clone()).or_insert_with(find).as_ref().map_or("", Name::as_str)
    }

    pub(crate) fn forget_unless(&mut self, exists: impl Fn(&Name) -> bool) {
        self.owners.retain(|world, _| exists(world));
    }

    /// Whether a world's game has been deleted. Such a world is kept, but does not run.
    pub(crate) fn is_orphan(&mut self, world: &Name) -> bool {
        self.tenants.is_complete && self.game_of(world).is_empty()
    }

    /// Whether a game may have one more partition, beside `opening` that no worker's status shows yet.
    pub(crate) fn check_quota(&self, now: Instant, game: &str, opening: u32) -> Result<(), OverQuota> {
        let Some(allowance) = self.tenants.allowances.iter().find(|allowance| allowance.game == game) else {
            return Ok(());
        };
        let mut here = Holdings::of(game, self.workers.fresh(now));
        here.arriving.groups = here.arriving.groups.max(opening);
        check_lease(allowance, here, MIN_GROUP_CORES, false)
    }

    /// Whether a game that has this many `worlds` may make another. Each counts as a group, whether or not it is running.
    pub(crate) fn check_new_world(&self, now: Instant, game: &str, worlds: usize) -> Result<(), OverQuota> {
        let allowance = self.tenants.allowances.iter().find(|allowance| allowance.game == game);
        match allowance.and_then(|allowance| allowance.groups) {
            Some(most) if worlds >= most as usize => Err(OverQuota::Groups(most)),
            _ => self.check_quota(now, game, 0),
        }
    }
}
