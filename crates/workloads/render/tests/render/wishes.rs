use std::time::{Duration, Instant};

use fogline_lease::{Endpoint, Workload};
use fogline_protocol::render::Wish;
use fogline_render::{Proxy, ThinClient};
use fogline_testkit::render::{EPOCH, FRAME, NoStore};

/// What the client is told, once the proxy is done.
fn end_reason(wish: Wish, barred: Option<&'static str>) -> (String, Proxy) {
    let mut now = Instant::now();
    let (mut client, mut proxy) = (ThinClient::new(EPOCH, now, wish, None), Proxy::new(EPOCH, 60, now));
    for frame in 0..60 {
        now += FRAME;
        client.frame(now, |packet| proxy.receive(now, &Endpoint::Owner, packet));
        barred
            .filter(|_| frame == 9)
            .inspect(|reason| proxy.receive(now, &Endpoint::ViewRefused, (*reason).into()));
        proxy.poll(now, &NoStore, &Duration::default, |to, packet| {
            _ = (to == Endpoint::Owner).then(|| client.receive(now, packet).unwrap())
        });
    }
    assert!(proxy.lease().is_over(now));
    (client.end_reason.unwrap(), proxy)
}

#[test]
fn a_wish_that_cannot_be_met_is_refused_with_its_cause() {
    let passes = |pass: &str, count| Wish { passes: vec![pass.into(); count], ..Wish::default() };
    for (wish, words) in [
        (Wish::default(), "give a group's pass or a world's id"),
        (passes("no-dot", 1), "that is not a pass"),
        (passes("a.>", 1), "that is not a pass"),
        (passes("a.b", 9), "there are 9 passes, and the limit is 8"),
        (Wish { world: "a b".into(), ..Wish::default() }, "a world's id is wrong"),
        (Wish { paints: vec![Default::default(); 3_000], ..passes("a.b", 1) }, "there are 3000 paints"),
    ] {
        let (told, proxy) = end_reason(wish, None);
        assert!(told.starts_with(words) && proxy.lease().failure() == Some(&told), "{told}");
    }
}

#[test]
fn a_worlds_refusal_is_passed_on_and_is_no_failure_of_the_workers() {
    let (told, proxy) = end_reason(Wish { world: "a".into(), ..Wish::default() }, Some("the world is full"));
    assert_eq!((&*told, proxy.lease().failure()), ("the world is full", None));
}
