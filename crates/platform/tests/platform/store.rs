use std::{num::NonZeroUsize, time::Duration};

use fogline_platform::{
    Store,
    servers::{Server, or_skip},
};

use crate::{PATIENCE, until};

const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();

async fn contract(store: Store) {
    store.ping().await.unwrap();
    assert!(store.list("key").await.unwrap().is_empty());
    for value in [&b"first"[..], b"second", b"\0\r\n\xff", b"\0\r\n\xff"] {
        store.push("key", value.into(), TWO, PATIENCE).await.unwrap();
    }
    store.push("brief", b"gone".into(), TWO, Duration::from_millis(20)).await.unwrap();
    for (key, value, ttl) in
        [("one", 1, PATIENCE), ("one", 2, PATIENCE), ("short", 3, Duration::from_millis(20))]
    {
        store.put(key, vec![value], ttl).await.unwrap();
    }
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
    store.push("key", b"value".into(), TWO, PATIENCE).await.unwrap();

    redis.kill();
    assert!(store.list("key").await.is_err());
    redis.restart().unwrap();
    until(async || store.ping().await.is_ok()).await;
}
