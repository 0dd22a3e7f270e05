//! A modelled game that does as it is told, in virtual time.

use std::time::Duration;

use fogline_policy::{
    FpsGoal, FrameSample, Frames,
    shedding::{Advice, GroupCost, ShedInputs, Shedder, Spent, StreamFit, is_slow},
};
use fogline_protocol::{GroupKind, control::Strategy};

const FPS_GOAL: FpsGoal = FpsGoal { target_fps: 60.0, min_fps: 54.0 };

struct Game {
    shedder: Shedder<usize>,
    frames: Frames,
    /// Each group, with the objects that the game would like it to have.
    groups: Vec<(GroupCost<usize>, usize)>,
    /// The frame's cost apart from its groups, of which each step of detail saves a fifth.
    own_ms: f32,
    object_ms: f32,
    /// The share of that which the game tells of.
    counted: f32,
    /// Whether the groups' cost is that of stepping, and not of drawing.
    is_stepped: bool,
    may_shed: bool,
    advice: Vec<Advice<usize>>,
    random: fastrand::Rng,
}

impl Game {
    /// Each group has a priority, its objects and a core. A hundred objects take a millisecond.
    fn new(lod_steps: u8, groups: &[(i32, usize, usize)]) -> Self {
        let costs = |(id, &(priority, objects, core))| {
            (
                GroupCost {
                    id,
                    kind: GroupKind::Physics,
                    priority,
                    objects,
                    awake_share: 1.0,
                    core: Some(core),
                    is_essential: false,
                    stream: Default::default(),
                    is_remote: false,
                    is_measured: true,
                    spent: Spent::default(),
                },
                objects,
            )
        };
        let (groups, frames, random) =
            (groups.iter().enumerate().map(costs).collect(), Frames::default(), fastrand::Rng::with_seed(1));
        Self {
            shedder: Shedder::new(lod_steps),
            frames,
            groups,
            own_ms: 2.0,
            object_ms: 0.01,
            counted: 1.0,
            is_stepped: false,
            may_shed: true,
            advice: Vec::new(),
            random,
        }
    }

    fn run(&mut self, seconds: f32) {
        let end = self.frames.now() + Duration::from_secs_f32(seconds);
        while self.frames.now() < end {
            let noise = 0.9 + 0.2 * self.random.f32();
            let mut busy =
                Duration::from_secs_f32(self.own_ms * 0.8_f32.powi(self.shedder.lod().into()) / 1e3);
            for (group, wanted) in &mut self.groups {
                group.objects = self.shedder.allowance(group.id).unwrap_or(usize::MAX).min(*wanted);
                let cost = Duration::from_secs_f32(noise * self.object_ms * group.objects as f32 / 1e3);
                busy += cost;
                let spent =
                    if self.is_stepped { &mut group.spent.stepping } else { &mut group.spent.drawing };
                *spent += cost.mul_f32(self.counted * f32::from(group.is_measured));
            }
            let sample = FrameSample { elapsed: busy.max(Duration::from_secs(1) / 60), busy, cpu: busy };
            self.frames.push(sample);
            if self.shedder.count(sample, true) {
                let is_slow = is_slow(Strategy::Qoe, FPS_GOAL, &self.frames);
                let inputs = ShedInputs {
                    strategy: Strategy::Qoe,
                    fps_goal: FPS_GOAL,
                    is_capped: false,
                    fps: self.frames.steady().fps,
                    is_slow,
                    may_shed: self.may_shed,
                    gpu_percent: None,
                    is_gpu_bound: false,
                };
                let costs: Vec<_> = self.groups.iter().map(|(group, _)| *group).collect();
                self.groups.iter_mut().for_each(|(group, _)| group.spent = Spent::default());
                self.advice.extend(self.shedder.sample(inputs, &costs));
            }
        }
    }

    fn objects(&self) -> Vec<usize> {
        self.groups.iter().map(|(group, _)| group.objects).collect()
    }
}

#[test]
fn one_step_is_enough_when_the_costs_are_known_and_a_few_when_they_are_not() {
    for (is_measured, most_steps) in [(true, 1), (false, 4)] {
        let mut game = Game::new(0, &[(0, 10_000, 10)]);
        game.groups[0].0.is_measured = is_measured;
        game.run(7.0);
        let (steps, fps, kept) = (game.advice.len(), game.frames.last_second().fps, game.objects()[0]);
        // 1,524 objects would run at exactly 58 FPS.
        assert!(
            steps <= most_steps && fps >= 58.0 && kept * 100 >= 85 * 1_524,
            "{:?} gave {fps} FPS",
            game.advice
        );
        game.run(600.0);
        assert!(game.advice.len() <= steps + 2, "it does not settle: {:?}", game.advice);
    }
}

