//! Random games over random bad links, with random hand-overs and failures, and two viewers.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use fogline_lease::Notice;
use fogline_offload::{Viewer, Watcher};
use fogline_protocol::{Epoch, ObjectId, Tick};
use fogline_replication::Conditions;
use fogline_testkit::offload::Rig;
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::tally::{Command, Event, Tally, TallyDescription};

const HZ: u32 = 60;

#[derive(Debug, Clone)]
enum Action {
    Spawn(u64),
    Remove(Index),
    Add(Index),
    Roll(Index),
    Offload { same_site: bool },
    TakeBack,
    KillCurrent,
    KillCandidate,
    Blackout(u64),
    Rate(f32),
    Hitch(u64),
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        12 => prop_oneof![4 => Just(0), 1 => 1..4_u64].prop_map(Action::Spawn),
        6 => any::<Index>().prop_map(Action::Remove),
        60 => any::<Index>().prop_map(Action::Add),
        20 => any::<Index>().prop_map(Action::Roll),
        14 => any::<bool>().prop_map(|same_site| Action::Offload { same_site }),
        2 => Just(Action::TakeBack),
        1 => Just(Action::KillCurrent),
        1 => Just(Action::KillCandidate),
        1 => (50..700_u64).prop_map(Action::Blackout),
        2 => prop_oneof![4 => Just(1.0), 1 => Just(0.0), 1 => Just(0.3), 1 => Just(2.0)].prop_map(Action::Rate),
        1 => (30..900_u64).prop_map(Action::Hitch),
    ]
}

fn conditions() -> impl Strategy<Value = Conditions> {
    (0..150_u64, 0..40_u64, 0.0..0.25, 0.0..0.2).prop_map(|(delay, jitter, loss, duplication)| {
        let [delay, jitter] = [delay, jitter].map(Duration::from_millis);
        Conditions { delay, jitter, loss, duplication, ..Conditions::default() }
    })
}

struct Game {
    rig: Rig<Tally>,
    frame: Duration,
    /// What each live object's x must come to.
    sums: BTreeMap<ObjectId, u64>,
    adds: u64,
    seen: [BTreeSet<Event>; 2],
    /// The tick from which each authority has claimed to count.
    claims: BTreeMap<Epoch, Tick>,
}

impl Game {
    fn new(conditions: Conditions, seed: u64, fps: u32) -> Self {
        let mut rig = Rig::new(Instant::now(), HZ, conditions, seed);
        rig.watcher = Some(Watcher::new(HZ));
        let (sums, seen, claims) = Default::default();
        Self { rig, frame: Duration::from_secs(1) / fps, sums, adds: 0, seen, claims }
    }

    fn watched(&self) -> &Viewer<TallyDescription> {
        self.rig.watcher.as_ref().unwrap().viewer()
    }

    fn times(&self) -> [f64; 2] {
        [self.rig.owner.viewer().time(), self.watched().time()]
    }

    fn frame(&mut self, elapsed: Duration) {
        let before = self.times();
        self.rig.frame(elapsed);
        assert!(self.times().into_iter().zip(before).all(|(time, before)| time >= before));
        while let Some(event) = self.rig.owner.next_event() {
            assert!(
                self.seen[0].insert(event),
                "the owner was told twice of {event:?} {:?}",
                self.rig.notices
            );
        }
        while let Some(event) = self.rig.watcher.as_mut().unwrap().next_event() {
            assert!(self.seen[1].insert(event), "the watcher was told twice of {event:?}");
        }
        for authority in self.rig.hosted().chain(self.rig.owner.authorities()) {
            self.claims.extend(authority.committed().map(|tick| (authority.epoch(), tick)));
        }
        let following = self.rig.watcher.as_ref().unwrap().following();
        assert!(following.is_none_or(|epoch| self.commits().iter().any(|commit| commit.0 == epoch)));
    }

    fn run(&mut self, time: Duration) {
        (0..time.div_duration_f32(self.frame).ceil() as u32).for_each(|_| self.frame(self.frame));
    }

    fn act(&mut self, action: Action) {
        let live: Vec<_> = self.sums.keys().copied().collect();
        let status = self.rig.owner.status();
        let command = match action {
            Action::Spawn(asset) => {
                self.sums.insert(self.rig.owner.next_id(), 0);
                Command::Spawn(self.rig.owner.next_id(), asset)
            }
            Action::Remove(_) | Action::Add(_) | Action::Roll(_) if live.is_empty() => return,
            Action::Remove(pick) => Command::Remove(self.sums.remove_entry(pick.get(&live)).unwrap().0),
            Action::Add(pick) => {
                self.adds += 1;
                *self.sums.get_mut(pick.get(&live)).unwrap() += self.adds;
                Command::Add(*pick.get(&live), self.adds)
            }
            Action::Roll(pick) => {
                self.adds += 1;
                Command::Roll(*pick.get(&live), self.adds)
            }
            Action::Offload { same_site } => return self.rig.offload(same_site).map_or((), drop),
            Action::TakeBack => return self.rig.owner.take_back(),
            Action::KillCurrent => return self.rig.kill(status.epoch),
            Action::KillCandidate => return self.rig.kill(status.candidate.unwrap_or_default()),
            Action::Rate(rate) => return self.rig.owner.set_rate(rate),
            Action::Hitch(millis) => return self.frame(Duration::from_millis(millis)),
            Action::Blackout(millis) => {
                let loss = std::mem::replace(&mut self.rig.conditions().loss, 1.0);
                self.run(Duration::from_millis(millis));
                return self.rig.conditions().loss = loss;
            }
        };
        self.rig.owner.issue(command).unwrap();
    }

