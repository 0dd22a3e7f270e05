//! Shedding with no platform. Frames take as long as the game says.

use std::time::Duration;

use super::FRAME;
use crate::{Access, Config, Event, GroupConfig, GroupId, Session};

/// A game with 30,000 sparks, each of which costs it `each` on the CPU or the GPU.
struct Sparks {
    session: Session,
    group: GroupId,
    count: usize,
    each: Duration,
    /// What the rest of a frame costs.
    script: Duration,
    is_on_gpu: bool,
    events: Vec<Event>,
}

impl Sparks {
    fn new(is_on_gpu: bool) -> Self {
        let mut session = Session::start(Config::new(Access::offline())).unwrap();
        let group = session.add_graphics(GroupConfig::new("sparks")).unwrap();
        Self {
            session,
            group,
            count: 30_000,
            each: Duration::from_micros(1),
            script: Duration::ZERO,
            is_on_gpu,
            events: Vec::new(),
        }
    }

    fn play(&mut self, seconds: u64) {
        let mut left = Duration::from_secs(seconds);
        while !left.is_zero() {
            let (cost, idle) = (self.script + self.each * self.count as u32, Duration::ZERO);
            let (elapsed, (cpu, gpu)) =
                (cost.max(FRAME), if self.is_on_gpu { (idle, cost) } else { (cost, idle) });
            self.session.graphics_mut(self.group).unwrap().set_objects(self.count).unwrap();
            if self.is_on_gpu {
                self.session.set_gpu_percent(100.0 * cost.div_duration_f32(elapsed)).unwrap();
                self.session.spend(self.group, cpu, gpu).unwrap();
            }
            self.session.frame_with_busy(elapsed, cpu + Duration::from_micros(100));
            while let Some(event) = self.session.next_event() {
                match event {
                    Event::Shed { keep, .. } => self.count = keep,
                    Event::Restore { up_to, .. } => self.count = up_to.unwrap_or(usize::MAX).min(30_000),
                    _ => continue,
                }
                self.events.push(event);
            }
            left = left.saturating_sub(elapsed);
        }
    }
}

#[test]
fn a_game_with_no_platform_is_told_what_to_shed_and_then_to_restore() {
    for is_on_gpu in [false, true] {
        let mut game = Sparks::new(is_on_gpu);
        game.play(2);
        assert_eq!(game.events, []);
        game.play(18);
        // 17,241 would run at exactly 58 FPS.
        assert!((14_000..16_667).contains(&game.count), "{:?}", game.events);
        assert_eq!(game.session.status(game.group).unwrap().allowance, Some(game.count));
        game.each /= 4;
        game.play(30);
        assert!(matches!(game.events.last(), Some(Event::Restore { up_to: None, .. })), "{:?}", game.events);
    }
}

#[test]
fn a_hitch_sheds_nothing_and_a_cut_that_does_not_help_is_given_back() {
    let mut game = Sparks::new(false);
    game.each /= 4;
    game.play(5);
    game.session.frame_with_busy(Duration::from_secs(2), Duration::from_secs(2));
    game.play(10);
    assert_eq!(game.events, []);

    (game.each, game.script) = (Duration::ZERO, Duration::from_millis(25));
    game.play(30);
    assert!(
        matches!(game.events[..], [Event::Shed { .. }, .., Event::Restore { up_to: None, .. }]),
        "{:?}",
        game.events
    );
    assert_eq!(game.count, 30_000);
}

#[test]
fn slow_frames_are_no_trouble_while_suspended_or_at_a_lower_target() {
    let mut game = Sparks::new(false);
    game.session.suspend();
    game.play(20);
    game.session.resume();
    game.play(2);
    game.session.set_target_fps(30.0).unwrap();
    game.play(20);
    assert_eq!(game.events, []);
    game.session.set_target_fps(60.0).unwrap();
    game.play(4);
    assert!(matches!(game.events[..], [Event::Shed { .. }, ..]));
}
