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

#[tokio::test]
async fn a_write_that_a_demoted_primary_refuses_is_made_on_a_new_connection() {
    let Some([old, new]) = or_skip(Server::redis().and_then(|old| Ok([old, Server::redis()?]))) else {
        return;
    };
    // As a managed Redis's address does, this leads each new connection to the primary of the moment.
    let endpoint = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = Store::redis(&format!("redis://{}", endpoint.local_addr().unwrap())).unwrap();
    let (primary, current) = tokio::sync::watch::channel(old.address);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = endpoint.accept().await {
            let address = *current.borrow();
            let mut server = tokio::net::TcpStream::connect(address).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    store.ping().await.unwrap();
    let mut admin = std::net::TcpStream::connect(old.address).unwrap();
    std::io::Write::write_all(
        &mut admin,
        format!("REPLICAOF 127.0.0.1 {}\r\n", new.address.port()).as_bytes(),
    )
    .unwrap();
    std::io::Read::read_exact(&mut admin, &mut [0; 3]).unwrap();
    primary.send_replace(new.address);
    store.push(vec![("key".into(), b"value".into())], TWO, PATIENCE).await.unwrap();
    assert_eq!(Store::redis(&new.url("redis")).unwrap().list("key").await.unwrap(), [b"value"]);
}
