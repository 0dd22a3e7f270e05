//! Shedding through the SDK. Frames take as long as the game says, so those with no platform run in virtual time.

use std::time::Duration;

use fogline_sdk::{Access, Config, Event, GroupConfig, GroupId, Session};

use crate::{
    commands::{run, seconds},
    dev,
    player::{FRAME, Player, add_group, add_load},
    services,
};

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

fn slow(access: Access) -> Player {
    let mut player = Player::with(Config::new(access), GroupConfig::new("test").core(1));
    player.until_told("connected");
    player.weigh_down();
    player
}

#[test]
fn nothing_is_shed_while_a_request_is_pending() {
    let Some(mut stack) = services() else { return };
    stack.server("decision").freeze().unwrap();
    let mut player = slow(stack.access());
    // Each waits a second for no answer, and the last must still get its turn.
    (1..3).for_each(|rank| {
        let (group, _) = add_group(&mut player.session, GroupConfig::new(rank.to_string()).priority(rank));
        add_load(player.session.physics_mut(group).unwrap());
    });
    player.until("shedding", |player| player.events.iter().any(|event| matches!(event, Event::Shed { .. })));
    let refused = player
        .events
        .iter()
        .map_while(|event| if let Event::NoHelp { name, .. } = event { Some(&**name) } else { None });
    assert_eq!(refused.collect::<Vec<_>>(), ["test", "1", "2"]);
}

#[test]
fn live_a_game_that_waits_for_its_gpu_sheds_its_graphics_and_keeps_its_physics() {
    let stack = dev(&[]);
    let mut player = slow(stack.access());
    let sparks = player.session.add_graphics(GroupConfig::new("sparks").priority(9)).unwrap();
    player.session.graphics_mut(sparks).unwrap().set_objects(50_000).unwrap();
    player.until("shedding", |player| {
        player.session.set_gpu_percent(99.0).unwrap();
        player.session.status(sparks).unwrap().allowance.is_some()
    });
    assert!(!player.is_remote() && player.session.status(player.group).unwrap().allowance.is_none());
    player.until_told("no help for test: the game is waiting for its GPU");
}

#[test]
fn the_particles_scene_sheds_on_a_weak_device() {
    let folder = tempfile::tempdir().unwrap();
    run(
        folder.path(),
        "play --scene particles --objects 80000 --cpu-share 0.05 --seconds 10 --report report.json",
    )
    .unwrap();
    let last = seconds(folder.path()).pop().unwrap();
    assert!(last["shedding"] == true && last["objects"].as_u64().unwrap() < 80_000, "{last}");
}
