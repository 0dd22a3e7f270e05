use std::time::Duration;

use fogline_platform::{Bus, BusError, Subscription};
use fogline_protocol::{
    bus::SiteStatus,
    control::{Site, Tier},
    subjects,
};
use fogline_testkit::servers::{Server, or_skip};

use crate::{PATIENCE, until};

async fn next(subscription: &mut Subscription) -> u32 {
    tokio::time::timeout(PATIENCE, subscription.next()).await.unwrap().0
}

/// Returns once everything published before has been delivered.
async fn settle(bus: &Bus) {
    let mut marker = bus.subscribe("marker", 1).await.unwrap();
    bus.publish("marker", &1u32);
    next(&mut marker).await;
    tokio::task::yield_now().await;
}

async fn contract(bus: Bus) {
    // Each subscriber gets everything in order, less what is malformed or too big.
    let mut pair = [bus.subscribe("news", 8).await.unwrap(), bus.subscribe("news", 8).await.unwrap()];
    bus.publish("news", &1u32);
    bus.publish_bytes("news", vec![0xff; 3].into());
    bus.publish("news", &vec![0u8; 2 << 20]);
    bus.publish("news", &2u32);
    for subscription in &mut pair {
        assert_eq!((next(subscription).await, next(subscription).await), (1, 2));
    }

    // A slow one keeps the newest.
    (1..=20u32).for_each(|number| bus.publish("news", &number));
    settle(&bus).await;
    assert_eq!(next(&mut pair[0]).await, 13);

    // Replicas get each message once between them.
    let (mut a, mut b) =
        (bus.queue_subscribe("work", 64).await.unwrap(), bus.queue_subscribe("work", 64).await.unwrap());
    (1..=40u32).for_each(|number| bus.publish("work", &number));
    let mut shares = [Vec::new(), Vec::new()];
    for _ in 0..40 {
        tokio::select! {
            number = next(&mut a) => shares[0].push(number),
            number = next(&mut b) => shares[1].push(number),
        }
    }
    assert!(shares.iter().all(|share| !share.is_empty()));
    let mut all = shares.concat();
    all.sort();
    assert!(all.into_iter().eq(1..=40));

    // A site speaks only for itself, and for the peers that it relays.
    let mut statuses = bus.subscribe(&subjects::site_status("*"), 16).await.unwrap();
    let site = |name: &str, tier: Tier, relay: Option<&str>| Site {
        name: name.into(),
        tier: tier.into(),
        relay: relay.map(|name| Site { name: name.into(), ..Site::default() }.into()),
        ..Site::default()
    };
    let forged = [
        site("hub", Tier::Edge, None),
        site("peer-1", Tier::Peer, None),
        site("hub", Tier::Peer, Some("east")),
        site("peer-1", Tier::Peer, Some("hub")),
    ];
    let own = [site("east", Tier::Edge, None), site("peer-1", Tier::Peer, Some("east"))];
    for site in forged.iter().chain(&own) {
        bus.publish(
            &subjects::site_status("east"),
            &SiteStatus { site: Some(site.clone()), ..SiteStatus::default() },
        );
    }
    for site in own {
        assert_eq!(
            tokio::time::timeout(PATIENCE, statuses.next_site_status()).await.unwrap().site,
            Some(site)
        );
    }

    // A request is answered, times out, or learns at once that nobody is there.
    let ask = async |deadline| bus.request::<u32>("double", &21u32, deadline).await;
    let mut responder = bus.queue_subscribe("double", 8).await.unwrap();
    let respond = async {
        let (number, to): (u32, _) = responder.next().await;
        bus.reply(&to, &(2 * number));
    };
    assert_eq!(tokio::join!(ask(PATIENCE), respond).0.unwrap(), 42);
    assert!(matches!(ask(Duration::from_millis(20)).await, Err(BusError::Timeout(_))));
    drop(responder);
    until(async || matches!(ask(Duration::from_millis(200)).await, Err(BusError::NoResponders))).await;
}

async fn connect(url: &str) -> Bus {
    let bus = Bus::nats(url).await.unwrap();
    until(async || bus.is_connected()).await;
    bus
}

#[tokio::test]
async fn the_memory_bus_keeps_the_contract() {
    contract(Bus::memory()).await;
}

#[tokio::test]
async fn nats_keeps_the_contract_with_a_password_from_its_url() {
    let Some(nats) = or_skip(Server::nats(&["--user", "fog", "--pass", "l@in/e"])) else { return };
    contract(connect(&format!("nats://fog:l%40in%2Fe@{}", nats.address)).await).await;
}

#[tokio::test]
async fn after_an_outage_subscriptions_are_back_and_nothing_stale_is_sent() {
    let Some(mut nats) = or_skip(Server::nats(&[])) else { return };
    let bus = connect(&nats.url("nats")).await;
    let mut news = bus.subscribe("news", 8).await.unwrap();
    nats.kill();
    until(async || !bus.is_connected()).await;
    (0..50_000).for_each(|_| bus.publish("news", &1u32));
    assert!(matches!(bus.request::<u32>("news", &1u32, PATIENCE).await, Err(BusError::Disconnected)));
    nats.restart().unwrap();
    until(async || bus.is_connected()).await;
    bus.publish("news", &2u32);
    assert_eq!(next(&mut news).await, 2);
}

#[tokio::test]
async fn a_bus_leaves_a_server_of_its_cluster_that_is_dead_or_frozen() {
    let Some(mut servers) = or_skip(Server::nats_cluster()) else { return };
    let urls = servers.iter().map(|server| server.url("nats")).collect::<Vec<_>>().join(", ");
    servers[0].kill();
    let bus = Bus::nats(&urls).await.unwrap();
    let mut echoes = bus.subscribe("echo", 1).await.unwrap();
    let mut until_heard = async |word: &'static str| {
        until(async || {
            bus.publish_bytes("echo", word.into());
            let echo = tokio::time::timeout(Duration::from_millis(20), echoes.next_bytes()).await;
            echo.is_ok_and(|(echo, _)| echo == word)
        })
        .await;
    };
    for (word, [frozen, other]) in [("first", [1, 2]), ("second", [2, 1])] {
        servers[other].thaw().unwrap();
        servers[frozen].freeze().unwrap();
        until_heard(word).await;
    }
}
