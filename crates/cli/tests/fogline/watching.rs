//! A dedicated server's group, and players who watch it.

use fogline_sdk::{
    Access, Body, Config, Event, GroupConfig, Layers, Mode, ObjectId, Pin, Session, Shape, WatchEvent,
    WatchId,
};
use fogline_testkit::stack::{OTHER_KEY, Stack};

use crate::{
    dev,
    player::{FRAME, Player, SPEED},
    services,
};

struct Watcher {
    session: Session,
    id: WatchId,
    glided: f32,
}

impl Watcher {
    fn new(access: Access, pass: &str) -> Self {
        let mut session = Session::start(Config::new(access)).unwrap();
        Self { id: session.watch(pass).unwrap(), session, glided: 0.0 }
    }

    /// Each frame checks that the glider, once it is on screen, stays there and does not go back.
    fn frame(&mut self, glider: ObjectId) -> &mut Self {
        self.session.frame(FRAME);
        let glided = self.session.watched(self.id).unwrap().pose(glider).map_or(0.0, |pose| pose.position.x);
        assert!(glided > self.glided - 0.05, "from {} to {glided}", self.glided);
        self.glided = glided;
        self
    }

    /// Until it has been shown a second of what the server has yet to simulate.
    #[track_caller]
    fn keep_up(&mut self, server: &mut Player) {
        let (glider, goal) = (server.glider, server.glided() + SPEED);
        server.until("the watcher", |_| self.frame(glider).glided > goal);
        assert!(self.session.watched(self.id).unwrap().is_live());
    }
}

fn server(stack: &Stack) -> (Player, String) {
    let mut server =
        Player::with(Config::new(stack.access()), GroupConfig::new("arena").pin(Pin::Local).watchable());
    server.until("a pass", |server| server.session.pass(server.group).unwrap().is_some());
    let pass = server.session.pass(server.group).unwrap().unwrap();
    (server, pass)
}

fn relayed_to_games(stack: &Stack) -> f64 {
    stack.metric("gateway", "fogline_gateway_datagrams_total{direction=\"to_game\"}").unwrap()
}

#[test]
fn a_player_watches_a_servers_group_in_the_server_on_a_worker_and_after_that_is_killed() {
    let Some(mut stack) = services() else { return };
    let (mut server, pass) = server(&stack);
    let (mut watcher, glider) = (Watcher::new(stack.access(), &pass), server.glider);
    watcher.keep_up(&mut server);
    server.session.pin(server.group, Pin::Remote).unwrap();
    server.until("a worker", |server| (watcher.frame(glider), server.is_remote()).1);
    watcher.keep_up(&mut server);

    server.physics().report_contacts(Layers::ALL, 1.0).unwrap();
    let dropped = server.physics().spawn(Body::dynamic(Shape::cube(1.0)).at([0.0, 3.0, 0.0])).unwrap();
    server.until("the watcher to hear of the blow", |_| {
        let id = watcher.frame(glider).id;
        matches!(watcher.session.watched_mut(id).unwrap().next_event(), Some(WatchEvent::Physics(_)))
    });
    assert!(watcher.session.watched(watcher.id).unwrap().pose(dropped).unwrap().position.y < 1.0);

    // The stream does not pass through the server, so it flows while the server runs no frame.
    let before = relayed_to_games(&stack);
    let glided = watcher.glided;
    for _ in 0..20 {
        std::thread::sleep(FRAME);
        watcher.frame(glider);
    }
    assert!(watcher.glided > glided + 0.1 && relayed_to_games(&stack) > before);

    stack.server("physics-worker").kill();
    server.until_local();
    watcher.glided = 0.0;
    watcher.keep_up(&mut server);
}

#[test]
fn a_player_follows_the_group_to_another_site() {
    let Some(mut stack) = or_edge() else { return };
    let (mut server, pass) = server(&stack);
    let (mut watcher, glider) = (Watcher::new(stack.access(), &pass), server.glider);
    server.session.pin(server.group, Pin::Remote).unwrap();
    server.until("a worker", |server| (watcher.frame(glider), server.is_remote()).1);
    assert!(
        server
            .events
            .iter()
            .any(|event| matches!(event, Event::Moved { .. }) && event.to_string().contains("paris"))
    );
    watcher.keep_up(&mut server);
    assert_eq!(stack.metric("edge", "fogline_gateway_connections"), Some(2.0));
    stack.server("edge").kill();
    server.until_local();
    watcher.glided = 0.0;
    watcher.keep_up(&mut server);
}

#[test]
fn a_paused_group_can_be_watched_and_is_shown_as_it_stands() {
    let stack = dev(&[]);
    let (mut server, pass) = server(&stack);
    server.until("the glider to move", |server| server.glided() > SPEED);
    server.session.set_time_scale(server.group, 0.0).unwrap();
    let (mut watcher, glider) = (Watcher::new(stack.access(), &pass), server.glider);
    server.until("the watcher to agree", |server| {
        (watcher.frame(glider).glided - server.glided()).abs() < 0.05
    });
}

/// A hub whose only physics worker is at an edge.
fn or_edge() -> Option<Stack> {
    let mut stack = services()?;
    stack.server("physics-worker").kill();
    stack.add("edge", "gateway", &["--site=paris", "--tier=edge"]).unwrap();
    stack.add("edge-worker", "physics-worker", &["--site=paris"]).unwrap();
    Some(stack)
}

#[test]
fn nothing_is_shown_without_the_pass_or_to_another_game() {
    let stack = dev(&[]);
    let (mut server, pass) = server(&stack);
    let wrong = format!("{}.guess", pass.split_once('.').unwrap().0);
    let mut strangers =
        [Watcher::new(stack.access(), &wrong), Watcher::new(Access::api_key(stack.url(), OTHER_KEY), &pass)];
    let (mut watcher, glider) = (Watcher::new(stack.access(), &pass), server.glider);
    let goal = server.glided() + 2.0 * SPEED;
    server.until("the watcher", |_| {
        assert!(strangers.iter_mut().all(|stranger| stranger.frame(glider).glided == 0.0));
        watcher.frame(glider).glided > goal
    });
    assert!(
        watcher.session.watch("no pass").is_err()
            && watcher.session.unwatch(watcher.id).is_ok()
            && watcher.session.unwatch(watcher.id).is_err()
    );
    let private = server.session.add_physics(GroupConfig::new("private")).unwrap();
    assert!(server.session.pass(private).is_err());
    assert!(server.session.add_physics(GroupConfig::new("split").mode(Mode::Partial).watchable()).is_err());
}
