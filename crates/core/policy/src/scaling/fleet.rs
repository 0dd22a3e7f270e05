//! Bringing one pool's pods at one site to their planned number and version, with no group sent back to its game.
//!
//! A worker that is to go is first retired: it takes no groups, and asks those that it has to move. It is deleted once
//! it is empty.

use std::time::Duration;

/// New pods that a rollout may have on top of the plan, as a share of it.
const SURGE: f32 = 0.25;
/// How long a worker may be silent before it is taken to hold no groups, and before it is replaced.
const ASSUME_EMPTY_AFTER: Duration = Duration::from_secs(10);
const REPLACE_AFTER: Duration = Duration::from_secs(30);
/// Only this many of the emptiest workers are tried for each retirement, since each try looks at all the others.
const MAX_CANDIDATES: usize = 16;

/// The load that a worker reports.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct WorkerLoad {
    pub groups: u32,
    pub used_cores: f32,
    pub free_cores: f32,
    pub largest_cores: f32,
    /// The worker knows that it is to take no more groups.
    pub is_draining: bool,
}

/// One worker's pod.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FleetMember {
    pub name: String,
    /// The pod was made from the present template.
    pub is_current: bool,
    pub is_ready: bool,
    /// The pod has ended, or has been unready for too long.
    pub is_dead: bool,
    pub retired_for: Option<Duration>,
    /// `None` while no status is arriving from the worker.
    pub load: Option<WorkerLoad>,
    /// For how long no status has arrived, counting only time in which one could have.
    pub silent_for: Duration,
    pub was_ever_heard: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FleetGoal {
    pub workers: u32,
    /// Groups that do not fit are to go to other sites.
    pub is_spilling: bool,
    /// How long groups have to leave a worker that cannot stay. One that is merely spare waits for ever.
    pub drain_limit: Duration,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FleetActions {
    pub create: usize,
    pub retire: Vec<String>,
    /// Retired workers that are needed after all.
    pub reinstate: Vec<String>,
    pub delete: Vec<String>,
}

fn load(member: &FleetMember) -> WorkerLoad {
    member.load.unwrap_or_default()
}

/// Whether a worker is not ready, and is known to hold no groups.
fn is_useless(member: &FleetMember) -> bool {
    !member.is_ready && member.load.map_or(member.silent_for >= ASSUME_EMPTY_AFTER, |load| load.groups == 0)
}

/// Whether the groups of `leaving` are sure to fit on `staying`, in whatever order they come.
fn fits(leaving: &[&FleetMember], staying: &[&FleetMember]) -> bool {
    let (groups, cores, largest) =
        leaving.iter().map(|member| load(member)).fold((0, 0.0, 0.0), |(groups, cores, largest), load| {
            (groups + load.groups, cores + load.used_cores, load.largest_cores.max(largest))
        });
    let free = || staying.iter().map(|member| load(member).free_cores.max(0.0));
    groups == 0
        || free().map(|free| (free / largest).floor()).sum::<f32>() >= groups as f32
        || free().map(|free| (free - largest).max(0.0)).sum::<f32>() >= cores
}

/// Works out which pods to create, retire, reinstate and delete next.
pub fn reconcile(members: &[FleetMember], goal: FleetGoal) -> FleetActions {
    let mut actions = FleetActions::default();
    let wanted = goal.workers as usize;
    let is_done = |member: &FleetMember| match (member.retired_for, member.load) {
        _ if member.is_dead || member.was_ever_heard && member.silent_for >= REPLACE_AFTER => true,
        (None, _) => !member.is_current && is_useless(member),
        (Some(time), _) if time >= goal.drain_limit && (goal.is_spilling || !member.is_current) => true,
        (Some(_), Some(load)) => load.is_draining && load.groups == 0,
        (Some(_), None) => member.silent_for >= ASSUME_EMPTY_AFTER,
    };
    let (done, alive): (Vec<_>, Vec<_>) = members.iter().partition(|member| is_done(member));
    let (mut retired, mut staying): (Vec<_>, Vec<_>) =
        alive.into_iter().partition(|member| member.retired_for.is_some());
    actions.delete.extend(done.iter().map(|member| member.name.clone()));
    let current = |members: &[&FleetMember]| members.iter().filter(|member| member.is_current).count();

    retired.sort_by(|a, b| load(b).used_cores.total_cmp(&load(a).used_cores));
    let lacking = wanted.saturating_sub(current(&staying));
    for member in retired.extract_if(.., |member| member.is_current).take(lacking) {
        actions.reinstate.push(member.name.clone());
        staying.push(member);
    }
    let most = wanted + (wanted as f32 * SURGE).ceil() as usize;
    let capacity =
        most.saturating_sub(staying.len() + retired.len()).max(wanted.saturating_sub(staying.len()));
    actions.create = wanted.saturating_sub(current(&staying)).min(capacity);

    // A pod that is not ready adds no capacity, so it is the first to go, and no other is retired in its favour.
    let spare = current(&staying).saturating_sub(wanted);
    let unneeded = staying.extract_if(.., |member| member.is_current && is_useless(member));
    actions.delete.extend(unneeded.take(spare).map(|member| member.name.clone()));
    let (mut ready, starting): (Vec<&FleetMember>, Vec<_>) =
        staying.iter().partition(|member| member.is_ready && member.load.is_some());
    ready.sort_by(|a, b| {
        a.is_current.cmp(&b.is_current).then(load(a).used_cores.total_cmp(&load(b).used_cores))
    });
    while ready.len() > wanted {
        let is_spare = |member: &FleetMember| !member.is_current || current(&ready) > wanted;
        let may_go = |at: &usize| {
            let leaving = [&retired[..], &ready[*at..=*at]].concat();
            let others = [&ready[..*at], &ready[*at + 1..]].concat();
            is_spare(ready[*at]) && (goal.is_spilling || fits(&leaving, &others))
        };
        // An outdated worker must go even if its groups do not fit. Their demand then gets the pool another worker.
        let is_settled = actions.create == 0 && retired.is_empty() && starting.is_empty();
        let Some(at) = (0..ready.len().min(MAX_CANDIDATES))
            .find(may_go)
            .or((is_settled && !ready[0].is_current).then_some(0))
        else {
            break;
        };
        actions.retire.push(ready[at].name.clone());
        retired.push(ready.remove(at));
    }
    actions
}

/// Works out what to do while a new template is tried on one pod, the **canary**. In `others`, the current pods are those
/// of the last good template, from which any that are to be created are made. Also returns whether to create a canary.
pub fn reconcile_trial(
    others: &[FleetMember],
    canaries: &[FleetMember],
    has_failed: bool,
    goal: FleetGoal,
) -> (FleetActions, bool) {
    let mut actions = reconcile(others, goal);
    if !has_failed {
        actions.create = actions.create.saturating_sub(1);
    }
    let of_canaries = reconcile(canaries, FleetGoal { workers: 1, ..goal });
    actions.retire.extend(of_canaries.retire);
    actions.reinstate.extend(of_canaries.reinstate);
    actions.delete.extend(of_canaries.delete);
    (actions, of_canaries.create > 0)
}