#[test]
fn one_cut_carries_a_pile_through_its_collapse_and_the_margin_is_then_given_back() {
    let mut game = Game::new(0, &[(0, 3_000, 10)]);
    game.is_stepped = true;
    while game.advice.is_empty() {
        game.run(0.01);
    }
    game.object_ms *= 1.35;
    game.run(1.5);
    assert_eq!(game.advice.len(), 1, "{:?}", game.advice);
    assert!(game.frames.last_second().fps >= 58.0);
    (game.object_ms, game.groups[0].0.awake_share) = (game.object_ms / 1.35, 0.5);
    game.run(10.0);
    assert!(game.objects()[0] * 100 >= 85 * 1_524, "{:?}", game.advice);
}

#[test]
fn groups_shrink_by_priority_then_detail_falls_then_groups_go_and_all_comes_back_in_reverse() {
    let mut game = Game::new(2, &[(5, 1_000, 400), (0, 1_000, 300)]);
    game.own_ms = 17.0;
    game.run(15.0);
    use Advice::{Lod, Restore, Shed};
    assert_eq!(game.advice, [Shed(1, 300), Shed(0, 400), Lod(1), Lod(2), Shed(1, 0)]);

    (game.own_ms, game.object_ms, game.advice) = (1.0, 0.002, Vec::new());
    game.run(40.0);
    assert_eq!(game.advice[..3], [Restore(1, Some(300)), Lod(1), Lod(0)]);
    assert!(matches!(game.advice[3], Restore(0, _)) && !game.shedder.is_shedding(), "{:?}", game.advice);
    assert_eq!(game.objects(), [1_000, 1_000]);
}

#[test]
fn objects_that_sleep_and_wake_are_not_restored_in_each_lull() {
    let (mut game, mut least_fps) = (Game::new(0, &[(0, 10_000, 10)]), f32::MAX);
    game.run(10.0);
    for object_ms in [0.004, 0.01].repeat(10) {
        (game.object_ms, game.groups[0].0.awake_share) = (object_ms, object_ms / 0.01);
        for _ in 0..4 {
            game.run(1.0);
            least_fps = least_fps.min(game.frames.last_second().fps);
        }
    }
    assert!(least_fps >= 54.0, "{least_fps} FPS after {:?}", game.advice);
}

#[test]
fn a_crushing_load_is_not_shed_to_the_core_for_costs_that_went_uncounted() {
    let mut game = Game::new(0, &[(0, 15_000, 10)]);
    game.counted = 0.85;
    game.run(20.0);
    assert!(matches!(game.advice[0], Advice::Shed(0, 1_000..)), "{:?}", game.advice);
}

#[test]
fn a_higher_priority_is_untouched_while_a_lower_one_can_give_enough() {
    let mut game = Game::new(2, &[(5, 1_000, 0), (0, 2_000, 10)]);
    game.run(30.0);
    assert!(
        game.objects()[0] == 1_000 && game.objects()[1] > 200 && game.shedder.lod() == 0,
        "{:?}",
        game.advice
    );
}

#[test]
fn an_essential_group_keeps_its_core_and_one_with_no_core_keeps_everything() {
    let mut game = Game::new(0, &[(0, 3_000, 2_000), (0, 3_000, 0)]);
    (game.groups[0].0.is_essential, game.groups[1].0.core) = (true, None);
    game.run(30.0);
    assert_eq!(game.advice, [Advice::Shed(0, 2_000)]);
}

#[test]
fn nothing_is_shed_while_help_may_come_or_for_a_hitch() {
    let mut game = Game::new(2, &[(0, 1_000, 10)]);
    for _ in 0..10 {
        game.own_ms = 2.0;
        game.run(4.0);
        game.own_ms = 200.0;
        game.run(0.1);
    }
    (game.own_ms, game.may_shed) = (30.0, false);
    game.run(20.0);
    assert_eq!(game.advice, []);
    game.may_shed = true;
    game.run(1.0);
    assert!(game.shedder.is_shedding());
}

#[test]
fn a_group_on_a_narrow_link_is_cut_until_its_stream_fits_and_grows_only_once_that_has_lasted() {
    let mut game = Game::new(0, &[(0, 1_000, 20)]);
    game.object_ms = 1e-4;
    game.groups[0].0.is_remote = true;
    let mut allowance_after = |stream, seconds| {
        game.groups[0].0.stream = stream;
        game.run(seconds);
        game.shedder.allowance(0)
    };
    assert_eq!(allowance_after(StreamFit::Tight, 5.0), None);
    assert_eq!(allowance_after(StreamFit::Overflows, 0.8), Some(600));
    assert_eq!(allowance_after(StreamFit::Tight, 10.0), Some(600));
    assert_eq!(allowance_after(StreamFit::Overflows, 10.0), Some(250));
    assert!((260..500).contains(&allowance_after(StreamFit::Fits, 3.0).unwrap()));
    assert_eq!(allowance_after(StreamFit::Fits, 30.0), None);
}
