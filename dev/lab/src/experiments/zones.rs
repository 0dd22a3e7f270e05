//! A world's seam, and how a player's traffic grows with the world. Both run the real partitions, controller and
//! players in virtual time.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fogline_protocol::world::{Growth, Order, Orders, Rules, entry::What, order};
use fogline_replication::Conditions;
use fogline_sdk::{Body, Shape, Vec3};
use fogline_testkit::world::{RandomWalker, Rig, Seam, ground, scattered, spec};
use fogline_world::Player;
use serde_json::{Map, Value, json};

use super::worst;

/// The ground for each player, in square metres, which puts about 25 within the usual interest radius.
const GROUND_EACH: f32 = 200.0;
const SETTLING: Duration = Duration::from_secs(6);
const STAGE: Duration = Duration::from_secs(8);

/// A world, and a random walker to steer each of its players.
struct TestWorld {
    rig: Rig,
    walkers: HashMap<String, RandomWalker>,
}

impl TestWorld {
    fn open(
        rules: Rules,
        growth: Growth,
        players: usize,
        side: f32,
        objects: &[Body],
        link: Conditions,
        seed: u64,
    ) -> Result<Self> {
        let spec = spec(rules, growth, &scattered(players, side, seed), &[&[ground()], objects].concat());
        let walkers: HashMap<_, _> =
            (0..players).map(|at| (at.to_string(), RandomWalker::new(side, seed + at as u64))).collect();
        let mut test_world = Self { rig: Rig::new(Instant::now(), spec, seed)?, walkers };
        for at in 0..players {
            _ = test_world.rig.join(&at.to_string(), link);
        }
        test_world.play(SETTLING, None).map(|()| test_world)
    }

    fn play(&mut self, time: Duration, seam: Option<&mut Seam>) -> Result<()> {
        let seam = RefCell::new(seam);
        let frame = self.rig.frame.as_secs_f32();
        let drawn = &mut |session: &str, player: &mut Player| {
            match seam.borrow_mut().as_mut() {
                Some(seam) => seam.drawn(session, player),
                None => std::iter::from_fn(|| player.next_event()).for_each(drop),
            }
            if let Some(walker) = self.walkers.get_mut(session) {
                walker.steer(player, frame);
            }
        };
        Ok(self.rig.run_with(
            time,
            &mut |id, partition| {
                if let Some(seam) = seam.borrow_mut().as_mut() {
                    seam.stepped(id, partition);
                }
            },
            drawn,
        )?)
    }
}

fn link(rtt_ms: u64, loss: f64) -> Conditions {
    Conditions { delay: Duration::from_millis(rtt_ms) / 2, loss, ..Conditions::default() }
}

/// Twenty players push crates about, all in sight of each other, while their world is split, merged, mirrored and
/// merged again.
fn seam(link: Conditions, seed: u64) -> Result<Value> {
    let crate_at = |at: Vec3| Body::dynamic(Shape::cube(1.0)).at(at + Vec3::Y * 2.0).linear_damping(1.0);
    let crates: Vec<_> = scattered(100, 40.0, seed + 1).into_iter().map(crate_at).collect();
    let rules = Rules { interest_radius_m: 200.0, ..Rules::defaults() };
    let mut test_world = TestWorld::open(rules, Growth::defaults(), 20, 40.0, &crates, link, seed)?;
    let mut seam = Seam::default();
    let entities = |rig: &Rig| {
        BTreeSet::from_iter(
            rig.world_state.entities().filter(|entity| !entity.is_fixed()).map(|entity| entity.id),
        )
    };
    let first = entities(&test_world.rig);
    let busy = Growth { players_per_part: 2, settle_ms: 300, ..Growth::defaults() };
    for (growth, parts) in
        [(Growth { max_zones: 4, ..busy }, 4), (busy, 1), (Growth { max_mirrors: 3, ..busy }, 3), (busy, 1)]
    {
        test_world.rig.write(What::Orders(Orders {
            orders: vec![Order { what: Some(order::What::Grow(growth)) }],
            ..Orders::default()
        }));
        test_world.play(STAGE, Some(&mut seam))?;
        ensure!(
            test_world.rig.world_state.layout().partitions.len() == parts,
            "the world did not come to {parts} parts"
        );
    }
    let held: Vec<_> =
        test_world.rig.partitions().flat_map(|(.., partition)| partition.own()).map(|(id, _)| id).collect();
    let [after, otherwise] = seam.worst().map(|metres| metres.map(|metres| metres * 100.0));
    let distinct = BTreeSet::from_iter(held.clone());
    Ok(json!({
        "seam_cm": after,
        "without_hand_over_cm": otherwise,
        "hand_overs": seam.hand_overs,
        "lost": first.difference(&distinct).count() + seam.departures,
        "doubled": held.len() - distinct.len(),
        "frames_that_waited": seam.waits,
    }))
}

/// Returns the kbit/s that a player receives, with the packets' overhead, and how many others it has in sight.
fn traffic(players: usize, seed: u64) -> Result<[f64; 2]> {
    let rules = Rules { max_players: players as u32, ..Rules::defaults() };
    let growth = Growth { max_zones: 16, settle_ms: 300, ..Growth::defaults() };
    let side = (players as f32 * GROUND_EACH).sqrt();
    let mut test_world = TestWorld::open(rules, growth, players, side, &[], link(50, 0.0), seed)?;
    let bytes = |rig: &Rig| rig.clients.values().map(|client| client.bytes[0]).sum::<u64>();
    let before = bytes(&test_world.rig);
    test_world.play(STAGE, None)?;
    let seen: usize =
        test_world.rig.clients.values().map(|client| client.player.motions().count().saturating_sub(2)).sum();
    Ok([(bytes(&test_world.rig) - before) as f64 * 8e-3 / STAGE.as_secs_f64(), seen as f64]
        .map(|total| total / players as f64))
}

pub(super) fn run(players: usize, seed: u64) -> Result<Value> {
    let links = [
        ("rtt_2ms", link(2, 0.0)),
        ("rtt_40ms_loss_1", link(40, 0.01)),
        ("rtt_150ms_loss_5", link(150, 0.05)),
    ];
    let seams = links
        .into_iter()
        .map(|(name, link)| Ok((name.into(), seam(link, seed)?)))
        .collect::<Result<Map<_, _>>>()?;
    let [few_kbps, few_seen] = traffic(players, seed)?;
    let [many_kbps, many_seen] = traffic(10 * players, seed)?;
    Ok(json!({
        "seam_cm": worst(&seams, "seam_cm", f64::max),
        "lost": worst(&seams, "lost", f64::max),
        "doubled": worst(&seams, "doubled", f64::max),
        "bandwidth_growth": many_kbps / few_kbps - 1.0,
        "links": seams,
        "few": { "players": players, "kbps_each": few_kbps, "others_in_sight": few_seen },
        "many": { "players": 10 * players, "kbps_each": many_kbps, "others_in_sight": many_seen },
    }))
}
