//! Bringing one pool's pods at one site to their planned number and version, with no group sent back to its game.
//!
//! A worker that is to go is first retired: it takes no groups, and asks those that it has to move. It is deleted once
//! it is empty.

use std::time::Duration;

/// New pods that a rollout may have on top of the plan, as a share of it.
const SURGE: f32 = 0.25;
/// How long a worker may say nothing before it is taken to hold nothing, and before it is replaced.
const SILENCE: Duration = Duration::from_secs(10);
const LOSS: Duration = Duration::from_secs(30);

/// What a worker says of itself.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Burden {
    pub groups: u32,
    pub used_cores: f32,
    pub free_cores: f32,
    pub largest_cores: f32,
    /// It has heard that it is to take no more.
    pub is_closed: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Member {
    pub name: String,
    /// It was made from the present template.
    pub is_current: bool,
    pub is_ready: bool,
    /// Its pod has ended, or has had long enough to start.
    pub is_dead: bool,
    pub retired_for: Option<Duration>,
    /// `None` while it is not heard from.
    pub burden: Option<Burden>,
    /// For how long it could have been heard, and has not.
    pub silent_for: Duration,
    pub was_ever_heard: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Goal {
    pub workers: u32,
    /// Groups that do not fit are to go to other sites.
    pub is_spilling: bool,
    /// How long groups have to leave a worker that cannot stay. One that is merely spare waits for ever.
    pub drain_limit: Duration,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Orders {
    pub create: usize,
    pub retire: Vec<String>,
    /// Retired workers that are needed after all.
    pub recall: Vec<String>,
    pub delete: Vec<String>,
}

fn burden(member: &Member) -> Burden {
    member.burden.unwrap_or_default()
}

/// Whether it is not ready, and is known to hold nothing.
fn is_useless(member: &Member) -> bool {
    !member.is_ready && member.burden.map_or(member.silent_for >= SILENCE, |burden| burden.groups == 0)
}

/// Whether the groups of `leaving` are sure of room on `staying`, in whatever order they come.
fn fits(leaving: &[&Member], staying: &[&Member]) -> bool {
    let (groups, cores, largest) =
        leaving.iter().map(|member| burden(member)).fold((0, 0.0, 0.0), |sum, one| {
            (sum.0 + one.groups, sum.1 + one.used_cores, one.largest_cores.max(sum.2))
        });
    let free = || staying.iter().map(|member| burden(member).free_cores.max(0.0));
    groups == 0
        || free().map(|free| (free / largest).floor()).sum::<f32>() >= groups as f32
        || free().map(|free| (free - largest).max(0.0)).sum::<f32>() >= cores
}

pub fn tend(members: &[Member], goal: Goal) -> Orders {
    let (mut orders, wanted) = (Orders::default(), goal.workers as usize);
    let is_done = |member: &Member| match (member.retired_for, member.burden) {
        _ if member.is_dead || member.was_ever_heard && member.silent_for >= LOSS => true,
        (None, _) => !member.is_current && is_useless(member),
        (Some(time), _) if time >= goal.drain_limit && (goal.is_spilling || !member.is_current) => true,
        (Some(_), Some(burden)) => burden.is_closed && burden.groups == 0,
        (Some(_), None) => member.silent_for >= SILENCE,
    };
    let (done, alive): (Vec<_>, Vec<_>) = members.iter().partition(|member| is_done(member));
    let (mut retired, mut staying): (Vec<_>, Vec<_>) =
        alive.into_iter().partition(|member| member.retired_for.is_some());
    orders.delete.extend(done.iter().map(|member| member.name.clone()));
    let current = |members: &[&Member]| members.iter().filter(|member| member.is_current).count();

    retired.sort_by(|a, b| burden(b).used_cores.total_cmp(&burden(a).used_cores));
    let lacking = wanted.saturating_sub(current(&staying));
    for member in retired.extract_if(.., |member| member.is_current).take(lacking) {
        orders.recall.push(member.name.clone());
        staying.push(member);
    }
    let most = wanted + (wanted as f32 * SURGE).ceil() as usize;
    let room = most.saturating_sub(staying.len() + retired.len()).max(wanted.saturating_sub(staying.len()));
    orders.create = wanted.saturating_sub(current(&staying)).min(room);

    // A pod that is not ready is no capacity: it is the first to go, and makes way for nobody.
    let spare = current(&staying).saturating_sub(wanted);
    let unneeded = staying.extract_if(.., |member| member.is_current && is_useless(member));
    orders.delete.extend(unneeded.take(spare).map(|member| member.name.clone()));
    let (mut ready, starting): (Vec<&Member>, Vec<_>) =
        staying.iter().partition(|member| member.is_ready && member.burden.is_some());
    ready.sort_by(|a, b| {
        a.is_current.cmp(&b.is_current).then(burden(a).used_cores.total_cmp(&burden(b).used_cores))
    });
    while ready.len() > wanted {
        let is_spare = |member: &Member| !member.is_current || current(&ready) > wanted;
        let may_go = |at: &usize| {
            let (leaving, others) =
                ([&retired[..], &ready[*at..=*at]].concat(), [&ready[..*at], &ready[*at + 1..]].concat());
            is_spare(ready[*at]) && (goal.is_spilling || fits(&leaving, &others))
        };
        // An old worker must go even so. Its groups then find no room, which gets the pool another worker.
        let is_settled = orders.create == 0 && retired.is_empty() && starting.is_empty();
        let Some(at) = (0..ready.len()).find(may_go).or((is_settled && !ready[0].is_current).then_some(0))
        else {
            break;
        };
        orders.retire.push(ready[at].name.clone());
        retired.push(ready.remove(at));
    }
    orders
}
