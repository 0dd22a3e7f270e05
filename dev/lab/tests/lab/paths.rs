//! Paths and crowds on real levels, beside Detour.

use std::{io, path::Path};

use fogline_testkit::servers::or_skip;
use serde_json::Value;

use crate::run;

/// Runs an experiment on the outside data, unless that or Detour is missing.
fn experiment(line: &str) -> Option<Value> {
    let missing = |what: &str| io::Error::new(io::ErrorKind::NotFound, what);
    or_skip(std::env::var("FOGLINE_TEST_DATA").map_err(|_| missing("FOGLINE_TEST_DATA is not set")))?;
    match run(Path::new("."), &format!("{line} --json")) {
        Err(errors) if errors.contains("librecast-dev") => or_skip(Err(missing(&errors))),
        printed => Some(serde_json::from_str(&printed.unwrap()).unwrap()),
    }
}

#[test]
fn every_benchmark_problem_gets_a_sound_short_path_as_detour_agrees() {
    let Some(figures) = experiment("paths") else { return };
    assert!(
        figures["problems"] == 7_348 && figures["wrong"] == 0 && figures["disagreements"] == 0,
        "{figures}"
    );
    assert!(figures["longest_over_optimum"].as_f64().unwrap() <= 1.01, "{figures}");
    assert!(figures["longest_over_detour"].as_f64().unwrap() <= 1.05, "{figures}");
}

#[test]
fn crowds_on_real_levels_arrive_in_time_and_keep_out_of_walls_and_one_another() {
    let Some(figures) = experiment("arrivals") else { return };
    assert!(
        figures["in_time_share"].as_f64().unwrap() >= 0.99 && figures["entered_walls"] == 0.0,
        "{figures}"
    );
    assert!(figures["overlapping_share"].as_f64().unwrap() < 0.01, "{figures}");
}

#[test]
fn both_sides_of_the_crowd_benchmark_really_walk() {
    let Some(figures) = experiment("crowd --objects 100 --seconds 20") else { return };
    for side in ["arrived_share", "detour_arrived_share"] {
        assert!(figures[side].as_f64().unwrap() > 0.4, "{figures}");
    }
    assert!(figures["step_ratio"].is_f64() && figures["scaling"]["memory_mb"][1].is_f64(), "{figures}");
}

#[test]
fn paths_over_weighted_areas_and_links_are_sound_and_nearly_the_cheapest() {
    let Some(figures) = experiment("costs --objects 25") else { return };
    assert!(figures["problems"] == 175 && figures["wrong"] == 0, "{figures}");
    assert!(figures["worst_cost_to_optimum"].as_f64().unwrap() <= 1.05, "{figures}");
    assert!(figures["mean_cost_to_detour"].as_f64().unwrap() <= 1.0, "{figures}");
    assert!(figures["runs"]["BigGameHunters"]["paths_with_links"].as_u64() > Some(5), "{figures}");
}
