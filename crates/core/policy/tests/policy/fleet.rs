//! Which pods come and go.

use std::time::Duration;

use fogline_policy::scaling::fleet::{FleetActions, FleetGoal, FleetMember, WorkerLoad, reconcile};

const LIMIT: Duration = Duration::from_secs(300);

/// It has room for four groups.
fn worker(name: &str, is_current: bool, groups: u32) -> FleetMember {
    let used_cores = 0.25 * groups as f32;
    let load = WorkerLoad {
        groups,
        used_cores,
        free_cores: 1.0 - used_cores,
        largest_cores: used_cores.min(0.25),
        is_draining: false,
    };
    FleetMember { name: name.into(), is_current, is_ready: true, load: Some(load), ..FleetMember::default() }
}

fn retired(seconds: u64, is_draining: bool, member: FleetMember) -> FleetMember {
    FleetMember {
        retired_for: Some(Duration::from_secs(seconds)),
        load: member.load.map(|load| WorkerLoad { is_draining, ..load }),
        ..member
    }
}

fn actions(workers: u32, members: &[FleetMember]) -> FleetActions {
    reconcile(members, FleetGoal { workers, is_spilling: false, drain_limit: LIMIT })
}

#[test]
fn the_emptiest_goes_if_its_groups_have_room_and_is_deleted_once_they_have_left() {
    let [a, b, c] = [("a", 3), ("b", 1), ("c", 2)].map(|(name, groups)| worker(name, true, groups));
    assert_eq!(actions(1, &[a.clone(), b.clone(), c.clone()]).retire, ["b"]);
    assert_eq!(actions(1, &[a.clone(), c.clone()]), FleetActions::default());
    assert_eq!(
        reconcile(&[a.clone(), c], FleetGoal { workers: 1, is_spilling: true, drain_limit: LIMIT }).retire,
        ["c"]
    );
    assert_eq!(actions(1, &[a.clone(), retired(9_999, true, b.clone())]), FleetActions::default());
    // Until it has heard, it may yet be given a group.
    assert_eq!(actions(1, &[a.clone(), retired(0, false, worker("b", true, 0))]), FleetActions::default());
    assert_eq!(actions(1, &[a.clone(), retired(0, true, worker("b", true, 0))]).delete, ["b"]);
    assert_eq!(
        actions(2, &[a, retired(5, true, b)]),
        FleetActions { reinstate: vec!["b".into()], ..FleetActions::default() }
    );
}

#[test]
fn a_pending_pod_makes_way_for_nobody_and_is_the_first_to_go() {
    let pending =
        FleetMember { name: "new".into(), is_current: true, silent_for: LIMIT, ..FleetMember::default() };
    assert_eq!(actions(1, &[worker("old", false, 0), pending.clone()]), FleetActions::default());
    assert_eq!(
        actions(1, &[worker("a", true, 0), pending.clone()]),
        FleetActions { delete: vec!["new".into()], ..FleetActions::default() }
    );
    let dead = actions(1, &[FleetMember { is_dead: true, ..pending }]);
    assert_eq!((dead.create, dead.delete), (1, vec!["new".into()]));
}

#[test]
fn a_worker_is_given_up_only_after_real_silence() {
    let silent = |seconds| FleetMember {
        load: None,
        silent_for: Duration::from_secs(seconds),
        was_ever_heard: true,
        ..worker("a", true, 0)
    };
    assert_eq!([9, 10].map(|seconds| actions(0, &[retired(99, true, silent(seconds))]).delete.len()), [0, 1]);
    assert_eq!([29, 30].map(|seconds| actions(1, &[silent(seconds)]).create), [0, 1]);
}

#[test]
fn an_outdated_worker_whose_groups_never_leave_goes_at_the_limit() {
    let members = |seconds| [worker("new", true, 0), retired(seconds, true, worker("old", false, 1))];
    assert_eq!([299, 300].map(|seconds| actions(1, &members(seconds)).delete.len()), [0, 1]);
}

#[test]
fn a_rollout_ends_whatever_the_scaling_does_and_deletes_no_worker_that_has_a_group() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut members: Vec<_> =
            (0..random.u32(1..9)).map(|name| worker(&name.to_string(), false, random.u32(..=4))).collect();
        let groups = |member: &FleetMember| member.load.map_or(0, |load| load.groups);
        let (total, mut wanted) = (members.iter().map(groups).sum::<u32>(), 0);
        for step in 0..200 {
            wanted = if step < 30 && step % 10 == 0 { total.div_ceil(4) + random.u32(..4) } else { wanted };
            let FleetActions { create, retire, reinstate, delete } = actions(wanted, &members);
            members.retain(|member| !delete.contains(&member.name));
            assert_eq!(members.iter().map(groups).sum::<u32>(), total, "seed {seed}");
            for member in &mut members {
                let is_retired = retire.contains(&member.name)
                    || member.retired_for.is_some() && !reinstate.contains(&member.name);
                if member.is_ready || random.bool() {
                    *member = worker(&member.name, member.is_current, groups(member));
                }
                *member = if is_retired { retired(1, true, member.clone()) } else { member.clone() };
            }
            members.extend((0..create).map(|index| FleetMember {
                name: format!("{step}-{index}"),
                is_current: true,
                ..FleetMember::default()
            }));
            let from = members.iter().position(|member| member.retired_for.is_some() && groups(member) > 0);
            let to = members
                .iter()
                .position(|member| member.is_ready && member.retired_for.is_none() && groups(member) < 4);
            if let (Some(from), Some(to)) = (from, to) {
                members[from] = retired(
                    1,
                    true,
                    worker(&members[from].name, members[from].is_current, groups(&members[from]) - 1),
                );
                members[to] = worker(&members[to].name, members[to].is_current, groups(&members[to]) + 1);
            }
        }
        assert!(
            members.len() == wanted as usize && members.iter().all(|member| member.is_current),
            "seed {seed}: {members:#?}"
        );
    }
}

#[test]
fn a_canary_counts_as_a_worker_until_it_fails_and_replaces_none() {
    let trial = |others: &[FleetMember], canaries: &[FleetMember], has_failed, workers| {
        let goal = FleetGoal { workers, is_spilling: false, drain_limit: LIMIT };
        let (actions, needs_canary) =
            fogline_policy::scaling::fleet::reconcile_trial(others, canaries, has_failed, goal);
        assert!(actions.retire.is_empty() && actions.delete.is_empty(), "{actions:?}");
        (actions.create, needs_canary)
    };
    let good = [worker("good", true, 1)];
    let starting = [FleetMember { name: "canary".into(), is_current: true, ..FleetMember::default() }];
    assert_eq!([trial(&[], &[], false, 1), trial(&good, &[], false, 1)], [(0, true); 2]);
    assert_eq!(trial(&good, &[worker("canary", true, 0)], false, 1), (0, false));
    assert_eq!(
        [trial(&good, &starting, false, 4), trial(&good, &starting, true, 4)],
        [(2, false), (3, false)]
    );
    assert_eq!(trial(&[], &starting, true, 1), (1, false));
}
