use std::time::Duration;

use fogline_platform::{
    Store,
    servers::{Server, or_skip},
};

use crate::{PATIENCE, until};

async fn contract(store: Store) {
    store.ping().await.unwrap();
    assert_eq!(store.get("key").await.unwrap(), None);
    store.put("key", b"first".into(), PATIENCE).await.unwrap();
    store.put("key", b"\0\r\n\xff".into(), PATIENCE).await.unwrap();
    store.put("brief", b"gone".into(), Duration::from_millis(20)).await.unwrap();
    until(async || store.get("brief").await.unwrap().is_none()).await;
    assert_eq!(store.get("key").await.unwrap().unwrap(), b"\0\r\n\xff");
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
    store.put("key", b"value".into(), PATIENCE).await.unwrap();

    redis.kill();
    assert!(store.get("key").await.is_err());
    redis.restart().unwrap();
    until(async || store.ping().await.is_ok()).await;
}
