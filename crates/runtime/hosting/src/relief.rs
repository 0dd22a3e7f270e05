//! Which leases give way when a worker is over its budget, or a game is over its quota.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_protocol::bus::Allowance;

use crate::{Budget, Eviction, account::Account};

/// How long a lease has to move to another worker before it is ended.
const NOTICE: Duration = Duration::from_secs(3);
/// The same, when the worker needs over twice its budget.
const SHORT_NOTICE: Duration = Duration::from_secs(1);

fn growth(account: &Account) -> f32 {
    account.cores() - account.reserved_cores
}

/// The leases that must go for the rest to fit `cores`. Each is the one that has grown the most, of the games that
/// have more than an equal share. The last lease never goes, since it is in nobody's way.
fn growers(mut staying: Vec<&Account>, cores: f32) -> Vec<&Account> {
    let mut by_game = HashMap::<&str, f32>::new();
    for account in &staying {
        *by_game.entry(account.game()).or_default() += account.cores();
    }
    let equal_share = cores / by_game.len() as f32;
    let mut going = Vec::new();
    while staying.len() > 1 && by_game.values().sum::<f32>() > cores {
        let over = (0..staying.len()).filter(|at| by_game[staying[*at].game()] > equal_share);
        let Some(at) = over.max_by(|a, b| growth(staying[*a]).total_cmp(&growth(staying[*b]))) else { break };
        let account = staying.swap_remove(at);
        by_game.entry(account.game()).and_modify(|cores| *cores -= account.cores());
        going.push(account);
    }
    going
}

impl Budget {
    /// Keeps a worker within its budget. Call it four times a second.
    pub fn relieve(&self) {
        self.relieve_cpu(Instant::now());
        self.relieve_memory();
    }

    /// A lease that has grown is asked to move. If it stays, it is ended, unless only its own game would suffer.
    pub(crate) fn relieve_cpu(&self, now: Instant) {
        let accounts = self.accounts();
        let live: Vec<&Account> = accounts.iter().map(|account| &**account).filter(|a| a.is_live()).collect();
        let used_cores: f32 = live.iter().map(|account| account.cores()).sum();
        let notice = if used_cores > 2.0 * self.cores { SHORT_NOTICE } else { NOTICE };
        let has_several_games = live.iter().any(|account| account.game() != live[0].game());
        let going = growers(live.clone(), self.cores);
        for account in live {
            let mut since = account.giving_way_since.lock();
            *since = going.iter().any(|other| std::ptr::eq(*other, account)).then(|| since.unwrap_or(now));
            if has_several_games && since.is_some_and(|since| now >= since + notice) {
                _ = account.eviction.set(Eviction::Cpu);
            }
        }
    }

    /// Shares refuse memory before it is taken, but they go by estimates. This goes by what the kernel counts.
    fn relieve_memory(&self) {
        if !self.memory.limits.is_exhausted() {
            return;
        }
        self.memory.drop_idle_assets();
        let accounts = self.accounts();
        // Memory that is about to be freed must not cost another lease its place.
        if accounts.iter().any(|account| !account.is_live() && !account.is_stuck()) {
            return;
        }
        let game_bytes = |account: &Account| self.memory.held_by(account.game());
        let largest = accounts
            .iter()
            .max_by_key(|account| (game_bytes(account), account.is_live(), account.memory.bytes()));
        if let Some(account) = largest.filter(|account| game_bytes(account) > self.memory.budget_bytes() / 16)
        {
            _ = account.eviction.set(Eviction::Memory);
        }
    }

    /// Ends leases of a game until it holds no more than `keep` here: the largest for cores, and the newest for groups.
    pub fn cut_back(&self, keep: &Allowance) {
        let accounts = self.accounts();
        let is_counted = |account: &&Arc<Account>| {
            account.game() == keep.game && account.is_live() && !account.is_in_transit()
        };
        let mut held: Vec<_> =
            accounts.iter().filter(is_counted).map(|account| (account.cores(), account)).collect();
        let mut going = Vec::new();
        held.sort_by(|a, b| a.0.total_cmp(&b.0));
        while held.iter().map(|(cores, _)| cores).sum::<f32>() > keep.cores.unwrap_or(f32::INFINITY).max(0.0)
        {
            going.extend(held.pop());
        }
        held.sort_by_key(|(_, account)| account.started);
        going.extend(held.drain(held.len().min(keep.groups.map_or(usize::MAX, |groups| groups as usize))..));
        for (_, account) in going {
            _ = account.eviction.set(Eviction::Quota);
        }
    }
}

#[cfg(test)]
mod tests {
    use fogline_protocol::GroupKind;
    use fogline_tenancy::MemoryLimits;

    use super::*;
    use crate::{LeaseMemory, Usage};

    /// A budget of one core. Each lease has a game, the cores that it was admitted for, and those that it uses now.
    fn budget(leases: &[(&str, f32, f32)]) -> Budget {
        let budget = Budget::new(1.0, MemoryLimits::within(1 << 30));
        for &(game, reserved, cores) in leases {
            let account =
                Account::new(GroupKind::Physics, LeaseMemory::new(&budget.memory, game).unwrap(), reserved);
            account.set_usage(Usage { cores, ..Usage::default() });
            account.memory.set_arrived(true);
            budget.accounts().push(Arc::new(account));
        }
        budget
    }

    /// For each lease: `.` if it stays, `m` if it is asked to move, and `x` if it is ended.
    fn fates(budget: &Budget) -> String {
        let fate = |account: &Arc<Account>| match account.eviction.get() {
            Some(_) => 'x',
            None if account.is_asked_to_move() => 'm',
            None => '.',
        };
        budget.accounts().iter().map(fate).collect()
    }

    #[test]
    fn the_group_that_grew_is_asked_to_move_and_is_ended_only_for_another_games_sake() {
        let now = Instant::now();
        for (newcomer, later) in [("b", ".x."), ("a", ".m.")] {
            let budget = budget(&[("a", 0.5, 0.5), ("a", 0.01, 0.45), (newcomer, 0.1, 0.2)]);
            budget.relieve_cpu(now);
            assert_eq!(fates(&budget), ".m.");
            budget.relieve_cpu(now + NOTICE);
            assert_eq!(fates(&budget), later);
        }
    }

    #[test]
    fn a_game_within_an_equal_share_never_gives_way() {
        let budget = budget(&[("large", 0.7, 0.7), ("small", 0.01, 0.4)]);
        budget.relieve_cpu(Instant::now());
        assert_eq!(fates(&budget), "m.");
    }

    #[test]
    fn a_cutback_ends_the_largest_for_cores_and_the_newest_for_groups() {
        let leases = [("a", 0.0, 0.3), ("a", 0.0, 0.01), ("b", 0.0, 0.5), ("a", 0.0, 0.02)];
        for (groups, cores, expected) in
            [(None, Some(0.05), "x..."), (Some(1), None, ".x.x"), (Some(1), Some(0.05), "x..x")]
        {
            let budget = budget(&leases);
            budget.cut_back(&Allowance { game: "a".into(), groups, cores, ..Allowance::default() });
            assert_eq!(fates(&budget), expected);
        }
    }
}
