use std::{num::NonZeroUsize, time::Duration};

use fogline_platform::Store;
use fogline_testkit::servers::{Server, free_address, or_skip, tool, wait_for};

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

/// Three primaries, which share the slots.
fn cluster_of(program: &std::path::Path, folder: &std::path::Path) -> Vec<Server> {
    let start = |index| {
        let [address, gossip] = [(); 2].map(|()| free_address().unwrap());
        let line = format!(
            "--bind 127.0.0.1 --port {} --cluster-enabled yes --cluster-port {} --dir {} --cluster-config-file {index}.conf",
            address.port(),
            gossip.port(),
            folder.display()
        );
        (Server::start(program, &line.split(' ').collect::<Vec<_>>(), address).unwrap(), gossip.port())
    };
    let nodes = [0, 1, 2].map(start);
    let ask = |server: &Server, command: String| {
        let mut connection = redis::Client::open(server.url("redis")).unwrap().get_connection().unwrap();
        redis::cmd("CLUSTER")
            .arg(command.split(' ').collect::<Vec<_>>())
            .query::<String>(&mut connection)
            .unwrap()
    };
    for ((server, _), slots) in nodes.iter().zip(["0 5000", "5001 11000", "11001 16383"]) {
        ask(server, format!("ADDSLOTSRANGE {slots}"));
        ask(server, format!("MEET 127.0.0.1 {} {}", nodes[0].0.address.port(), nodes[0].1));
    }
    wait_for("a cluster", || {
        nodes.iter().all(|(server, _)| ask(server, "INFO".into()).contains("state:ok")).then_some(())
    })
    .unwrap();
    nodes.map(|(server, _)| server).into()
}

#[tokio::test]
async fn clusters_of_redis_and_valkey_keep_the_contract() {
    for program in ["redis-server", "valkey-server"] {
        let Some(program) = or_skip(tool(program)) else { continue };
        let folder = tempfile::tempdir().unwrap();
        let nodes = cluster_of(&program, folder.path());
        contract(Store::redis(&nodes[0].url("redis")).unwrap()).await;

        let keys = || (0..100).map(|number| format!("key-{number}"));
        let store = Store::redis(&nodes[1].url("redis")).unwrap();
        store.push(keys().map(|key| (key, vec![7])).collect(), TWO, PATIENCE).await.unwrap();
        for key in keys() {
            assert_eq!(store.list(&key).await.unwrap(), [[7]]);
        }
        store.ping().await.unwrap();
    }
}
