//! A group on a spare core, and help that comes before the frame rate's mean has fallen.

use std::time::Duration;

use super::{FRAME, Game};
use crate::{Event, GroupConfig, Hints, Pin, Placement, PlacementCause};

impl Game {
    fn placement(&self) -> Placement {
        self.session.status(self.group).unwrap().placement
    }

    fn cause(&self) -> PlacementCause {
        self.session.status(self.group).unwrap().cause
    }

    fn is_on_worker(&self) -> bool {
        matches!(self.placement(), Placement::Remote { .. })
    }

    /// Makes each frame in which the game steps its group take about 40 ms, and one in which it does not, 12 ms.
    fn weigh_down(&mut self) {
        *self.clock.cpu_per_reading.lock() = Duration::from_millis(4);
    }

    fn on_spare_core() -> Self {
        let mut game = Self::on_device(GroupConfig::new("ball"), 1);
        game.play(1.0);
        game.weigh_down();
        game.until(|game| game.placement() == Placement::Thread);
        *game.clock.cpu_per_reading.lock() = Duration::ZERO;
        game
    }
}

#[test]
fn a_group_that_slows_its_game_is_helped_at_once_by_a_spare_core_or_else_a_worker() {
    for spare_cores in [0, 1] {
        let mut game = Game::on_device(GroupConfig::new("ball"), spare_cores);
        game.play(5.0);
        game.weigh_down();
        game.play(0.6);
        assert!(game.is_remote() && game.is_on_worker() == (spare_cores == 0), "{:?}", game.events);
        assert_eq!(game.cause(), PlacementCause::SlowGame);
    }
}

#[test]
fn a_spare_core_needs_no_network_lags_by_under_three_steps_and_is_let_go() {
    let mut game = Game::on_device(GroupConfig::new("ball").pin(Pin::Thread), 1);
    game.platform.lock().is_cut_off = true;
    game.play(3.0);
    let status = game.session.status(game.group).unwrap();
    assert_eq!((status.placement, status.link, status.stalled), (Placement::Thread, None, Duration::ZERO));
    assert!(status.lag <= 3 * FRAME && (game.x() - 3.0).abs() < 0.05, "{:?}, {}", status.lag, game.x());
    game.session.pin(game.group, Pin::Auto).unwrap();
    game.until(|game| game.platform.lock().threads.is_empty());
    assert_eq!((game.placement(), game.moves()), (Placement::Local, 2));
}

#[test]
fn a_spare_core_gives_way_to_a_worker_when_it_is_not_enough_or_the_device_must_save_power() {
    for (hints, step_ms, cause) in [
        (Hints::default().is_hot(true), 0, PlacementCause::SavingPower),
        (Hints::default().is_on_battery(true), 0, PlacementCause::SavingPower),
        (Hints::default(), 25, PlacementCause::SpareCoreFull),
    ] {
        let mut game = Game::on_spare_core();
        game.session.set_hints(hints);
        game.platform.lock().thread_step_cost = Duration::from_millis(step_ms);
        game.play(3.0);
        assert!(game.is_on_worker() && game.platform.lock().threads.is_empty(), "{:?}", game.events);
        assert_eq!((game.cause(), game.moves()), (cause, 2));
    }
}

#[test]
fn a_hot_device_with_no_network_keeps_its_spare_core() {
    let mut game = Game::on_spare_core();
    game.platform.lock().is_cut_off = true;
    game.session.set_hints(Hints::default().is_hot(true));
    game.play(20.0);
    assert_eq!((game.placement(), game.moves()), (Placement::Thread, 1));
}

#[test]
fn a_spare_core_that_seemed_no_use_because_the_load_grew_is_soon_tried_again() {
    let mut game = Game::on_spare_core();
    game.platform.lock().is_cut_off = true;
    *game.clock.cpu_per_reading.lock() = Duration::from_millis(14);
    game.until(|game| game.placement() == Placement::Local);
    game.play(10.0);
    assert_eq!((game.placement(), game.moves()), (Placement::Thread, 3), "{:?}", game.events);
}

#[test]
fn the_game_carries_on_when_its_thread_stops() {
    let mut game = Game::on_spare_core();
    let before = game.x();
    game.platform.lock().threads.clear();
    game.play(1.0);
    let lost = game.count(|event| matches!(event, Event::Moved { cause: PlacementCause::WorkerLost, .. }));
    assert!(lost >= 1 && game.x() - before > 0.6, "{:?}", game.events);
}

#[test]
fn expected_load_moves_a_group_ahead_of_time_only_if_it_would_not_fit() {
    let mut game = Game::new(Pin::Auto);
    game.play(1.0);
    game.session.expect_load(game.group, 50, Duration::from_secs(20)).unwrap();
    game.play(2.0);
    assert_eq!(game.moves(), 0);
    game.session.expect_load(game.group, 5_000, Duration::from_secs(20)).unwrap();
    game.play(1.0);
    assert!(game.is_on_worker() && game.cause() == PlacementCause::LoadExpected, "{:?}", game.events);
    game.play(18.0);
    assert_eq!(game.moves(), 1);
    game.play(3.0);
    assert_eq!(game.placement(), Placement::Local);
    assert!(game.session.expect_load(game.group, 1 << 30, Duration::ZERO).is_err());
}
