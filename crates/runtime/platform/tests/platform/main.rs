//! One contract, held against the in-memory twins and against real NATS and Redis.
#![allow(clippy::unwrap_used)]

mod bus;
mod logs;
mod secure;
mod store;

use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap();
}
