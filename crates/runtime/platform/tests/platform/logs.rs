use fogline_platform::{Bus, Follower, LogError};
use fogline_protocol::Name;
use fogline_testkit::servers::{Server, or_skip};
use tokio::time::timeout;

use crate::{PATIENCE, until};

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

async fn next(follower: &mut Follower) -> Option<(u64, u8)> {
    timeout(PATIENCE, follower.next()).await.unwrap().ok().map(|(position, record)| (position, record[0]))
}

async fn contract(bus: Bus) {
    until(async || bus.is_connected()).await;
    let (logs, elsewhere, log) = (bus.logs(&name("hub")), bus.logs(&name("paris")), name("one"));
    assert!(
        matches!(logs.follow(&log).await, Err(LogError::Gone))
            && logs.append(&log, vec![0].into()).await.is_err()
    );
    logs.create(&log, 1).await.unwrap();
    assert_eq!(
        (logs.list().await.unwrap(), elsewhere.list().await.unwrap()),
        (vec![(log.clone(), 0)], vec![])
    );
    assert!(matches!(elsewhere.follow(&log).await, Err(LogError::Gone)));
    let mut early = logs.follow(&log).await.unwrap();
    for position in 1..=4 {
        assert_eq!(logs.append(&log, vec![position as u8 * 10; 300_000].into()).await.unwrap(), position);
        assert_eq!(next(&mut early).await, Some((position, position as u8 * 10)));
    }
    for position in [1, 3, 2, 3] {
        logs.trim(&log, position).await.unwrap();
    }
    let mut late = logs.follow(&log).await.unwrap();
    assert_eq!(
        (early.end, late.end, next(&mut late).await, next(&mut late).await),
        (0, 4, Some((3, 30)), Some((4, 40)))
    );
    logs.delete(&log).await.unwrap();
    assert_eq!((next(&mut early).await, logs.list().await.unwrap()), (None, vec![]));
    assert!(matches!(logs.delete(&log).await, Err(LogError::Gone)));
}

fn jetstream() -> Option<(Server, tempfile::TempDir)> {
    let folder = tempfile::tempdir().unwrap();
    Some((or_skip(Server::nats(&["-js", "-sd", &folder.path().to_string_lossy()]))?, folder))
}

#[tokio::test]
async fn logs_in_memory_keep_the_contract() {
    contract(Bus::memory()).await;
}

#[tokio::test]
async fn jetstream_keeps_the_contract() {
    let Some((nats, _folder)) = jetstream() else { return };
    contract(Bus::nats(&nats.url("nats")).await.unwrap()).await;
}

#[tokio::test]
async fn a_follower_misses_nothing_when_nats_is_killed() {
    let Some((mut nats, _folder)) = jetstream() else { return };
    let bus = Bus::nats(&nats.url("nats")).await.unwrap();
    let (logs, log) = (bus.logs(&name("hub")), name("one"));
    until(async || logs.create(&log, 1).await.is_ok()).await;
    let mut follower = logs.follow(&log).await.unwrap();
    logs.append(&log, vec![1].into()).await.unwrap();
    assert_eq!(next(&mut follower).await, Some((1, 1)));
    logs.append(&log, vec![2].into()).await.unwrap();
    nats.restart().unwrap();
    until(async || logs.append(&log, vec![3].into()).await.is_ok()).await;
    assert_eq!([next(&mut follower).await, next(&mut follower).await], [Some((2, 2)), Some((3, 3))]);
}
