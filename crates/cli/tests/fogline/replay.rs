//! `fogline replay`, on real captures and on made-up ones.

use serde_json::{Value, json};

use crate::{
    commands::{run, run_on},
    test_data,
};

fn replay(file: impl AsRef<[u8]>, flags: &str) -> Result<Value, String> {
    run_on(file, &format!("replay input --json{flags}")).map(|text| serde_json::from_str(&text).unwrap())
}

/// As a spreadsheet in much of Europe saves it.
fn resaved(csv: &str) -> String {
    let cell =
        |cell: &str| if cell.trim().parse::<f64>().is_ok() { cell.replace('.', ",") } else { cell.into() };
    let rows = csv
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|row| row.split(',').map(cell).collect::<Vec<_>>().join(";") + "\r\n");
    format!("\u{feff}Run 3, with the new driver;;\r\n;;\r\n{};;\r\n", rows.collect::<String>())
}

#[test]
fn each_tools_capture_gives_its_mean_also_after_a_spreadsheet_has_saved_it() {
    for (name, flags, frames, mean_fps) in [
        ("presentmon_v1_case5.csv", " --app dwm.exe", 181, 60.00),
        ("presentmon_v1_case5.csv", " --app PresentBench.exe", 267, 88.94),
        ("presentmon_v1_case5.csv", " --app steamwebhelper.exe", 25, 58.36),
        ("presentmon_v2_case5.csv", " --app DWM", 179, 60.00),
        ("presentmon_v2_case5.csv", " --app presentbench", 265, 88.92),
        ("presentmon_v2_case5.csv", " --app steamwebhelper.exe", 24, 59.32),
        ("presentmon_v1_farcry_new_dawn.csv", "", 1_171, 76.76),
        ("capframex_re2.csv", "", 7_285, 286.32),
        ("capframex_judgment.json", "", 6_818, 59.37),
        ("frameview_cyberpunk2077.csv", "", 2_127, 70.92),
        ("mangohud_overwatch_run1.csv", "", 298, 241.20),
        ("afterburner_god_of_war.csv", "", 1_375, 58.50),
    ] {
        let Some(file) = test_data(&format!("frametimes/{name}")) else { return };
        let figures = replay(&file, flags).unwrap();
        assert!(
            figures["frames"] == frames && (figures["mean_fps"].as_f64().unwrap() - mean_fps).abs() < 0.01,
            "{name}: {figures}"
        );
        if name.ends_with(".csv") {
            assert_eq!(replay(resaved(&file), flags).unwrap(), figures, "{name}");
        }
    }
}

#[test]
fn real_stutter_is_no_request_for_help() {
    let [far_cry, judgment] = ["presentmon_v1_farcry_new_dawn.csv", "capframex_judgment.json"]
        .map(|name| test_data(&format!("frametimes/{name}")));
    let Some((far_cry, judgment)) = far_cry.zip(judgment) else { return };
    let asks = |file, flags| replay(file, flags).unwrap()["requests"] != json!([]);
    assert_eq!(
        [asks(&far_cry, " --min-fps 60"), asks(&far_cry, " --min-fps 70"), asks(&judgment, "")],
        [false, true, false]
    );
}

/// OCAT's layout, in which only the first row has the last columns. Each stretch is a count and a frame time.
fn ocat(app: &str, stretches: &[(usize, f32)]) -> String {
    let rows =
        stretches.iter().flat_map(|(count, ms)| vec![format!("{app},7,{ms:.3}"); *count]).collect::<Vec<_>>();
    format!(
        "Application,ProcessID,MsBetweenPresents,Motherboard,OS\n{},\"Board, rev. 2\",Windows\n{}\n",
        rows[0],
        rows[1..].join("\n")
    )
}

