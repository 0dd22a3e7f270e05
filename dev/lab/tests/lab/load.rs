//! The experiments that load and break real services.

use crate::on_servers;

#[test]
fn games_lose_nothing_while_every_process_is_killed_frozen_and_drained() {
    let Some(figures) = on_servers("faults --objects 6 --seconds 45") else { return };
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
fn a_worker_is_measured_beside_bullet_and_on_two_cores() {
    let Some(figures) = on_servers("worker --objects 100 --seconds 2") else { return };
    let figure = |name: &str| figures[name].as_f64().unwrap();
    assert!(figure("tick_over_rapier") > 1.0 && figure("bullet_inside_share") > 0.9, "{figures:#}");
    assert!(
        figure("two_threads_over_one").min(figure("one_group_two_threads_over_one")) > 0.0,
        "{figures:#}"
    );
}
