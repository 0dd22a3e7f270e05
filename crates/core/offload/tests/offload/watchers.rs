//! How smoothly a watcher's screen moves, though it is not told the owner's time scale.

use std::time::Duration;

use fogline_offload::Watcher;
use fogline_replication::Conditions;
use fogline_testkit::offload::Rig;

use crate::scenes::{FRAME, Game, game, offload, run, slider};

fn watched(mut game: Game, is_offloaded: bool) -> Game {
    slider(&mut game);
    game.watcher = Some(Watcher::new(60));
    if is_offloaded {
        offload(&mut game);
    }
    game
}

fn shown(game: &Game) -> f64 {
    game.watcher.as_ref().unwrap().viewer().time()
}

/// The ticks that the watcher's screen moves by in each of the next frames.
fn strides(game: &mut Game, frames: u32) -> Vec<f64> {
    let stride = |_| {
        let before = shown(game);
        game.frame(FRAME);
        shown(game) - before
    };
    (0..frames).map(stride).collect()
}

#[test]
fn a_watcher_moves_evenly_at_every_time_scale() {
    for is_offloaded in [false, true] {
        let mut game = watched(game(40), is_offloaded);
        // After a slowdown, a worker waits for its owner to use up its lead. From 8 to 0.05, that would take 16 s.
        for rate in [1.0, 0.3, 0.05, 0.5, 8.0, 1.0] {
            game.owner.set_rate(rate);
            run(&mut game, 300);
            let due = f64::from(rate);
            let strides = strides(&mut game, 240);
            assert!(
                strides.iter().all(|stride| (0.6 * due..1.4 * due).contains(stride)),
                "at {rate}: {strides:?}"
            );
            let seconds_behind = (game.owner.viewer().time() - shown(&game)) / (60.0 * due);
            // A tick comes three times a second at the slowest of these.
            assert!(seconds_behind < if rate < 0.1 { 1.2 } else { 0.45 }, "at {rate}: {seconds_behind} s");
        }
    }
}

#[test]
fn a_pause_is_shown_as_it_stands_and_leaves_no_lag_behind() {
    let mut game = watched(game(40), false);
    run(&mut game, 120);
    game.owner.set_rate(0.0);
    run(&mut game, 600);
    assert_eq!(shown(&game), game.owner.viewer().tick().0 as f64);
    game.owner.set_rate(1.0);
    let strides = strides(&mut game, 90);
    assert!(strides.iter().all(|stride| *stride < 1.5), "{strides:?}");
    assert!(game.owner.viewer().time() - shown(&game) < 15.0);
}

#[test]
fn a_watchers_buffer_grows_to_cover_a_jittery_link() {
    let delay = Duration::from_millis(20);
    let conditions =
        Conditions { delay, jitter: Duration::from_millis(150), loss: 0.1, ..Conditions::default() };
    let mut game = watched(Rig::new(std::time::Instant::now(), 60, conditions, 1), false);
    run(&mut game, 600);
    let still = strides(&mut game, 1_200).into_iter().filter(|stride| *stride < 0.1).count();
    assert!(still < 12, "it stood still in {still} of 1,200 frames");
}
