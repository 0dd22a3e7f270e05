//! AI groups and split groups, through the SDK, on real workers.

use fogline_sdk::{
    Access, Agent, AgentKind, AiEvent, AiGroup, Area, AreaCosts, BakeSettings, Body, Config, Engine, Error,
    Goal, GroupConfig, GroupId, Layers, Level, Link, Mode, NavMesh, NavMeshBuilder, ObjectId, Obstacle, Pin,
    Placement, Pose, Ray, Routing, Shape, Vec3,
};
use fogline_testkit::stack::{KEY, Stack};

use crate::{
    commands::{run, seconds},
    dev,
    player::{FRAME, Player},
    services,
};

/// Two rooms, with a door in each of the first and last rows of the wall between.
const ROOMS: &str = "height 5\nwidth 9\nmap\n.........\n....@....\n....@....\n....@....\n.........\n";
const WEST: Vec3 = Vec3::new(1.5, 0.0, 2.0);
const EAST: Vec3 = Vec3::new(7.5, 0.0, 2.0);

/// A player whose own group stays in the game, with a crowd.
struct Town {
    player: Player,
    crowd: GroupId,
    heard: Vec<AiEvent>,
}

impl Town {
    fn new(access: Access, mode: Mode, pin: Pin) -> Self {
        let (mut player, mesh) =
            (Player::new(access, Pin::Local), NavMesh::from_grid(ROOMS.as_bytes()).unwrap());
        let crowd = player.session.add_ai(GroupConfig::new("crowd").mode(mode).pin(pin), &mesh).unwrap();
        Self { player, crowd, heard: Vec::new() }
    }

    fn ai(&mut self) -> &mut AiGroup {
        self.player.session.ai_mut(self.crowd).unwrap()
    }

    fn send(&mut self, from: Vec3, goal: Goal) -> ObjectId {
        let agent = self.ai().spawn(Agent::at(from).tag(7)).unwrap();
        self.ai().set_goal(agent, goal).unwrap();
        agent
    }

    #[track_caller]
    fn until_placed(&mut self, is_remote: bool) {
        let crowd = self.crowd;
        self.player.until("a move", |player| {
            (player.session.status(crowd).unwrap().placement != Placement::Local) == is_remote
        });
    }

    #[track_caller]
    fn next_event(&mut self) -> AiEvent {
        self.player.until("an event", |player| {
            self.heard.extend(player.session.ai_mut(self.crowd).unwrap().next_event());
            !self.heard.is_empty()
        });
        self.heard.remove(0)
    }

    #[track_caller]
    fn arrives(&mut self, who: ObjectId, nth: u32, place: Vec3) {
        let event = self.next_event();
        assert!(
            matches!(event, AiEvent::Arrived { agent, count, .. } if (agent, count) == (who, nth)),
            "{event:?}"
        );
        assert!(self.ai().pose(who).unwrap().position.distance(place) < 1.0);
    }
}

fn patrol_goes_on_through_a_drain_and_a_kill(mut stack: Stack, mode: Mode) {
    let mut town = Town::new(stack.access(), mode, Pin::Remote);
    let guard = town.send(WEST, Goal::Patrol([EAST, WEST].into()));
    town.until_placed(true);
    town.arrives(guard, 1, EAST);
    // Events wait to be read, so the agent is elsewhere by then.
    let next = |town: &mut Town, nth: u32| {
        assert!(matches!(town.next_event(), AiEvent::Arrived { count, .. } if count == nth))
    };
    town.player.meanwhile(|| {
        stack.add("second", "ai-worker", &[]).and_then(|()| stack.wait_for_workers(3)).unwrap()
    });
    stack.server("ai-worker").terminate().unwrap();
    town.player.until_told("its last worker is shutting down");
    next(&mut town, 2);
    stack.server("second").kill();
    town.until_placed(false);
    next(&mut town, 3);
    town.player.meanwhile(|| stack.server("second").restart().unwrap());
    town.until_placed(true);
    (4..=6).for_each(|nth| next(&mut town, nth));
    assert_eq!(stack.metric("second", "fogline_ai_worker_leases"), Some(1.0));
}

