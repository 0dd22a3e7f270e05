//! The command line: `play`, `demo` and bad settings.

use std::path::Path;

use fogline_testkit::{servers::free_address, stack::KEY};
use serde_json::Value;

use crate::{dev, program, test_data};

/// Runs `fogline` in `folder`. Returns stdout on success, and otherwise stderr.
pub fn run(folder: &Path, line: &str) -> Result<String, String> {
    fogline_testkit::servers::run(program(), folder, line)
}

/// The same, in a folder that has only a file called `input`.
pub fn run_on(input: impl AsRef<[u8]>, line: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input"), input).unwrap();
    run(folder.path(), line)
}

pub fn seconds(folder: &Path) -> Vec<Value> {
    let report: Value = serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap();
    report["seconds"].as_array().unwrap().clone()
}

#[test]
fn play_reports_each_second_and_records_each_frame() {
    let (stack, folder) = (dev(&[]), tempfile::tempdir().unwrap());
    let flags = "--scene pile --objects 40 --spawn-rate 20 --seconds 5 --placement remote --report report.json --record record.csv";
    run(folder.path(), &format!("play --gateway {} --api-key {KEY} {flags}", stack.url())).unwrap();
    let seconds = seconds(folder.path());
    assert!(seconds.len() == 5 && seconds[0]["objects"].as_u64().unwrap() <= 20, "{seconds:?}");
    assert_eq!((&seconds[4]["objects"], &seconds[4]["placement"]), (&40.into(), &"cloud".into()));

    let record = std::fs::read_to_string(folder.path().join("record.csv")).unwrap();
    let (header, rows) = record.split_once('\n').unwrap();
    assert_eq!(header, "frame,wall_s,id,x,y,z");
    let rows: Vec<Vec<f64>> =
        rows.lines().map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect();
    assert!(rows.iter().all(|row| row.len() == 6) && rows.is_sorted_by_key(|row| (row[0], row[1])));
    let frames: u64 = seconds.iter().map(|second| second["fps"].as_u64().unwrap()).sum();
    assert_eq!(rows.iter().filter(|row| row[0] == frames as f64 - 1.0).count(), 40);
}

#[test]
fn play_runs_on_with_the_gateway_down() {
    let (folder, nowhere) = (tempfile::tempdir().unwrap(), free_address().unwrap());
    run(
        folder.path(),
        &format!("play --gateway http://{nowhere} --api-key k --objects 9 --seconds 1 --report report.json"),
    )
    .unwrap();
    assert_eq!(seconds(folder.path())[0]["placement"], "local");
}

fn keeps_its_boxes_on(level: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("level.obj"), level).unwrap();
    run(
        folder.path(),
        "play --placement local --level level.obj --objects 200 --seconds 6 --report report.json",
    )
    .unwrap();
    let last = seconds(folder.path()).pop().unwrap();
    assert!(last["inside_walls"] == 200 && last["moving"].as_u64().unwrap() > 20, "{last}");
}

#[test]
fn the_pile_keeps_its_boxes_on_steep_hills_far_from_the_origin() {
    let mut obj = String::new();
    for (x, z) in (0..61 * 61).map(|index| ((index % 61) as f32, (index / 61) as f32)) {
        let height = 3.0 * (x / 4.0).sin() * (z / 5.0).cos();
        obj += &format!("v {} {} {}\n", x + 7_000.0, height - 900.0, z - 4_000.0);
    }
    for corner in (0..60 * 60).map(|cell| cell / 60 * 61 + cell % 60 + 1) {
        obj += &format!("f {corner} {} {} {}\n", corner + 61, corner + 62, corner + 1);
    }
    keeps_its_boxes_on(obj.as_bytes());
}

#[test]
fn the_pile_keeps_its_boxes_on_real_levels() {
    for name in ["levels/dungeon.obj", "levels/nav_test.obj"] {
        test_data(name).inspect(|level| keeps_its_boxes_on(level.as_bytes()));
    }
}

#[test]
fn the_demo_tells_its_story_in_plain_lines() {
    let text = run(tempfile::tempdir().unwrap().path(), "demo --seconds 90").unwrap();
    let acts = [
        "start to spawn",
        "pile now runs on a cloud worker",
        "are killed",
        "pile now runs in the game",
        "new workers",
        "pile now runs on a cloud worker",
        "playground now runs on a cloud worker",
        "drives off",
        "doors are open",
    ];
    let rest = acts.into_iter().try_fold(&text[..], |rest, act| Some(rest.split_once(act)?.1));
    assert!(
        rest.is_some_and(|rest| rest.contains("stood still for at most")) && !text.contains('\u{1b}'),
        "{text}"
    );
}

#[test]
fn the_playgrounds_car_scatters_ragdolls_and_doors_in_the_game_and_at_a_round_trip_of_80_ms() {
    let stack = dev(&[]);
    let remote = format!("remote --gateway {} --api-key {KEY} --link delay=80ms,loss=2%", stack.url());
    std::thread::scope(|scope| {
        for placement in ["local", &remote] {
            scope.spawn(move || {
                let line =
                    format!("play --scene playground --objects 150 --seconds 25 --placement {placement}");
                let text = run(tempfile::tempdir().unwrap().path(), &line).unwrap();
                let damage = text.lines().find(|line| line.ends_with("doors are open")).expect(&text);
                let counts: Vec<u32> = damage.split(' ').filter_map(|word| word.parse().ok()).collect();
                assert!(counts[0] >= 3 && counts[1] >= 2, "{text}");
                assert_eq!(text.contains("cloud"), placement != "local", "{text}");
            });
        }
    });
}

#[test]
fn bad_settings_are_all_named_before_anything_starts() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (taken, folder) = (taken.local_addr().unwrap(), folder.path());
    std::fs::write(folder.join("empty"), "").unwrap();
    std::fs::write(folder.join("broken"), "v 0 0 0\nv 1 0 0\nf 1 2 9\n").unwrap();
    for (line, causes) in [
        (
            &*format!(
                "gateway --listen {taken} --signing-key empty --tls-cert empty --public-addr host --nats nats://[:x"
            ),
            &[
                "--listen",
                "fogline keygen",
                "--tls-cert: it needs --tls-key",
                "HOST:PORT",
                "--api-key",
                "--nats",
            ][..],
        ),
        (
            &format!("ingest --listen {taken} --redis http://x --nats nats://{taken}"),
            &["--listen", "redis://"],
        ),
        ("physics-worker --cpu-budget NaN", &["--cpu-budget"]),
        ("dev --site a.b", &["not a valid name"]),
        ("play --placement local --level empty", &["empty", "no triangle"]),
        ("play --placement local --level broken", &["line 3", "f 1 2 9", "names a vertex"]),
        ("play --placement local --level missing", &["missing", "No such file"]),
        ("play --placement local --report no/such/folder", &["cannot write no/such/folder"]),
        ("play --objects 100000", &["99994"]),
        ("play --placement local --report same --record ./same", &["given twice"]),
        ("keygen --log bogus", &["MODULE=LEVEL"]),
        ("play --cpu-share 0", &["--cpu-share"]),
        ("play --placement remote", &["--api-key"]),
    ] {
        let error = run(folder, line).unwrap_err();
        assert!(causes.iter().all(|cause| error.contains(cause)), "{line}: {error}");
    }
}
