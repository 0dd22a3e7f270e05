//! The experiments that measure the stream and its hand-overs, and the thesis's.

use std::path::Path;

use serde_json::Value;

use crate::{figures, run};

#[test]
fn the_stream_takes_a_fraction_of_what_snapshots_do() {
    let figures = figures(Path::new("."), "bandwidth --objects 300 --seconds 6");
    let figure = |name: &str| figures[name].as_f64().unwrap();
    assert!(figure("fogline_kbps") < 0.4 * figure("baseline_kbps"), "{figures:#}");
    assert!((0.1..3.0).contains(&figure("error_p99_cm")), "{figures:#}");
}

#[test]
fn a_screen_is_held_against_its_workers_own_record() {
    let figures = figures(Path::new("."), "links --only clean --objects 60 --seconds 5");
    let figure = |name: &str| figures["runs"]["clean"][name].as_f64().unwrap();
    assert!(
        figure("errors_measured") > 100.0 && (0.1..10.0).contains(&figure("error_p99_cm")),
        "{figures:#}"
    );
}

#[test]
fn the_thesis_has_a_report_with_plots() {
    let folder = tempfile::tempdir().unwrap();
    let figures = figures(folder.path(), "thesis --only 7");
    let page = std::fs::read_to_string(folder.path().join("thesis.html")).unwrap();
    assert!(
        page.contains("<svg") && page.contains("7. Physics, shed") && !page.contains("NaN"),
        "{figures:#}"
    );
    assert!(run(folder.path(), "thesis --only 9").unwrap_err().contains("--only takes 1, 2"));
}

#[test]
fn hand_overs_leave_no_seam() {
    ["pile", "crowd"].into_iter().for_each(has_no_seam);
}

fn has_no_seam(scene: &str) {
    // With fewer objects, the 99.9th percentile at 12 FPS is only a handful of samples.
    let line = format!("seam --scene {scene} --objects 400 --json");
    let figures: Value = serde_json::from_str(&run(Path::new("."), &line).unwrap()).unwrap();
    for direction in ["out", "across", "back"] {
        let error_cm = figures[format!("{direction}_p999_cm")].as_f64().unwrap();
        assert!(error_cm > 0.0 && error_cm <= 10.0, "{figures:#}");
    }
}
