//! Limits the rate of a connection's datagrams.
//!
//! Datagrams are delayed and not dropped, since a lease's channel slows down for a queue but ignores loss.

use std::time::Duration;

use bytes::Bytes;
use fogline_transport::Connection;
use tokio::time::{Instant, sleep_until};

use super::CloseReason;
use crate::{
    limits::Limit,
    rate_limits::{RateLimits, SessionLimiter},
};

/// A sender that exceeds this multiple of its rate for `FLOOD_WINDOW` is ignoring the queue, and is banned.
const FLOOD: f64 = 2.0;
const FLOOD_WINDOW: Duration = Duration::from_millis(250);
/// The datagrams that a well-behaved channel can send in one burst, before it has noticed a queue.
const WINDOW_DATAGRAMS: u64 = 1_000;

#[derive(Debug, Default)]
pub(super) struct Shaper {
    /// The datagram that is being delayed, and when to try it again.
    held: Option<(Bytes, Instant)>,
    /// When the last check for a flood was made, and how many datagrams had arrived by then.
    mark: Option<(Instant, u64)>,
}

impl Shaper {
    /// Waits for the next datagram that is within the session's rate. It is cancel-safe.
    pub(super) async fn next(
        &mut self,
        connection: &Connection,
        rate_limits: &RateLimits,
        limiter: &SessionLimiter,
    ) -> Result<Bytes, CloseReason> {
        loop {
            let datagram = match &self.held {
                Some((datagram, at)) => {
                    sleep_until(*at).await;
                    datagram.clone()
                }
                None => match connection.receive_datagram().await {
                    Some(datagram) => datagram,
                    // The control stream ends the connection, once its last message has been read.
                    None => std::future::pending().await,
                },
            };
            let Err(exceeded) = rate_limits.datagram(limiter) else {
                self.held = None;
                return Ok(datagram);
            };
            self.held = Some((datagram, Instant::now() + exceeded.wait));
            // QUIC still decrypts datagrams that are not read, so a flood must close the connection.
            if self.is_flood(connection, rate_limits.limits.max_datagrams_per_session.get()) {
                return Err(CloseReason::Limited(limiter.ban(Limit::DatagramsPerSession)));
            }
        }
    }

    fn is_flood(&mut self, connection: &Connection, per_second: u32) -> bool {
        if self.mark.is_some_and(|(then, _)| then.elapsed() < FLOOD_WINDOW) {
            return false;
        }
        let arrived = connection.stats().received_datagrams;
        self.mark.replace((Instant::now(), arrived)).is_some_and(|(then, before)| {
            (arrived - before).saturating_sub(WINDOW_DATAGRAMS) as f64
                > FLOOD * f64::from(per_second) * then.elapsed().as_secs_f64()
        })
    }
}