#[test]
fn a_whole_crowd_outlasts_its_workers() {
    services().into_iter().for_each(|stack| patrol_goes_on_through_a_drain_and_a_kill(stack, Mode::Full));
}

#[test]
fn a_part_of_a_crowd_outlasts_its_workers() {
    services().into_iter().for_each(|stack| patrol_goes_on_through_a_drain_and_a_kill(stack, Mode::Partial));
}

#[test]
fn a_crowd_outlasts_the_workers_that_plan_for_it() {
    services().into_iter().for_each(|stack| patrol_goes_on_through_a_drain_and_a_kill(stack, Mode::Paths));
}

#[test]
fn doors_and_path_requests_work_in_every_mode() {
    let stack = dev(&[]);
    for mode in [Mode::Full, Mode::Partial, Mode::Paths] {
        let mut town = Town::new(stack.access(), mode, Pin::Remote);
        town.until_placed(true);
        let [_, far] = [0.5, 4.5]
            .map(|z| town.ai().add_obstacle(Obstacle::cuboid([4.5, 1.0, z], [0.2, 2.0, 1.0])).unwrap());
        let agent = town.send(WEST, Goal::GoTo(EAST));
        assert!(matches!(town.next_event(), AiEvent::NoPath { .. }), "{mode:?}");
        town.ai().remove_obstacle(far).unwrap();
        let asked = town.ai().request_path(WEST, EAST, 0.25).unwrap();
        let AiEvent::Path { request, points: Some(points), .. } = town.next_event() else {
            panic!("{mode:?}")
        };
        assert!(request == asked && points[1].distance(Vec3::new(3.75, 0.0, 4.25)) < 0.01, "{points:?}");
        town.arrives(agent, 1, EAST);
        assert_eq!((town.ai().goal(agent).cloned(), town.ai().tag(agent)), (Some(Goal::GoTo(EAST)), Some(7)));
    }
}

#[test]
fn in_paths_mode_the_routes_come_from_the_worker_and_the_walking_does_not() {
    let Some(mut stack) = services() else { return };
    let mut town = Town::new(stack.access(), Mode::Paths, Pin::Remote);
    town.until_placed(true);
    stack.server("ai-worker").kill();
    let agents = [town.send(WEST, Goal::GoTo(EAST)), town.send(EAST, Goal::GoTo(EAST + Vec3::Z * 2.0))];
    let is_walking = |town: &mut Town| {
        agents.map(|agent| town.ai().motion(agent).is_some_and(|motion| !motion.is_at_rest()))
    };
    // The game takes a second to miss its worker. Only the agent that needs no route is off by then.
    (0..8).for_each(|_| town.player.frame());
    assert_eq!(is_walking(&mut town), [false, true]);
    town.next_event();
    town.arrives(agents[0], 1, EAST);
}

#[test]
fn a_slow_game_asks_for_a_planner_only_once_it_has_much_to_plan() {
    let stack = dev(&[]);
    let mut town = Town::new(stack.access(), Mode::Paths, Pin::Auto);
    town.player.pace = (3 * FRAME, 3 * FRAME);
    town.send(WEST, Goal::Patrol([EAST, WEST].into()));
    town.player.play(5.0);
    assert_eq!(town.player.session.status(town.crowd).unwrap().placement, Placement::Local);
    let crowd = town.crowd;
    town.player.until("a worker", |player| {
        // These fill the planner's budget on any machine, so some may be refused.
        for _ in 0..2_000 {
            _ = player.session.ai_mut(crowd).unwrap().request_path(WEST, EAST, 0.4);
        }
        player.session.status(crowd).unwrap().placement != Placement::Local
    });
}

