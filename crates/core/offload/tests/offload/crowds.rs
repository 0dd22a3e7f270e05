//! A crowd through hand-overs and killed workers, in virtual time.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_crowd::{
    Agent, Command, Crowd, Event, Goal, Link, LinkId, NavMesh, Obstacle, ObstacleId, PathRequest,
};
use fogline_lease::Notice;
use fogline_protocol::ObjectId;
use fogline_replication::Conditions;
use fogline_testkit::offload::Rig;
use glam::Vec3;

use crate::scenes::FRAME;

const LANES: u32 = 12;
const SPEED: f32 = 3.5;

/// Each agent has a lane of its own, with a block in the middle.
fn lanes() -> NavMesh {
    let lane = "....................\n.........@@.........\n....................\n@@@@@@@@@@@@@@@@@@@@\n";
    NavMesh::from_grid(
        format!("height {}\nwidth 20\nmap\n{}", 4 * LANES, lane.repeat(LANES as usize)).as_bytes(),
    )
    .unwrap()
}

fn ends(lane: u32) -> [Vec3; 2] {
    [19.0 - lane as f32 / 2.0, 1.0].map(|x| Vec3::new(x, 0.0, 4.0 * lane as f32 + 1.5))
}

#[test]
fn goals_progress_and_requests_outlast_every_hand_over_and_kill() {
    let (mesh, mut moves) = (lanes(), [0, 0]);
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delay = Duration::from_millis(random.u64(1..60));
        let conditions = Conditions { delay, jitter: delay / 5, loss: 0.05, ..Conditions::default() };
        let mut game = Rig::<Crowd>::new(Instant::now(), 60, conditions, seed);
        game.owner.issue(Command::SetMesh(mesh.clone())).unwrap();
        game.owner
            .issue(Command::AddObstacle(ObstacleId(0), Obstacle::cuboid([5.0, 1.0, 1.5], [1.0, 2.0, 3.0])))
            .unwrap();
        for lane in 0..LANES {
            let goal = if lane < 3 { Goal::GoTo(ends(lane)[0]) } else { Goal::Patrol(ends(lane).into()) };
            game.owner.issue(Command::Add(ObjectId::new(lane, 0), Agent::at(ends(lane)[1]).into())).unwrap();
            game.owner.issue(Command::SetGoal(ObjectId::new(lane, 0), goal)).unwrap();
        }
        let (mut stories, mut answers, mut asked) = (BTreeMap::<_, String>::new(), Vec::new(), 0);
        for frame in 0..2_700 {
            match random.u32(..150) {
                _ if frame > 2_400 => {}
                0 | 1 => _ = game.offload(random.bool()),
                2 => game.owner.take_back(),
                3 => game.kill(game.owner.status().epoch),
                4..10 => {
                    let [to, from] = ends(5);
                    game.owner
                        .issue(Command::Plan(
                            asked,
                            PathRequest { from, to, radius: 0.4, routing: Default::default() },
                        ))
                        .unwrap();
                    asked += 1;
                }
                _ => {}
            }
            if frame == 1_200 {
                game.owner.issue(Command::RemoveObstacle(ObstacleId(0))).unwrap();
            }
            let before: Vec<_> =
                game.owner.viewer().motions().map(|(id, motion)| (id, motion.pose.position)).collect();
            game.frame(FRAME);
            let place = |game: &Rig<Crowd>, id| game.owner.viewer().motion(id).unwrap().pose.position;
            assert!(
                before.iter().all(|(id, then)| place(&game, *id).distance(*then) < SPEED / 30.0 + 0.05),
                "seed {seed}"
            );
            while let Some(event) = game.owner.next_event() {
                match event {
                    Event::Planned(request, route) => {
                        answers.push((request, route.map(|route| route.waypoints.len())))
                    }
                    Event::Traversed(..) => panic!("there is no link"),
                    Event::Advanced(id, progress) => {
                        let story = stories.entry(id.index()).or_default();
                        story.push(if progress.is_blocked { 'n' } else { 'a' });
                        assert_eq!(
                            story.matches('a').count(),
                            progress.arrivals as usize,
                            "seed {seed}, {id}"
                        );
                        let goal = ends(id.index() as u32)[(progress.arrivals as usize + 1) % 2];
                        assert!(
                            progress.is_blocked || place(&game, id).distance(goal) < 1.5,
                            "seed {seed}, {id}"
                        );
                    }
                }
            }
        }
        assert_eq!([&stories[&0], &stories[&1], &stories[&2]], ["na", "a", "a"], "seed {seed}");
        assert!(
            (3..LANES as usize).all(|lane| stories[&lane].len() >= 6 && !stories[&lane].contains('n')),
            "{stories:?}"
        );
        answers.sort();
        assert_eq!(answers, (0..asked).map(|request| (request, Some(4))).collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(game.uploads(), 1);
        for notice in &game.notices {
            moves[0] += usize::from(matches!(notice, Notice::Committed { .. }));
            moves[1] += usize::from(matches!(notice, Notice::FellBack { .. }));
        }
    }
    assert!(moves[0] > 100 && moves[1] > 20, "{moves:?}");
}

