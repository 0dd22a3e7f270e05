//! Real peers, which fail in each way. `fogline-lab peers` times the same.

use fogline_sdk::{Access, Config, GroupConfig, Help, Pin, Placement};
use fogline_testkit::{
    servers::{free_address, or_skip},
    stack::{OTHER_KEY, Stack},
};

use crate::{
    commands::run_on,
    dev,
    player::{FRAME, Player},
    program,
};

const FULL: &str = "--cpu-budget=0.001";

fn trusting(access: Access) -> Player {
    Player::with(Config::new(access), GroupConfig::new("test").pin(Pin::Remote).allow_peers(50.0))
}

fn placement(player: &Player) -> Placement {
    player.session.status(player.group).unwrap().placement
}

fn is_direct(player: &Player) -> bool {
    player.session.status(player.group).unwrap().link.is_some_and(|link| link.is_direct)
}

fn until_peers(player: &mut Player, stack: &Stack, count: f64) {
    let peers = "fogline_site_workers{kind=\"physics\",site=\"peers\"";
    player.until("the peers to be counted", |_| stack.metric("ingest", peers) == Some(count));
}

#[test]
fn a_game_goes_from_peer_to_peer_then_adapts_and_is_made_whole_by_a_worker() {
    let Some(mut stack) = or_skip(Stack::with_full_workers(program())) else { return };
    stack.add_peer("killed", &[]).unwrap();
    // The floor and the glider are its core.
    let mut player = Player::with(
        Config::new(stack.access()),
        GroupConfig::new("test").allow_peers(50.0).core(2).essential(),
    );
    player.weigh_down();
    player.until_told("test now runs on peer-");

    let mut failed = Vec::new();
    for (fate, words) in
        [("killed", "in the game"), ("frozen", "fell silent"), ("lying", "the peer sent nonsense")]
    {
        until_peers(&mut player, &stack, 1.0);
        match fate {
            "killed" => stack.add_peer("frozen", &[]).unwrap(),
            "frozen" => {
                let folder = stack.prepare_rogue().unwrap();
                std::thread::spawn(move || {
                    tokio::runtime::Runtime::new().unwrap().block_on(fogline_testkit::rogue::run(&folder))
                });
            }
            _ => {}
        }
        until_peers(&mut player, &stack, if fate == "lying" { 1.0 } else { 2.0 });
        player.play(1.0);
        failed.push(placement(&player));
        match fate {
            "killed" => stack.server(fate).kill(),
            "frozen" => stack.server(fate).freeze().unwrap(),
            _ => stack.set_rogue_lying().unwrap(),
        }
        player.until_told(words);
        if fate != "lying" {
            player.until_told("test now runs on peer-");
            assert!(!failed.contains(&placement(&player)));
        }
    }
    player.until_told("no help for test");
    player.until_told("shed test to");
    assert!(!player.is_remote(), "the liar is still on offer, and must not be used again");
    player.meanwhile(|| stack.add("roomy", "physics-worker", &[]).unwrap());
    player.until_told("test now runs on a cloud worker");
    player.until_told("test may have all of its objects");
}

#[test]
fn a_peer_is_reached_directly_if_it_listens_and_is_otherwise_relayed() {
    let mut stack = dev(&["--enable-peers", FULL]);
    stack.add_peer("relayed", &[]).unwrap();
    let mut player = trusting(stack.access());
    player.until_remote();
    player.play(1.0);
    assert!(placement(&player).is_peer() && !is_direct(&player));

    stack.add_peer("direct", &["--listen", &free_address().unwrap().to_string()]).unwrap();
    stack.server("relayed").terminate().unwrap();
    player.until_told("the peer is leaving");
    player.until("a direct link", |player| is_direct(player));
    player.play(1.0);
    let relayed = || stack.metric("dev", "fogline_gateway_datagrams_total").unwrap();
    let before = relayed();
    player.play(2.0);
    // A relayed lease has a datagram in every frame, each way. What is left is probes.
    assert!(relayed() - before < 60.0 && is_direct(&player), "{} datagrams", relayed() - before);
    assert!(stack.server("relayed").exit().is_some_and(|exit| exit.success()));
}

#[test]
fn a_peer_whose_port_cannot_be_reached_is_relayed() {
    let mut stack = dev(&["--enable-peers", FULL]);
    // Games are sent to the address that the gateway sees, 127.0.0.1, where this port is closed.
    stack
        .add_peer("hidden", &["--listen", &format!("127.0.0.2:{}", free_address().unwrap().port())])
        .unwrap();
    let mut player = trusting(stack.access());
    player.until_remote();
    player.events.clear();
    player.play(12.0);
    assert!(
        placement(&player).is_peer() && !is_direct(&player) && player.events.is_empty(),
        "{:?}",
        player.events
    );
}

#[test]
fn a_peer_gets_only_the_marked_groups_of_its_own_game() {
    let mut stack = dev(&["--enable-peers", FULL]);
    stack.add_peer("peer", &[]).unwrap();
    trusting(stack.access()).until_remote();
    Player::new(stack.access(), Pin::Remote).until_told("the group is not marked");
    let refusal = trusting(Access::api_key(stack.url(), OTHER_KEY)).until_told("no help").to_string();
    assert!(!refusal.contains("peer"), "{refusal}");
}

#[test]
fn no_peer_helps_a_game_that_has_not_enabled_them() {
    let mut stack = dev(&[FULL]);
    stack.add_peer("peer", &[]).unwrap();
    let mut player = trusting(stack.access());
    player.until("the peer to be told", |_| stack.server("peer").log().contains("has not enabled peers"));
    player.play(3.0);
    assert!(!player.is_remote());
    for (flags, cause) in [
        ("", "--credentials"),
        (&*format!(" --api-key wrong --gateway {}", stack.url()), "API key"),
        (" --credentials input", "cannot read the credentials"),
        (" --api-key k --cpu-budget 0", "cpu_budget is 0"),
    ] {
        let error = run_on("{}", &format!("peer{flags}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_game_that_helps_stops_that_before_it_asks_for_help_itself() {
    let stack = dev(&["--enable-peers", FULL]);
    let (mut helper, mut guest) = (Player::new(stack.access(), Pin::Auto), trusting(stack.access()));
    helper.session.help_others(Some(Help::new(0.5))).unwrap();
    guest.until("the other game's help", |guest| {
        helper.session.frame_with_busy(FRAME, FRAME / 10);
        guest.is_remote()
    });
    helper.weigh_down();
    helper.until("a refusal", |helper| {
        guest.session.frame(2 * FRAME);
        helper.events.iter().any(|event| event.to_string().contains("no help"))
    });
    let story: Vec<_> = helper.events[1..].iter().map(|event| event.to_string()).collect();
    assert_eq!(story[..2], ["groups that are run for others: 1", "groups that are run for others: 0"]);
    guest.until_local();
}
