use std::{
    cell::RefCell,
    collections::BTreeSet,
    ops::{Deref, DerefMut},
    time::{Duration, Instant},
};

use fogline_physics::{Body, Level, Shape, wire};
use fogline_protocol::{
    ObjectId,
    physics::put_vector,
    world::{Growth, Order, Orders, Push, Rules, entry::What, order, push},
};
use fogline_replication::Conditions;
use fogline_simulation::Asset;
use fogline_testkit::world::{Rig, Seam};
use fogline_world::{ActionId, Controls, Event, Player};
use glam::Vec3;

pub struct Site(pub Rig);

impl Deref for Site {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.0
    }
}

pub fn link(rtt_ms: u64) -> Conditions {
    Conditions { delay: Duration::from_millis(rtt_ms / 2), ..Conditions::default() }
}

pub fn crate_at(position: [f32; 3]) -> Body {
    Body::dynamic(Shape::cube(1.0)).at(position)
}

pub fn spawn(body: &Body, owner: &str) -> order::What {
    let body = Some(wire::put_whole_body(ObjectId::new(0, 0), body, body.start()));
    order::What::Spawn(order::Spawn { body, instance: 0, owner: owner.into() })
}

pub fn disturb(id: ObjectId, push: push::What) -> order::What {
    order::What::Disturb(order::Disturb { id: id.to_bits(), push: Some(Push { what: Some(push) }) })
}

pub fn impulse(id: ObjectId, impulse: Vec3) -> order::What {
    disturb(id, push::What::Impulse(push::Impulse { impulse: put_vector(impulse), point: None }))
}

pub fn teleport(id: ObjectId, to: [f32; 3]) -> order::What {
    disturb(id, push::What::Teleport(put_vector(to.into()).unwrap()))
}

pub fn orders(all: impl IntoIterator<Item = order::What>) -> What {
    orders_with(all, &[])
}

pub fn orders_with(all: impl IntoIterator<Item = order::What>, meshes: &[&Level]) -> What {
    let orders = all.into_iter().map(|what| Order { what: Some(what) }).collect();
    What::Orders(Orders { orders, meshes: meshes.iter().map(|mesh| mesh.bytes().clone()).collect() })
}

/// Two zones as soon as there are two players.
pub fn eager() -> Growth {
    Growth { max_zones: 2, players_per_part: 1, settle_ms: 100, ..Growth::defaults() }
}

impl Site {
    /// The ground, and `objects`.
    pub fn empty(rules: Rules, growth: Growth, starts: &[Vec3], objects: &[Body]) -> Self {
        let spec = fogline_testkit::world::spec(
            rules,
            growth,
            starts,
            &[&[fogline_testkit::world::ground()], objects].concat(),
        );
        Self(Rig::new(Instant::now(), spec, 1).unwrap())
    }

    /// With a player `p0`, `p1` and so on at each start, once all have landed.
    pub fn with(
        rules: Rules,
        growth: Growth,
        starts: &[[f32; 3]],
        objects: &[Body],
        link: Conditions,
    ) -> Self {
        let mut site =
            Self::empty(rules, growth, &starts.iter().copied().map(Vec3::from).collect::<Vec<_>>(), objects);
        (0..starts.len()).for_each(|at| _ = site.join(&format!("p{at}"), link));
        site.until("the players", |site| {
            site.clients.values().all(|client| client.player.status().confirmed_input > 0)
        });
        site.play(2.0);
        site
    }

    pub fn plain(starts: &[[f32; 3]], objects: &[Body], rtt_ms: u64) -> Self {
        Self::with(Rules::defaults(), Growth::defaults(), starts, objects, link(rtt_ms))
    }

    pub fn play(&mut self, seconds: f32) {
        self.run(Duration::from_secs_f32(seconds)).unwrap();
    }

    pub fn watch(&mut self, seam: &mut Seam, seconds: f32, mut steer: impl FnMut(&str, &mut Player)) {
        let seam = RefCell::new(seam);
        let drawn = &mut |session: &str, player: &mut Player| {
            seam.borrow_mut().drawn(session, player);
            steer(session, player);
        };
        self.run_with(
            Duration::from_secs_f32(seconds),
            &mut |id, partition| seam.borrow_mut().stepped(id, partition),
            drawn,
        )
        .unwrap();
    }

