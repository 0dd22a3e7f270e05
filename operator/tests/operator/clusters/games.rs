//! Real games, which play on a cluster's node.

use fogline_testkit::servers::{Server, free_address};

use super::rig::{Rig, so, until};
use crate::tool;

pub struct Games(Vec<Server>);

impl Games {
    /// They have 100 boxes each, and want a worker.
    pub fn start(rig: &Rig, count: usize, flags: &[&str]) -> Self {
        Self::run(rig, count, &[&["play", "--objects=100", "--placement=remote"], flags].concat())
    }

    pub fn run(rig: &Rig, count: usize, command: &[&str]) -> Self {
        let key = rig
            .on("hub", "k get secret fogline-game-default --output 'jsonpath={.data.api-key}' | base64 -d");
        let gateway = format!(
            "--gateway=http://{}:7700",
            rig.get("hub", "service/fogline-gateway")["spec"]["clusterIP"].as_str().unwrap()
        );
        let (network, program) = (format!("--net={}", rig.network("hub")), rig.fogline.display().to_string());
        let own =
            [&[&network, "env", "-i", &program], command, &[&gateway, "--api-key", &key, "--seconds=900"]]
                .concat();
        let start = |_| Server::spawn(&tool("nsenter").unwrap(), &own, free_address().unwrap()).unwrap();
        Self((0..count).map(start).collect())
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
