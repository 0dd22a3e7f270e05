//! What each game is said to have used.

use fogline_sdk::Access;
use fogline_testkit::stack::{OTHER_KEY, Stack};

use crate::{player::Player, services};

#[test]
fn usage_is_counted_once_for_its_own_game_through_a_workers_restart() {
    let Some(mut stack) = services() else { return };
    stack.add("second", "ingest", &[]).unwrap();
    let total = |stack: &Stack, series: &str| -> f64 {
        ["ingest", "second"].iter().filter_map(|replica| stack.metric(replica, series)).sum()
    };
    let kernel = |stack: &Stack| {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", stack.pid("physics-worker"))).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum::<f64>()
    };
    let mut player = Player::offloaded(Access::api_key(stack.url(), OTHER_KEY));
    crate::player::add_load(player.physics());
    player.until("a second of CPU time", |_| kernel(&stack) > 1.0);
    let first = kernel(&stack);
    player.meanwhile(|| stack.server("physics-worker").restart().unwrap());
    player.until("two more", |_| kernel(&stack) > 2.0);
    drop(player);
    let used = first + kernel(&stack);

    let core_seconds = |game| {
        total(
            &stack,
            &format!(r#"fogline_game_core_seconds_total{{game="{game}",kind="physics",site="hub"}}"#),
        )
    };
    let relayed =
        stack.metric("gateway", r#"fogline_gateway_datagram_bytes_total{direction="to_game"}"#).unwrap();
    let bytes = || total(&stack, r#"fogline_game_bytes_total{direction="to_game",game="other""#);
    let is_counted = || (bytes() >= relayed && core_seconds("other") > 0.85 * used).then_some(());
    fogline_testkit::servers::wait_for("the usage to be counted", is_counted).unwrap();
    assert!(
        core_seconds("other") < 1.1 * used && bytes() < 1.1 * relayed,
        "{} of {used}",
        core_seconds("other")
    );
    assert_eq!(core_seconds("default"), 0.0);
    assert!(total(&stack, r#"fogline_game_play_seconds_total{game="other",state="offloaded"}"#) >= 1.0);
}