#[test]
fn an_event_of_a_goal_that_has_been_replaced_is_not_told() {
    let mut town = Town::new(Access::offline(), Mode::Full, Pin::Local);
    let agent = town.send(WEST, Goal::GoTo(WEST));
    town.player.play(0.2);
    town.ai().set_goal(agent, Goal::GoTo(EAST)).unwrap();
    town.arrives(agent, 1, EAST);
}

#[test]
fn a_partial_group_keeps_its_old_boxes_and_they_carry_its_new_ones() {
    let stack = dev(&[]);
    let mut player = Player::with(Config::new(stack.access()), GroupConfig::new("test").mode(Mode::Partial));
    let cube = |y| Body::dynamic(Shape::cube(1.0)).at([0.0, y, 0.0]);
    let old = player.physics().spawn(cube(0.5)).unwrap();
    player.session.pin(player.group, Pin::Remote).unwrap();
    player.until_remote();
    let new = player.physics().spawn(cube(2.5)).unwrap();
    player.play(2.0);
    let height = |player: &mut Player, id| player.physics().pose(id).unwrap().position.y;
    assert!((height(&mut player, new) - 1.5).abs() < 0.1 && (height(&mut player, old) - 0.5).abs() < 0.1);
    assert_eq!(player.physics().cast_ray(Ray::new([0.0, 9.0, 0.0], Vec3::NEG_Y)).unwrap().unwrap().id, new);
    assert_eq!(player.session.status(player.group).unwrap().objects, 4);

    // The old box is the game's. The new one is the worker's, so its move is at first a guess.
    player.physics().teleport(old, [9.0, 0.5, 0.0]).unwrap();
    player.physics().teleport(new, [9.0, 3.0, 0.0]).unwrap();
    player.frame();
    assert_eq!([old, new].map(|id| player.physics().pose(id).unwrap().position.x > 8.0), [true, true]);
    assert_eq!([old, new].map(|id| player.session.is_confirmed(player.group, id).unwrap()), [true, false]);
    player.play(2.0);
    drop(stack);
    player.until_local();
    player.play(1.0);
    assert!((height(&mut player, new) - 1.5).abs() < 0.1, "{}", height(&mut player, new));
}

