//! Games' metered CPU time, beside the kernel's count for the workers that ran them.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use serde_json::json;

use super::{
    games::Games,
    rig::{Rig, say, so, until},
};

/// Each game, with the only site that it may use and that site's node.
const GAMES: [(&str, &str, &str); 2] = [("near", "hub", "hub"), ("far", "paris", "edge")];

/// The site and the CPU seconds of each worker's process on this machine, by its id.
fn workers() -> impl Iterator<Item = (String, (String, f64))> {
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
        let command = std::fs::read_to_string(process.path().join("cmdline")).ok()?;
        let site = command.strip_prefix("fogline\0physics-worker\0--site=")?.split('\0').next()?.to_owned();
        let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
        let ticks: f64 = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
        Some((process.file_name().into_string().ok()?, (site, ticks / 100.0)))
    })
}

pub fn each_games_core_seconds_are_the_kernels(rig: &Rig) {
    if !rig.is_local {
        return say("SKIPPED: the kernel's count takes the nodes themselves");
    }
    for (game, site, _) in GAMES {
        rig.apply("Game", game, json!({ "allowedSites": { "names": [site] }, "quota": { "groups": 1 } }))
            .unwrap();
        rig.until_reason(&format!("game/{game}"), "Ready", "Ready");
    }
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 1, "maxReplicas": 2 }));
    until("each site has a worker", || so(rig.pool()["readyReplicas"] == 2, rig.pool()));
    let before: HashMap<_, _> = workers().collect();
    let is_done = AtomicBool::new(false);
    let after = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut last = HashMap::new();
            // The limit ends the thread if the test fails.
            for _ in (0..3_000).take_while(|_| !is_done.load(Relaxed)) {
                last.extend(workers());
                std::thread::sleep(Duration::from_millis(200));
            }
            last
        });
        let play = |game| {
            Games::run_as(rig, &rig.fogline, game, 1, &["play", "--objects=150", "--placement=remote"])
        };
        let mut games = GAMES.map(|(game, ..)| play(game));
        for restarts_left in [2, 1, 0] {
            for (games, (_, site, _)) in games.iter().zip(GAMES) {
                games.until_at(site);
            }
            std::thread::sleep(Duration::from_secs(12));
            match restarts_left {
                2 => GAMES.iter().for_each(|(.., node)| {
                    _ = rig.on(node, "k delete pod --selector app.kubernetes.io/component=worker")
                }),
                1 => {
                    GAMES.iter().for_each(|(.., node)| rig.signal(node, &rig.pods(node, "worker")[0], "KILL"))
                }
                _ => {}
            }
        }
        assert!(rig.until_reason("game/far", "WithinQuota", "AtQuota").contains("1 of 1 groups"));
        let mut refused = play("far");
        refused.until_logged("quota");
        refused.keep(0);
        games.iter_mut().for_each(|games| games.keep(0));
        is_done.store(true, Relaxed);
        watcher.join().unwrap()
    });
    // Ingest waits before it counts, and Prometheus scrapes every 5 s.
    std::thread::sleep(Duration::from_secs(11));
    let value = |query: &str| {
        rig.query(query)["data"]["result"][0]["value"][1].as_str().unwrap().parse::<f64>().unwrap()
    };
    for (game, site, _) in GAMES {
        let of_site = after.iter().filter(|(_, (at, _))| at == site);
        let kernel: f64 = of_site
            .map(|(id, (_, seconds))| seconds - before.get(id).map_or(0.0, |(_, seconds)| *seconds))
            .sum();
        let metered = value(&format!(
            r#"sum(fogline_game_core_seconds_total{{game="{game}",site="{site}",kind="physics"}})"#
        ));
        say(format_args!(
            "{game} at {site}: {metered:.2} core-seconds are metered, and the kernel counts {kernel:.2}"
        ));
        assert!((metered / kernel - 1.0).abs() < 0.1);
        assert!(
            value(&format!(
                r#"sum(fogline_game_bytes_total{{game="{game}",site="{site}",direction="to_game"}})"#
            )) > 1e5
        );
    }
    assert!(value(r#"sum(fogline_game_quota_refusals_total{game="far"})"#) >= 1.0);
    assert_eq!(value(r#"sum(fogline_game_quota_refusals_total{game="default"})"#), 0.0);
}
