//! What one game may make a worker or a gateway hold and do.

use fogline_platform::{Bus, unix_ms};
use fogline_protocol::{bus::Directives, subjects};
use fogline_sdk::{Access, Body, Config, Engine, Event, GroupConfig, Level, Pin, Placement, Session, Shape};
use fogline_testkit::{
    client::{Backend, terrain_obj},
    servers::wait_for,
    stack::{KEY, OTHER_KEY, Stack},
};

use crate::{
    dev,
    player::{FRAME, Player},
    services,
};

/// Offloads an empty group and then fills it. Waits for an event whose text has `words`. The group names an engine of
/// its own, so the test does not simulate what the worker refuses.
fn fill_until_told(stack: &Stack, bodies: Vec<Body>, words: &str) {
    let mut session = Session::start(Config::new(stack.access())).unwrap();
    let group = session.add_physics(GroupConfig::new("heavy").pin(Pin::Remote).engine(Engine::Own)).unwrap();
    let mut bodies = Some(bodies);
    let told = wait_for(words, || {
        session.frame_with_busy(FRAME, FRAME / 10);
        while session.physics_mut(group).unwrap().next_order().is_some() {}
        if session.status(group).unwrap().placement != Placement::Local {
            for body in bodies.take().into_iter().flatten() {
                session.physics_mut(group).unwrap().spawn(body).unwrap();
            }
        }
        let mut events = std::iter::from_fn(|| session.next_event()).inspect(|event| eprintln!("{event}"));
        events.find(|event: &Event| event.to_string().contains(words))
    });
    told.unwrap();
}

#[test]
fn thousands_of_bodies_in_one_spot_end_only_their_own_lease() {
    let stack = dev(&[]);
    let mut neighbour = Player::offloaded(Access::api_key(stack.url(), OTHER_KEY));
    let heap = vec![Body::dynamic(Shape::cube(1.0)); 3_000];
    neighbour.meanwhile(|| fill_until_told(&stack, heap, "too many bodies overlap"));
    assert!(neighbour.is_remote());
}

#[test]
fn bodies_and_levels_past_a_games_share_of_memory_are_refused_and_given_back() {
    let stack = dev(&["--memory-budget-mib=40"]);
    let mut neighbour = Player::offloaded(Access::api_key(stack.url(), OTHER_KEY));
    let sleeper = |at: usize| {
        Body::dynamic(Shape::cube(1.0))
            .at([(at % 200) as f32 * 2.0, 0.0, (at / 200) as f32 * 2.0])
            .asleep(true)
    };
    let level = Level::from_obj(terrain_obj(300, 1).as_bytes()).unwrap();
    for bodies in [(0..20_000).map(sleeper).collect(), vec![Body::fixed(level)]] {
        neighbour
            .meanwhile(|| fill_until_told(&stack, bodies, "it has no memory for this: the game would hold"));
    }
    neighbour.until("the memory to come back", |_| {
        stack.metric("dev", "fogline_physics_worker_held_bytes") < Some(4e6)
    });
    assert!(neighbour.is_remote());
}

#[test]
fn a_body_is_refused_by_what_it_would_take_to_parse_and_the_client_can_read_why() {
    let stack = dev(&["--enable-worlds", "--memory-budget-mib=40"]);
    let backend = Backend::new(&stack.url(), KEY);
    let tiny_objects = |count| format!(r#"{{"objects": [{}{{}}]}}"#, r#"{"a":0},"#.repeat(count));
    let (status, problem) = backend.upload("POST", "/worlds", &tiny_objects(100_000)).unwrap();
    assert!(
        status == 429 && problem["detail"].as_str().unwrap().contains("--memory-budget-mib"),
        "{problem}"
    );
    assert_eq!(backend.upload("POST", "/worlds", &tiny_objects(2_000_000)).unwrap().0, 413);
}

#[tokio::test]
async fn a_clock_that_is_far_from_the_hubs_is_reported() {
    let Some(mut stack) = services() else { return };
    stack.server("decision").kill();
    let bus = Bus::nats(&stack.server("nats").url("nats")).await.unwrap();
    while stack.metric("gateway", "fogline_gateway_clock_skew_seconds") < Some(89.0) {
        bus.publish(
            &subjects::directives("hub"),
            &Directives { unix_ms: unix_ms() - 90_000, ..Directives::default() },
        );
        tokio::time::sleep(FRAME).await;
    }
    wait_for("a warning", || {
        stack.server("gateway").log().contains("s ahead of the decision engine's").then_some(())
    })
    .unwrap();
}