#[test]
fn a_group_of_the_wrong_kind_or_mode_is_refused() {
    let mut town = Town::new(Access::offline(), Mode::Full, Pin::Auto);
    let (mesh, session, config) =
        (town.ai().navmesh().clone(), &mut town.player.session, || GroupConfig::new("other"));
    assert!(matches!(session.physics(town.crowd), Err(Error::WrongKind { kind: "ai", .. })));
    assert!(matches!(session.ai_mut(town.player.group), Err(Error::WrongKind { kind: "physics", .. })));
    for (refused, cause) in [
        (session.add_physics(config().mode(Mode::Paths)), "only an AI group"),
        (session.add_physics(config().mode(Mode::Partial).engine(Engine::Own)), "own engine"),
        (session.add_ai(config().engine(Engine::Own), &mesh), "own engine"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn play_runs_each_scene_in_each_mode_and_on_a_grid_map() {
    let (stack, folder) = (dev(&[]), tempfile::tempdir().unwrap());
    let field = format!("height 20\nwidth 20\nmap\n@{}", &(".".repeat(20) + "\n").repeat(20)[1..]);
    std::fs::write(folder.path().join("field.map"), field).unwrap();
    let common = format!(
        "play --gateway {} --api-key {KEY} --objects 30 --spawn-rate 30 --seconds 3 --placement remote --report report.json",
        stack.url()
    );
    for flags in [
        "--scene crowd",
        "--scene crowd --mode partial --level field.map",
        "--scene crowd --mode paths",
        "--mode partial --level field.map",
    ] {
        run(folder.path(), &format!("{common} {flags}")).unwrap();
        let last = &seconds(folder.path())[2];
        assert!(
            last["objects"] == 30 && last["inside_walls"] == 30 && last["placement"] == "cloud",
            "{flags}: {last}"
        );
        assert!(last["moving"].as_u64() > Some(10), "{flags}: {last}");
    }
    assert!(run(folder.path(), &format!("{common} --mode paths")).unwrap_err().contains("only an AI group"));
    let crammed = run(
        folder.path(),
        "play --placement local --scene crowd --objects 900 --level field.map --seconds 1",
    );
    assert!(crammed.unwrap_err().contains("has room for about"));
}

#[test]
fn costs_links_a_changed_level_and_avoided_bodies_give_the_same_walk_in_each_mode_and_place() {
    let stack = dev(&[]);
    let slab = Level::from_heights(&[[0.0; 2]; 2], 6.0, 6.0).unwrap();
    let (from, to) = (Vec3::new(1.0, 0.0, 0.0), Vec3::new(9.0, 0.0, 0.0));
    for (mode, pin) in [
        (Mode::Full, Pin::Local),
        (Mode::Full, Pin::Remote),
        (Mode::Partial, Pin::Remote),
        (Mode::Paths, Pin::Remote),
    ] {
        let mut town = Town::new(stack.access(), mode, pin);
        town.until_placed(pin == Pin::Remote);
        // This path is asked for on the first mesh, and read after that has been replaced.
        let request = town.ai().request_path(WEST, Vec3::new(2.5, 0.0, 2.0), 0.4).unwrap();
        town.player.play(0.7);
        let mut builder = NavMeshBuilder::new(&BakeSettings::default()).unwrap();
        builder.add_level(&slab, Pose::default(), Area::GROUND).unwrap();
        builder.add_level(&slab, Pose::at(Vec3::X * 8.0), Area(1)).unwrap();
        town.ai().set_navmesh(&builder.bake().unwrap()).unwrap();
        let AiEvent::Path { request: answered, points: Some(points), .. } = town.next_event() else {
            panic!("no path")
        };
        assert!(answered == request && points[0].distance(WEST) < 0.01, "{points:?}");

        let ladder = Link::new([2.5, 0.0, 0.0], [5.5, 0.0, 0.0]).duration(Some(FRAME * 10)).area(Area(2));
        let link = town.ai().add_link(ladder).unwrap();
        town.ai().set_costs(AgentKind(0), AreaCosts::default().forbid(Area(2))).unwrap();
        let agent = town.send(from, Goal::GoTo(to));
        assert!(matches!(town.next_event(), AiEvent::NoPath { .. }));
        town.ai().set_routing(agent, Routing::default().kind(AgentKind(1))).unwrap();
        assert!(
            matches!(town.next_event(), AiEvent::LinkStarted { link: taken, .. } if taken == link),
            "{mode:?}"
        );
        assert!(matches!(
            [town.next_event(), town.next_event()],
            [AiEvent::LinkEnded { .. }, AiEvent::Arrived { .. }]
        ));

        let physics = town.player.session.add_physics(GroupConfig::new("crates").pin(pin)).unwrap();
        let barrier = Body::kinematic(Shape::cuboid([0.5, 2.0, 8.0])).at([7.0, 1.0, 0.0]);
        town.player.session.physics_mut(physics).unwrap().spawn(barrier).unwrap();
        town.player.session.avoid_bodies(town.crowd, physics, Layers::ALL).unwrap();
        builder.add_level(&slab, Pose::at(Vec3::X * 4.0), Area::GROUND).unwrap();
        town.ai().set_navmesh(&builder.bake().unwrap()).unwrap();
        let crowd = town.crowd;
        town.player.until("the barrier to be cut", |player| {
            player.session.ai(crowd).unwrap().query(0.4, Routing::default()).unwrap().path(to, from).is_err()
        });
        town.ai().set_goal(agent, Goal::GoTo(from)).unwrap();
        assert!(matches!(town.next_event(), AiEvent::NoPath { .. }), "{mode:?}");
        town.player.session.remove_group(physics).unwrap();
        assert!(matches!(town.next_event(), AiEvent::Arrived { .. }), "{mode:?}");
    }
}