    /// The epochs that the controller committed, each with the tick from which it counts.
    fn commits(&self) -> Vec<(Epoch, Tick)> {
        let later = self.rig.notices.iter().filter_map(|notice| match *notice {
            Notice::Committed { epoch, tick, .. } | Notice::FellBack { epoch, tick, .. } => {
                Some((epoch, tick))
            }
            _ => None,
        });
        [(Epoch(1), Tick(0))].into_iter().chain(later).collect()
    }

    fn check_at_rest(&mut self) {
        self.rig.owner.set_rate(1.0);
        self.run(Duration::from_secs(12));
        // A worker that never heard that it was replaced goes when its lease expires.
        if self.rig.hosted().any(|authority| authority.epoch() < self.rig.owner.status().epoch) {
            self.run(fogline_protocol::limits::LEASE_EXPIRY);
        }

        // The epochs divide time between them, and no authority has claimed a span that it was not given.
        let commits = self.commits();
        assert!(commits.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1), "{commits:?}");
        assert!(self.claims.iter().all(|(epoch, tick)| commits.contains(&(*epoch, *tick))));
        let authorities: Vec<_> = self.rig.hosted().chain(self.rig.owner.authorities()).collect();
        let [authority] = authorities[..] else { panic!("{} authorities are left", authorities.len()) };
        assert_eq!(authority.epoch(), commits.last().unwrap().0);

        let sums: BTreeMap<_, _> =
            authority.objects().map(|object| (object.id, object.motion.pose.position.x)).collect();
        assert_eq!(sums, self.sums.iter().map(|(id, sum)| (*id, *sum as f32)).collect());
        let truth: Vec<_> = authority.objects().map(|object| (object.id, &object.motion)).collect();
        assert_eq!(self.watched().motions().collect::<Vec<_>>(), truth);
        let shown: Vec<_> = self.rig.owner.viewer().motions().collect();
        assert_eq!(shown.iter().map(|(id, motion)| (*id, motion)).collect::<Vec<_>>(), truth);
        for notice in &self.rig.notices {
            assert!(!format!("{notice:?}").contains("Ended("), "{notice:?}");
        }
    }
}

fn script() -> impl Strategy<Value = (Conditions, u64, u32, Vec<(Action, u64)>)> {
    let fps = prop::sample::select(vec![20, 60, 60, 144]);
    (conditions(), any::<u64>(), fps, prop::collection::vec((action(), 0..120_u64), 0..400))
}

fn play((conditions, seed, fps, script): (Conditions, u64, u32, Vec<(Action, u64)>)) {
    let mut game = Game::new(conditions, seed, fps);
    for (action, millis) in script {
        game.act(action);
        game.run(Duration::from_millis(millis.saturating_sub(20)));
    }
    game.check_at_rest();
}

fn config(seed: u64) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    }
}

/// `FOGLINE_SEED` and `PROPTEST_CASES` search further.
#[test]
fn one_authority_each_command_once_no_event_twice_and_exact_at_rest() {
    let seed = std::env::var("FOGLINE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let outcome = TestRunner::new(config(seed)).run(&script(), |script| {
        play(script);
        Ok(())
    });
    outcome.unwrap();
}

/// Each of these games has hand-overs in such quick succession that an event or a command could repeat or be lost.
#[test]
fn rare_games_hold_too() {
    for (seed, wanted) in [(2, 118), (3, 141), (7, 65), (11, 66), (11, 311), (32, 359), (48, 217)] {
        let count = Cell::new(0);
        let outcome = TestRunner::new(Config { cases: wanted, max_shrink_iters: 0, ..config(seed) }).run(
            &script(),
            |script| {
                count.set(count.get() + 1);
                (count.get() == wanted).then(|| play(script));
                Ok(())
            },
        );
        outcome.unwrap();
    }
}

#[test]
fn a_bad_link_allows_every_kind_of_hand_over_and_loses_no_event() {
    let [delay, jitter] = [150, 20].map(Duration::from_millis);
    let conditions = Conditions { delay, jitter, loss: 0.15, duplication: 0.05, ..Conditions::default() };
    let mut game = Game::new(conditions, 7, 60);
    game.act(Action::Spawn(1));
    let id = *game.sums.keys().next().unwrap();
    let [near, far] = [true, false].map(|same_site| Action::Offload { same_site });
    for action in [near.clone(), near, far, Action::TakeBack] {
        game.act(action);
        for _ in 0..100 {
            game.adds += 1;
            *game.sums.get_mut(&id).unwrap() += game.adds;
            game.rig.owner.issue(Command::Add(id, game.adds)).unwrap();
            game.run(Duration::from_millis(80));
        }
    }
    game.check_at_rest();
    let committed = game.rig.notices.iter().filter(|notice| matches!(notice, Notice::Committed { .. }));
    assert_eq!((committed.count(), game.commits().len()), (4, 5), "{:?}", game.rig.notices);
    assert_eq!(game.seen[0].len() as u64, game.adds);
    assert_eq!(game.rig.uploads(), 1);
}

#[test]
fn a_game_at_a_crawl_that_steers_every_frame_is_handed_over_at_the_first_try() {
    for (fps, delay) in [(1, 1), (4, 1), (4, 75), (12, 75)] {
        let mut game =
            Game::new(Conditions { delay: Duration::from_millis(delay), ..Conditions::default() }, 1, fps);
        game.rig.local_step = game.frame;
        game.act(Action::Spawn(0));
        let id = *game.sums.keys().next().unwrap();
        for frame in 0..40 {
            game.rig.owner.issue(Command::Roll(id, frame)).unwrap();
            game.frame(game.frame);
            if frame == 20 {
                game.act(Action::Offload { same_site: false });
            }
        }
        let notices = &game.rig.notices;
        assert!(matches!(notices[..], [Notice::Committed { .. }]), "{fps} FPS, {delay} ms: {notices:?}");
    }
}
