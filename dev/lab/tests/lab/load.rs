//! The experiments that load and break real services.

use fogline_testkit::{cgroup::Cgroup, servers::or_skip};

use crate::on_servers;

#[test]
fn games_lose_nothing_while_every_process_is_killed_frozen_and_drained() {
    let Some(figures) = on_servers("faults --only processes --objects 6 --seconds 45") else { return };
    for name in [
        "stopped_games",
        "lost_objects",
        "doubled_objects",
        "lost_commands",
        "doubled_commands",
        "surplus_leases",
        "leaked_leases",
    ] {
        assert_eq!(figures[name].as_f64(), Some(0.0), "{name}: {figures}");
    }
    for (name, least) in
        [("faults", 26.0), ("remote_commands", 50.0), ("moves", 24.0), ("all_offloaded_again_s", 0.0)]
    {
        assert!(figures[name].as_f64() >= Some(least), "{name}: {figures}");
    }
}

/// The figures of an experiment that takes root, unless that is not to be had.
fn as_root(line: &str) -> Option<serde_json::Value> {
    or_skip(Cgroup::check()).and_then(|()| on_servers(line))
}

#[test]
fn readers_agree_or_say_so_when_the_store_is_restored_or_full() {
    let Some(figures) = as_root("faults --only store") else { return };
    let expected = serde_json::json!({
        "silent_disagreements": 0,
        "restored": { "readers_that_said_so": 2.0, "lost_beyond_the_backup": 0 },
        "full_disk": { "shows_as_stopped": true, "lost": 0 },
    });
    assert_eq!(figures["store"], expected);
}

#[test]
fn a_greedy_game_kills_no_process_and_keeps_no_other_game_from_its_worker() {
    let Some(figures) = as_root("isolation --only greedy --seconds 40") else { return };
    let greedy = &figures["greedy"];
    assert!(
        greedy["killed"].as_array().unwrap().is_empty() && greedy["acts"].as_object().unwrap().len() >= 3,
        "{greedy:#}"
    );
    assert!(greedy["neighbour_fallbacks"] == 0 && greedy["newcomers_admitted"] == 1.0, "{greedy:#}");
}

#[test]
fn a_gateway_that_is_short_of_cpu_refuses_newcomers_and_keeps_its_leases() {
    let Some(figures) = as_root("overload --seconds 8") else { return };
    assert!(
        figures["kept_share"] == 1.0 && figures["served"].as_f64() < figures["offered"].as_f64(),
        "{figures:#}"
    );
}

#[test]
fn every_report_of_many_sessions_is_ingested_on_either_transport() {
    let Some(figures) = on_servers("sessions --objects 200 --seconds 1") else { return };
    assert!(
        figures["ingested_share"] == 1.0
            && figures["quic"]["sessions"] == 200.0
            && figures["websocket"]["sessions"] == 200.0,
        "{figures}"
    );
}

#[test]
fn a_worker_is_measured_beside_box3d_and_on_two_cores() {
    let Some(figures) = on_servers("worker --objects 100 --seconds 2") else { return };
    let figure = |name: &str| figures[name].as_f64().unwrap();
    assert!(figure("tick_over_rapier") > 1.0 && figure("tick_to_box3d") > 0.0, "{figures:#}");
    for engine in ["fogline", "plain_rapier", "box3d"] {
        let quality = |name: &str| figures[engine][name].as_f64().unwrap();
        assert!(quality("inside_share") > 0.9 && quality("mean_penetration_mm") < 20.0, "{figures:#}");
    }
    assert!(
        figure("two_threads_over_one").min(figure("one_group_two_threads_over_one")) > 0.0,
        "{figures:#}"
    );
}

#[test]
fn a_fleet_serves_its_launch_and_outlives_a_region() {
    let Some(figures) = on_servers("fleet --sessions 10000 --seconds 150 --only model") else { return };
    let figure = |name: &str| figures.pointer(name).and_then(|figure| figure.as_f64()).unwrap();
    assert!(figure("/sessions") == 10_000.0 && figure("/workers") >= 170.0, "{figures:#}");
    assert!(figure("/served_share_after_launch").min(figure("/served_share")) > 0.95, "{figures:#}");
    assert!(
        figure("/lost_region/groups") > 50.0 && figure("/lost_region/served_again_after_s") < 45.0,
        "{figures:#}"
    );
}

#[test]
fn the_fleets_model_and_real_processes_serve_the_same_games() {
    let Some(figures) = on_servers("fleet --sessions 2000 --seconds 12 --only check") else { return };
    let served = |by: &str| figures["check"]["served_share"][by].as_f64().unwrap();
    assert!(served("real") > 0.1 && (served("model") - served("real")).abs() < 0.1, "{figures:#}");
    assert!(figures["check"]["ingest_cores"]["model_over_real"].as_f64() > Some(0.0), "{figures:#}");
}

#[test]
fn small_groups_share_a_few_threads_and_stay_on_their_worker_awake_or_asleep() {
    let Some(figures) = on_servers("density --objects 20 --seconds 2 --only bouncing,asleep,worlds") else {
        return;
    };
    let run = |run: &str, name: &str| figures["runs"][run][name].as_f64().unwrap();
    assert!(run("bouncing", "moving_share") == 1.0 && run("asleep", "moving_share") == 0.0, "{figures:#}");
    assert!(run("asleep", "threads") < 20.0 && run("worlds", "count") == 20.0, "{figures:#}");
    assert!(figures["groups_per_core"].as_f64() > Some(0.0), "{figures:#}");
}
