use std::{num::NonZeroUsize, time::Duration};

use fogline_platform::Store;
use fogline_testkit::servers::{Server, or_skip};

use crate::{PATIENCE, until};

const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();

async fn contract(store: Store) {
    store.ping().await.unwrap();
    assert!(store.list("key").await.unwrap().is_empty());
    for batch in [[&b"first"[..], b"second"], [&b"\0\r\n\xff"[..]; 2]] {
        store.push(batch.map(|value| ("key".into(), value.into())).into(), TWO, PATIENCE).await.unwrap();
    }
    store.push(vec![("brief".into(), b"gone".into())], TWO, Duration::from_millis(20)).await.unwrap();
    store.put(vec![("one".into(), vec![1]), ("one".into(), vec![2])], PATIENCE).await.unwrap();
    store.put(vec![("short".into(), vec![3])], Duration::from_millis(20)).await.unwrap();
    until(async || store.get("short").await.unwrap().is_none()).await;
    assert_eq!(store.get("one").await.unwrap(), Some(vec![2]));
    until(async || store.list("brief").await.unwrap().is_empty()).await;
    assert_eq!(store.list("key").await.unwrap(), [&b"\0\r\n\xff"[..], b"second"]);
}

#[tokio::test]
async fn the_memory_store_keeps_the_contract() {
    contract(Store::memory()).await;
}

#[tokio::test]
async fn redis_keeps_the_contract() {
    let Some(redis) = or_skip(Server::redis()) else { return };
    contract(Store::redis(&redis.url("redis")).unwrap()).await;
}

#[tokio::test]
async fn the_first_command_after_redis_has_closed_the_connection_works() {
    let Some(mut redis) = or_skip(Server::redis()) else { return };
    let store = Store::redis(&redis.url("redis")).unwrap();
    store.ping().await.unwrap();
    redis.restart().unwrap();
    store.push(vec![("key".into(), b"value".into())], TWO, PATIENCE).await.unwrap();

    redis.kill();
    assert!(store.list("key").await.is_err());
    redis.restart().unwrap();
    until(async || store.ping().await.is_ok()).await;
}
