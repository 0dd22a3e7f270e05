//! The choice of sites beside the best possible assignment.

use std::path::Path;

use fogline_testkit::servers::test_data;

use crate::figures;

#[test]
fn qoe_places_sessions_nearly_as_well_as_is_possible() {
    let Some(_) = test_data("network/wonderproxy_rtt_ms.csv") else { return };
    let figures = figures(Path::new("."), "placement");
    let [served, over_optimal, over_cloud_first] =
        ["served_over_optimal", "rtt_over_optimal", "rtt_over_cloud_first"]
            .map(|name| figures[name].as_f64().unwrap());
    assert!(
        (0.99..=1.0).contains(&served) && over_optimal <= 1.05 && over_cloud_first <= 0.75,
        "{figures:#}"
    );
}