#[test]
fn only_a_full_three_seconds_can_ask() {
    let short = replay(ocat("a.exe", &[(59, 50.0)]), "").unwrap();
    assert_eq!((&short["mean_fps"], &short["requests"]), (&json!(20.0), &json!([])));
    let asked_at = |stretches| {
        let figures = replay(ocat("a.exe", stretches), "").unwrap();
        figures["requests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (100.0 * it["at_s"].as_f64().unwrap()).round() / 100.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(asked_at(&[(61, 50.0)]), [3.0]);
    // With t seconds at 20 FPS in a window that is otherwise at 100, the mean is 54 at t = 1.725.
    assert_eq!(asked_at(&[(1_000, 10.0), (100, 50.0), (1_000, 10.0), (34, 50.0), (1_000, 10.0)]), [11.75]);
}

#[test]
fn a_capture_reads_the_same_as_utf_16_or_with_tabs() {
    let file = ocat("a.exe", &[(200, 20.5)]).replace("Board, ", "Board ");
    let wide: Vec<_> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        [replay(wide, ""), replay(file.replace(',', "\t").replace("MsBetween", "ms between "), "")],
        [(); 2].map(|()| Ok(replay(&file, "").unwrap()))
    );
}

#[test]
fn a_sum_is_no_frame_and_a_very_long_frame_is_a_pause() {
    let text =
        run_on(ocat("a.exe", &[(400, 10.0), (1, 6_000.0), (400, 10.0)]) + "Average,,17.5\n", "replay input")
            .unwrap();
    assert!(
        text.contains("801 frames")
            && text.contains("A frame of 6.0 s, at 4.0 s")
            && text.contains("No request"),
        "{text}"
    );
}

#[test]
fn a_capture_that_cannot_be_read_says_why() {
    let (one, head) = (ocat("a.exe", &[(9, 16.5)]), "Application,MsBetweenPresents\n");
    let two = one.clone() + &ocat("b.exe", &[(4, 16.5)]);
    for (file, flags, cause) in [
        (&*two, "", "choose one with --app\n  a.exe (9 frames)\n  b.exe (4 frames)"),
        (&one, " --app c.exe", "only:\n  a.exe"),
        ("", "", "no row names a column of frame times"),
        (head, "", "it has no frames"),
        (&format!("{head}a,16\na,fast\n"), "", "line 3: the frame time is \"fast\""),
        (&format!("{head}a,NaN\n"), "", "not a number"),
        (&format!("{head}a,-4\n"), "", "impossible"),
        (&format!("{head}a,16,5\n"), "", "decimal commas"),
        (&format!("{head}a,16\n,16\n"), "", "line 3 names no application"),
        ("PK\x03\x04", "", "save it as CSV"),
        ("{\"Runs\": 3}", "", "not as CapFrameX writes it"),
        (&one, " --svg input", "given twice"),
    ] {
        let error = replay(file, flags).unwrap_err();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn the_plot_marks_each_request_and_keeps_a_name_as_text() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("run.csv"),
        ocat("<b>&.exe", &[(400, 10.0), (80, 50.0), (900, 10.0), (80, 50.0)]),
    )
    .unwrap();
    let text = run(folder.path(), "replay run.csv --svg plot.svg").unwrap();
    let plot = std::fs::read_to_string(folder.path().join("plot.svg")).unwrap();
    assert_eq!([text.matches("asks for help").count(), plot.matches("<title>").count()], [2, 2]);
    assert!(plot.contains("&lt;b&gt;&amp;.exe") && plot.trim_end().ends_with("</svg>"));
}

/// The frames, the mean frame rate and the requests of a PresentMon 2 capture with these rows.
fn of_presents(rows: &str) -> (u64, f64, usize) {
    let figures =
        replay(format!("Application,ProcessID,SwapChainAddress,FrameType,FrameTime\n{rows}"), "").unwrap();
    let requests = figures["requests"].as_array().unwrap().len();
    (figures["frames"].as_u64().unwrap(), figures["mean_fps"].as_f64().unwrap().round(), requests)
}

#[test]
fn only_the_games_own_frames_count() {
    let (own, made) =
        (|chain, ms| format!("a,1,{chain},Application,{ms}\n"), |ms| format!("a,1,0xA,Intel XeSS-FG,{ms}\n"));
    assert_eq!(of_presents(&(made(0) + &own("0xA", 20)).repeat(200)), (200, 50.0, 1));
    assert_eq!(of_presents(&(made(10) + &own("0xA", 10)).repeat(200)), (200, 50.0, 1));
    // An overlay runs beside the game, and a resized window takes over from it.
    assert_eq!(of_presents(&(own("0xB", 200) + &own("0xA", 10).repeat(20)).repeat(20)), (400, 100.0, 0));
    assert_eq!(of_presents(&(own("0xA", 10).repeat(400) + &own("0xB", 20).repeat(200))), (600, 75.0, 1));
}

#[test]
fn an_empty_cell_costs_at_most_its_own_row() {
    let good = "a,1,0xA,Application,20\n".repeat(100);
    for (row, frames) in [
        ("a,1,0xA,Application,", 200),
        (",1,0xA,Application,20", 201),
        ("a,,0xA,,20", 201),
        ("a,1,,,20", 201),
    ] {
        assert_eq!(of_presents(&format!("{good}{row}\n{good}")), (frames, 50.0, 1), "{row}");
    }
    for row in ["50,,5050000000", ",20,5050000000", "50,20,"] {
        let rows = |from: u64| {
            (from..from + 50).map(|tenth| format!("50,20,{}\n", tenth * 100_000_000)).collect::<String>()
        };
        let figures = replay(format!("fps,frametime,elapsed\n{}{row}\n{}", rows(1), rows(51)), "").unwrap();
        assert_eq!(figures["mean_fps"], 50.0, "{row}");
    }
}

#[test]
fn uneven_mangohud_rows_have_one_mean() {
    let row = |tenth: u64| {
        format!("{},{}\n", if tenth.is_multiple_of(2) { "25,40" } else { "100,10" }, tenth * 100_000_000)
    };
    let figures =
        replay("fps,frametime,elapsed\n".to_owned() + &(1..=100).map(row).collect::<String>(), "").unwrap();
    let lowest = figures["requests"][0]["lowest_fps"].as_f64().unwrap();
    assert!(figures["mean_fps"] == 40.0 && (lowest - 40.0).abs() < 1.0, "{figures}");
}
