//! The operator's scaling beside the Horizontal Pod Autoscaler's.

use fogline_testkit::servers::test_data;
use serde_json::Value;

use crate::run;

fn figures(traces: &[(&str, String)]) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("demand")).unwrap();
    traces.iter().for_each(|(name, text)| {
        std::fs::write(folder.path().join(format!("demand/{name}.csv")), text).unwrap()
    });
    run(folder.path(), "autoscale --json --test-data .").map(|json| serde_json::from_str(&json).unwrap())
}

#[test]
fn the_operator_leaves_less_demand_unmet_than_the_hpa_for_no_more_workers() {
    let names = ["apex_legends_2022-06", "counter-strike2_2025", "pubg_battlegrounds_2025", "rust_2025"];
    let traces: Option<Vec<_>> =
        names.iter().map(|name| Some((*name, test_data(&format!("demand/{name}.csv"))?))).collect();
    let Some(figures) = traces.map(|traces| figures(&traces).unwrap()) else { return };
    assert_eq!(names.map(|name| figures["traces"][name]["rows"].clone()), [2_017, 1_014, 1_014, 1_014]);
    let [unmet, paid] =
        ["unmet_over_hpa", "worker_hours_over_hpa"].map(|figure| figures[figure].as_f64().unwrap());
    assert!(figures["traces_with_more_unmet"] == 0 && unmet <= 0.85 && paid <= 1.0, "{figures:#}");
}

#[test]
fn a_trace_reads_the_same_as_a_spreadsheet_saves_it() {
    let clean =
        "date,time,players\n01-01,22:50:00,9\n01-01,23:50:00,10\n01-02,00:00:00,30\n01-02,00:10:00,20\n";
    let saved = format!(
        "\u{feff}Players online\r\n\r\n{}",
        clean.to_uppercase().replace(',', ";").replace('\n', "\r\n")
    );
    let read = figures(&[("a", clean.into())]).unwrap();
    assert!(read["traces"]["a"]["rows"] == 3 && Ok(read) == figures(&[("a", saved)]));
    for count in ["many", "3.000"] {
        assert!(figures(&[("a", clean.replace("30", count))]).unwrap_err().contains("line 4"));
    }
}
