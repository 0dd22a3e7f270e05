//! Real games, which play on a cluster's node.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use fogline_testkit::servers::{Server, free_address};

use super::rig::{Rig, so, until};

pub struct Games(Vec<Server>);

impl Games {
    /// They have 100 boxes each, and want a worker.
    pub fn start(rig: &Rig, count: usize, flags: &[&str]) -> Self {
        Self::run(rig, count, &[&["play", "--objects=100", "--placement=remote"], flags].concat())
    }

    pub fn run(rig: &Rig, count: usize, command: &[&str]) -> Self {
        Self::run_as(rig, &rig.fogline, "default", count, command)
    }

    pub fn run_as(rig: &Rig, program: &Path, game: &str, count: usize, command: &[&str]) -> Self {
        let key = rig.secret("hub", &format!("game-{game}"), "api-key");
        let gateway = format!("--gateway=http://{}", rig.api());
        let mut arguments = rig.enter("hub");
        let own = [
            &["env", "-i", program.to_str().unwrap()],
            command,
            &[&gateway, "--api-key", &key, "--seconds=900"],
        ];
        arguments.extend(own.concat().into_iter().map(String::from));
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        let start = |_| Server::spawn(Path::new("env"), &arguments, free_address().unwrap()).unwrap();
        Self((0..count).map(start).collect())
    }

    /// Does `job`, and watches until `period` after it began. Returns the longest that any group was back in its game, or
    /// `None` if none fell back.
    pub fn fall_back_during(&self, period: Duration, job: impl FnOnce() + Send) -> Option<Duration> {
        let fall_backs = || self.moves().concat().iter().filter(|line| line.contains("in the game")).count();
        let before = fall_backs();
        let mut since = vec![None; self.0.len()];
        let mut longest = Duration::ZERO;
        std::thread::scope(|scope| {
            let job = scope.spawn(job);
            let began = Instant::now();
            while began.elapsed() < period || !job.is_finished() || since.iter().any(Option::is_some) {
                assert!(began.elapsed() < period + Duration::from_secs(240), "{:#?}", self.logs());
                for (since, moves) in since.iter_mut().zip(self.moves()) {
                    let is_back = moves.last().is_some_and(|last| last.contains("in the game"));
                    longest = longest.max(since.as_ref().map_or(Duration::ZERO, Instant::elapsed));
                    *since = is_back.then(|| since.unwrap_or_else(Instant::now));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        (fall_backs() > before).then_some(longest)
    }

    /// The lines that a game has logged, without its line for each second.
    fn logs(&self) -> Vec<Vec<String>> {
        self.0
            .iter()
            .map(|game| game.log().lines().filter(|line| !line.contains(" FPS ")).map(String::from).collect())
            .collect()
    }

    /// For each game, every move so far.
    pub fn moves(&self) -> Vec<Vec<String>> {
        self.logs()
            .into_iter()
            .map(|log| log.into_iter().filter(|line| line.contains(" now runs ")).collect())
            .collect()
    }

    #[track_caller]
    pub fn until_at(&self, site: &str) {
        let is_there = |moves: &Vec<String>| {
            moves.last().is_some_and(|last| last.contains(&format!(" worker at {site}:")))
        };
        until(&format!("{} games run at {site}", self.0.len()), || {
            so(self.moves().iter().all(is_there), self.logs())
        });
    }

    pub fn join(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    /// The rest of the first line that starts so.
    pub fn printed(&self, start: &str) -> Option<String> {
        self.logs().concat().iter().find_map(|line| line.strip_prefix(start).map(String::from))
    }

    pub fn has_logged(&self, words: &str) -> bool {
        self.logs().concat().iter().any(|line| line.contains(words))
    }

    #[track_caller]
    pub fn until_logged(&self, words: &str) {
        let has_logged = |log: &Vec<String>| log.iter().any(|line| line.contains(words));
        until(&format!("games say \"{words}\""), || so(self.logs().iter().all(has_logged), self.logs()));
    }

    #[track_caller]
    pub fn assert_none_fell_back(&mut self) {
        assert!(self.0.iter_mut().all(|game| game.exit().is_none()), "a game has ended: {:#?}", self.logs());
        assert!(self.moves().concat().iter().all(|line| !line.contains("in the game")), "{:#?}", self.logs());
    }

    /// Ends the others as a player would.
    pub fn keep(&mut self, count: usize) {
        for mut game in self.0.drain(count..) {
            game.terminate().unwrap();
            fogline_testkit::servers::wait_for("a game to end", || game.exit()).unwrap();
        }
    }
}