#[test]
fn a_hushed_lease_sends_a_few_packets_a_second_yet_takes_a_flood_of_requests() {
    let conditions = Conditions { delay: Duration::from_millis(20), loss: 0.02, ..Conditions::default() };
    let [loud, hushed] = [false, true].map(|is_low_rate| {
        let mut game = Rig::<Crowd>::new(Instant::now(), 60, conditions, 1);
        game.owner.is_low_rate = is_low_rate;
        game.owner.issue(Command::SetMesh(lanes())).unwrap();
        // An agent on patrol keeps the lease from being idle.
        let agent = ObjectId::new(0, 0);
        game.owner.issue(Command::Add(agent, Agent::at(ends(0)[1]).into())).unwrap();
        game.owner.issue(Command::SetGoal(agent, Goal::Patrol(ends(0).into()))).unwrap();
        let (epoch, [to, from]) = (game.offload(false).unwrap(), ends(5));
        (0..600).for_each(|_| game.frame(FRAME));
        let idle = game.owner.status().link.unwrap();
        (0..5_000).for_each(|id| {
            game.owner
                .issue(Command::Plan(id, PathRequest { from, to, radius: 0.4, routing: Default::default() }))
                .unwrap()
        });
        (0..240).for_each(|_| game.frame(FRAME));
        let events = std::iter::from_fn(|| game.owner.next_event());
        let answers = events.filter(|event| matches!(event, Event::Planned(..))).count();
        assert_eq!((answers, game.owner.status().epoch), (5_000, epoch));
        idle.packets_sent + idle.packets_received
    });
    assert!(hushed < 110 && 3 * hushed < loud, "{hushed} packets, against {loud}");
}

#[test]
fn a_hand_over_or_a_kill_in_the_middle_of_a_link_loses_no_agent_and_tells_each_event_once() {
    // Each lane is cut by a chasm, which a slow jump crosses. So half the agents are in the air at any time.
    let rows = "......@@@@......\n......@@@@......\n@@@@@@@@@@@@@@@@\n".repeat(LANES as usize);
    let mesh = NavMesh::from_grid(format!("height {}\nwidth 16\nmap\n{rows}", 3 * LANES).as_bytes()).unwrap();
    let at = |x: f32, lane: u32| Vec3::new(x, 0.0, 3.0 * lane as f32 + 1.0);
    let mut moves_in_the_air = [0, 0];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delay = Duration::from_millis(random.u64(1..100));
        let conditions = Conditions { delay, jitter: delay / 5, loss: 0.05, ..Conditions::default() };
        let mut game = Rig::<Crowd>::new(Instant::now(), 60, conditions, seed);
        game.owner.issue(Command::SetMesh(mesh.clone())).unwrap();
        for lane in 0..LANES {
            let duration = Some(Duration::from_millis(1_200 + 150 * u64::from(lane)));
            let link =
                Link::new(at(5.9, lane), at(10.1, lane)).is_two_way(true).arc_height(1.0).duration(duration);
            let id = ObjectId::new(lane, 0);
            game.owner.issue(Command::AddLink(LinkId(lane), link.into())).unwrap();
            game.owner.issue(Command::Add(id, Agent::at(at(3.0, lane)).into())).unwrap();
            game.owner
                .issue(Command::SetGoal(id, Goal::Patrol([at(13.0, lane), at(3.0, lane)].into())))
                .unwrap();
        }
        let mut stories = BTreeMap::<_, String>::new();
        for _ in 0..2_400 {
            match random.u32(..150) {
                0 | 1 => _ = game.offload(random.bool()),
                2 => game.owner.take_back(),
                3 => game.kill(game.owner.status().epoch),
                _ => {}
            }
            let before: Vec<_> =
                game.owner.viewer().motions().map(|(id, motion)| (id, motion.pose.position)).collect();
            game.frame(FRAME);
            let place = |game: &Rig<Crowd>, id| game.owner.viewer().motion(id).unwrap().pose.position;
            for (id, then) in &before {
                assert!(
                    place(&game, *id).distance(*then) < 0.3,
                    "seed {seed}, {id}: {then} to {}",
                    place(&game, *id)
                );
            }
            let is_any_in_the_air = before.iter().any(|(_, place)| place.y > 0.5);
            for notice in std::mem::take(&mut game.notices).iter().filter(|_| is_any_in_the_air) {
                moves_in_the_air[0] += usize::from(matches!(notice, Notice::Committed { .. }));
                moves_in_the_air[1] += usize::from(matches!(notice, Notice::FellBack { .. }));
            }
            while let Some(event) = game.owner.next_event() {
                let (id, code) = match event {
                    Event::Traversed(id, traversal) => (id, if traversal.is_under_way() { '(' } else { ')' }),
                    Event::Advanced(id, progress) => (id, if progress.is_blocked { 'n' } else { 'a' }),
                    Event::Planned(..) => panic!("there is no request"),
                };
                stories.entry(id).or_default().push(code);
            }
        }
        assert_eq!(stories.len(), LANES as usize);
        for (id, story) in stories {
            assert!(story.len() >= 15 && "()a".repeat(99).starts_with(&story), "seed {seed}, {id}: {story}");
        }
    }
    assert!(moves_in_the_air[0] > 100 && moves_in_the_air[1] > 20, "{moves_in_the_air:?}");
}
