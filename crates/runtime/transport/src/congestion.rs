//! A QUIC congestion controller that reacts to delay rather than loss.
//!
//! Datagrams count against QUIC's congestion window. With the default controller, a radio link's random
//! loss shrinks that window until poses queue behind it.

use std::{
    any::Any,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_replication::CongestionWindow;
use quinn_proto::{
    RttEstimator,
    congestion::{Controller, ControllerFactory},
};

use crate::MAX_ACK_DELAY;

/// The smallest window. It is larger than a lease's smallest, so that on a narrow link the lease holds back first: only
/// the lease can choose what to leave out.
const MIN_BYTES: u64 = 12_000;

#[derive(Debug)]
pub(crate) struct DelayControllerFactory;

impl ControllerFactory for DelayControllerFactory {
    fn build(self: Arc<Self>, now: Instant, _mtu: u16) -> Box<dyn Controller> {
        let window = CongestionWindow::new(now);
        Box::new(DelayController { initial: window.bytes(), window })
    }
}

#[derive(Debug, Clone)]
struct DelayController {
    window: CongestionWindow,
    initial: u64,
}

impl Controller for DelayController {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, _: &RttEstimator) {
        if !app_limited {
            self.window.on_filled();
        }
        self.window.on_delivered(bytes);
        let took = now.saturating_duration_since(sent);
        // When traffic is sparse, an ack waits for a packet to carry it, and that delay is not a queue.
        let ack_delay = if app_limited { MAX_ACK_DELAY } else { Duration::ZERO };
        self.window.on_round_trip_with_ack_delay(now, took, ack_delay);
    }

    fn on_congestion_event(&mut self, now: Instant, _sent: Instant, is_persistent: bool, lost_bytes: u64) {
        if is_persistent {
            self.window = CongestionWindow::new(now);
        }
        self.window.on_lost(lost_bytes);
    }

    fn on_mtu_update(&mut self, _mtu: u16) {}

    fn window(&self) -> u64 {
        self.window.bytes().max(MIN_BYTES)
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        self.initial
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
