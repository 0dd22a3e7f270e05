//! Bad links over real QUIC.

use std::time::Duration;

use fogline_sdk::{Body, Config, EmulatedLink, GroupConfig, Pin, Shape, Stream, Updates};
use fogline_testkit::stack::KEY;

use crate::{
    commands::{run, run_on, seconds},
    dev,
    player::Player,
    test_data,
};

#[test]
fn on_a_long_lossy_link_a_spawn_shows_at_once_and_is_confirmed_a_round_trip_later() {
    let (stack, link) = (dev(&[]), EmulatedLink::default().rtt(Duration::from_millis(300)).loss(0.15));
    let mut player =
        Player::with(Config::new(stack.access()).emulate(link), GroupConfig::new("far").pin(Pin::Remote));
    player.until_remote();
    player.play(1.0);
    player.until_remote();
    let (id, began) =
        (player.physics().spawn(Body::fixed(Shape::cube(1.0))).unwrap(), std::time::Instant::now());
    player.frame();
    assert!(player.physics().pose(id).is_some());
    player.until("the worker's word", |player| player.session.is_confirmed(player.group, id).unwrap());
    assert!(began.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_game_changes_its_stream_while_it_plays() {
    let stack = dev(&[]);
    let mut player = Player::offloaded(stack.access());
    for at in 0..200 {
        player.physics().spawn(Body::dynamic(Shape::cube(1.0)).at([2.0 * at as f32, 0.5, 0.0])).unwrap();
    }
    let received =
        |player: &Player| player.session.status(player.group).unwrap().link.unwrap().bytes_received;
    let [quiet, periodic] =
        [Updates::ByDistance, Updates::Periodic(Duration::from_millis(1))].map(|updates| {
            player.session.set_stream(player.group, Stream::default().updates(updates)).unwrap();
            player.play(3.0);
            let before = received(&player);
            player.play(1.0);
            received(&player) - before
        });
    assert!(periodic > quiet + 500, "{quiet} and {periodic}");
    let error = player.session.set_stream(player.group, Stream::default().tolerance(f32::NAN)).unwrap_err();
    assert!(error.to_string().contains("tolerance"), "{error}");
}

#[test]
fn play_follows_recorded_links() {
    let stack = dev(&[]);
    for name in ["Verizon-LTE-short.down", "2024-12-12-20-10-51-starlink.csv"] {
        let (Some(trace), folder) = (test_data(&format!("network/{name}")), tempfile::tempdir().unwrap())
        else {
            continue;
        };
        std::fs::write(folder.path().join("trace"), trace).unwrap();
        let flags =
            "--objects 40 --seconds 4 --placement remote --link trace=trace,delay=20ms --report report.json";
        run(folder.path(), &format!("play --gateway {} --api-key {KEY} {flags}", stack.url())).unwrap();
        assert!(seconds(folder.path()).iter().any(|second| second["placement"] == "cloud"), "{name}");
    }
}

#[test]
fn a_broken_trace_gets_its_line_number() {
    let error = run_on("\u{feff}1\r\n2\r\n\r\nthree\r\n", "play --placement local --link input").unwrap_err();
    assert!(error.contains("input") && error.contains("line 4"), "{error}");
}
