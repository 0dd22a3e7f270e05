//! A world with flat ground, its backend, and players who use the public SDK.

use std::time::{Duration, Instant};

use fogline_sdk::{ActionId, Config, Controls, ObjectId, Session, Vec3, World, WorldEvent, WorldId};
use fogline_testkit::{
    client::Backend,
    stack::{KEY, Stack},
};
use serde_json::{Value, json};

use crate::player::FRAME;

pub struct Guest {
    pub session: Session,
    pub id: WorldId,
    pub events: Vec<WorldEvent>,
}

impl Guest {
    pub fn world(&mut self) -> &mut World {
        self.session.world_mut(self.id).unwrap()
    }

    pub fn avatar(&mut self) -> ObjectId {
        self.world().avatar().unwrap()
    }

    pub fn walk(&mut self, x: f32, z: f32) -> u64 {
        self.world().steer(Controls::walking(x, z)).unwrap()
    }

    pub fn sees(&mut self, id: ObjectId) -> Option<Vec3> {
        self.world().pose(id).map(|pose| pose.position)
    }

    pub fn ending(&self) -> Option<&str> {
        self.events.iter().find_map(|event| {
            if let WorldEvent::Ended { reason, .. } = event { Some(&**reason) } else { None }
        })
    }
}

pub struct Party {
    pub backend: Backend,
    pub world: String,
    pub guests: Vec<Guest>,
    last_frame: Instant,
}

impl Party {
    /// `world` is the body of the request, which gets a ground and a ball to place.
    pub fn new(stack: &Stack, mut world: Value, players: usize) -> Self {
        world["objects"] =
            json!([{ "shape": { "box": [2e3, 1, 2e3] }, "position": [0, -0.5, 0], "fixed": true }]);
        world["props"] = json!([{ "shape": { "sphere": 0.25 }, "tag": 5 }]);
        let backend = Backend::new(&stack.url(), KEY);
        let mut party = Self {
            world: backend.create_world(&world).unwrap(),
            backend,
            guests: Vec::new(),
            last_frame: Instant::now(),
        };
        (0..players).for_each(|_| party.enter(Config::new(stack.access())));
        party
    }

    /// Starts a player, and waits for nothing.
    pub fn knock(&mut self, config: Config, world: &str) -> usize {
        let mut session = Session::start(config).unwrap();
        let id = session.join_world(world).unwrap();
        self.guests.push(Guest { session, id, events: Vec::new() });
        self.guests.len() - 1
    }

    pub fn enter(&mut self, config: Config) {
        let at = self.knock(config, &self.world.clone());
        self.until("a player to be in the world", |party| {
            party.guests[at].world().status().confirmed_input > 0
        });
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_done(self) {
            assert!(
                Instant::now() < deadline,
                "gave up waiting for {what}: {:?}",
                Vec::from_iter(self.guests.iter().map(|it| &it.events))
            );
            std::thread::sleep(FRAME);
            let elapsed = std::mem::replace(&mut self.last_frame, Instant::now()).elapsed();
            for Guest { session, id, events } in &mut self.guests {
                session.frame(elapsed);
                events.extend(std::iter::from_fn(|| session.world_mut(*id).ok()?.next_event()));
            }
        }
    }

    pub fn get(&self, path: &str) -> Value {
        self.backend
            .call("GET", &format!("/worlds/{}{path}", self.world), &Value::Null)
            .map(|(_, answer)| answer)
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn until_parts(&mut self, count: usize) {
        self.until("the parts", |party| {
            party.get("")["part_count"] == count && party.get("")["state"] == "running"
        });
    }

    pub fn try_command(&self, command: Value) -> (u16, Value) {
        self.backend
            .call("POST", &format!("/worlds/{}/commands", self.world), &json!({ "commands": [command] }))
            .unwrap()
    }

    /// Returns what it has spawned, if anything.
    #[track_caller]
    pub fn command(&self, command: Value) -> Option<ObjectId> {
        let (status, answer) = self.try_command(command);
        assert_eq!(status, 200, "{answer}");
        answer["ids"][0].as_u64().map(ObjectId::from_bits)
    }

    #[track_caller]
    pub fn outcome(&mut self, at: usize, of: ActionId) -> Result<Option<ObjectId>, String> {
        let find = |party: &Self| {
            party.guests[at].events.iter().find_map(|event| match event {
                WorldEvent::Done { action, object, .. } if *action == of => Some(Ok(*object)),
                WorldEvent::Refused { action, reason, .. } if *action == of => Some(Err(reason.clone())),
                _ => None,
            })
        };
        self.until("an action's outcome", |party| find(party).is_some());
        find(self).unwrap()
    }

    /// Waits until the world has answered an input that is given now.
    #[track_caller]
    pub fn until_answered(&mut self, at: usize, [x, z]: [f32; 2]) {
        let input = self.guests[at].walk(x, z);
        self.until("an input to be confirmed", |party| {
            party.guests[at].world().status().confirmed_input >= input
        });
    }
}