    /// Returns the seconds that it took.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) -> f32 {
        let began = self.now;
        while !is_done(self) {
            assert!(
                self.now < began + Duration::from_secs(30),
                "gave up waiting for {what}: {:?}",
                self.world_state.layout()
            );
            self.run(Duration::from_millis(4)).unwrap();
        }
        (self.now - began).as_secs_f32()
    }

    pub fn player(&mut self, at: usize) -> &mut Player {
        &mut self.clients.get_mut(&format!("p{at}")).unwrap().player
    }

    pub fn avatar(&mut self, at: usize) -> ObjectId {
        self.player(at).avatar().unwrap()
    }

    pub fn walk(&mut self, at: usize, x: f32, z: f32) -> u64 {
        self.player(at).steer(Controls::walking(x, z)).unwrap()
    }

    pub fn events(&mut self, at: usize) -> Vec<Event> {
        std::iter::from_fn(|| self.player(at).next_event()).collect()
    }

    #[track_caller]
    pub fn shown(&mut self, at: usize, id: ObjectId) -> Vec3 {
        self.player(at).motion(id).expect("it is in sight").pose.position
    }

    /// Where its one authority has it.
    #[track_caller]
    pub fn real(&self, id: ObjectId) -> Vec3 {
        let found: Vec<_> = self
            .partitions()
            .flat_map(|(.., partition)| partition.own())
            .filter(|(own, _)| *own == id)
            .collect();
        assert_eq!(found.len(), 1, "the authorities of {id}");
        found[0].1.pose.position
    }

    pub fn loose(&self) -> Vec<ObjectId> {
        self.world_state
            .entities()
            .filter(|entity| !entity.is_fixed() && !entity.is_avatar)
            .map(|entity| entity.id)
            .collect()
    }

    /// Waits out any hand-over, and then has exactly one authority for each object that moves.
    #[track_caller]
    pub fn assert_each_has_one_authority(&mut self) {
        self.until("each object to have one authority", |site| {
            let mut own: Vec<_> =
                site.partitions().flat_map(|(.., partition)| partition.own()).map(|(id, _)| id).collect();
            own.sort();
            site.world_state.entities().filter(|entity| !entity.is_fixed()).map(|entity| entity.id).eq(own)
        });
    }

    pub fn workers_in_use(&self) -> BTreeSet<String> {
        self.world_state.layout().partitions.iter().map(|partition| partition.worker.clone()).collect()
    }

    pub fn worker_of(&self, id: ObjectId) -> String {
        self.world_state.partition(self.world_state.entity(id).unwrap().partition).unwrap().worker.clone()
    }

    /// What the entry made, once it is in the log, or why it was refused.
    pub fn ask(&mut self, what: What) -> Result<Vec<ObjectId>, String> {
        let request = self.write(what);
        self.answer(request)
    }

    pub fn answer(&mut self, request: u64) -> Result<Vec<ObjectId>, String> {
        self.until("an outcome", |site| site.outcomes.contains_key(&request));
        let outcome = self.outcomes.remove(&request).unwrap();
        outcome.refusal.map_or(Ok(outcome.ids.into_iter().map(ObjectId::from_bits).collect()), Err)
    }

    #[track_caller]
    pub fn order(&mut self, order: order::What) -> Vec<ObjectId> {
        self.ask(orders([order])).unwrap()
    }

    /// It passes over the player's other events.
    #[track_caller]
    pub fn outcome(&mut self, at: usize, of: ActionId) -> Result<Option<ObjectId>, String> {
        let mut outcome = None;
        self.until("an action's outcome", |site| {
            outcome = std::iter::from_fn(|| site.player(at).next_event()).find_map(|event| match event {
                Event::Done { action, object, .. } if action == of => Some(Ok(object)),
                Event::Refused { action, reason, .. } if action == of => Some(Err(reason)),
                _ => None,
            });
            outcome.is_some()
        });
        outcome.unwrap()
    }
}

#[track_caller]
pub fn assert_near(value: f32, expected: f32, tolerance: f32) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}
