//! Touching offloaded bodies, and casting rays among them.

use std::path::Path;

use crate::figures;

#[test]
fn a_player_pushes_and_carries_offloaded_crates_as_it_does_local_ones() {
    let figures = figures(Path::new("."), "touch --only push,carry");
    for (name, most) in [("extra_reaction_ms", 17.0), ("extra_depth_m", 0.05), ("carried_trail_m", 0.1)] {
        assert!(figures[name].as_f64().unwrap() <= most, "{figures:#}");
    }
    assert_eq!(figures["runs"]["push_200_ms"]["most_near"], 2.0, "{figures:#}");
}

#[test]
fn rays_hit_what_rapiers_do() {
    let figures = figures(Path::new("."), "rays --objects 300");
    assert!(figures["hit_share"].as_f64().unwrap() > 0.1, "{figures:#}");
    assert!(figures["disagreeing_share"].as_f64().unwrap() < 0.01, "{figures:#}");
}
