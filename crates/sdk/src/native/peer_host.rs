//! Runs a session as a peer: it offers the machine to the gateway, and hosts other players' leases.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_crowd::Crowd;
use fogline_hosting::peer::Uplink;
use fogline_offload::SimulationServer as Worker;
use fogline_physics::PhysicsSimulation;
use fogline_protocol::{
    LeaseId,
    control::{Device, Host, Offer, Refusal},
};
use parking_lot::Mutex;

use super::Context;
use crate::Help;

type Peer = fogline_hosting::peer::Peer<Worker<PhysicsSimulation>, Worker<Crowd>>;

const OFFER_PERIOD: Duration = Duration::from_millis(190);
/// A game that has drawn no frame for this long is in no state to help.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
struct State {
    peer: Option<Arc<Peer>>,
    /// While the game is willing to help: when it last said so, its device and its frame rate.
    willing: Option<(Instant, Device, Option<f32>)>,
    /// When the current offer was made.
    offered: Option<Instant>,
    /// How many of other players' leases the peer hosts.
    guests: usize,
}

/// The session's peer. The game's thread takes its lock in every frame, so nothing slow is done under it.
#[derive(Debug, Default)]
pub(super) struct PeerHost {
    state: Mutex<State>,
}

impl PeerHost {
    fn peer(&self) -> Option<Arc<Peer>> {
        self.state.lock().peer.clone()
    }

    /// The offer to send to the gateway now, if any. An empty offer withdraws the last one.
    pub(super) fn offer(&self, context: &Context) -> Option<Offer> {
        let mut state = self.state.lock();
        let willing = state.willing.filter(|(said, ..)| said.elapsed() < STALL_TIMEOUT);
        let Some((peer, (_, device, fps))) = state.peer.clone().zip(willing) else {
            // The gateway relays the hosted leases' last packets only while the offer stands, so if there are any such
            // leases, the offer is withdrawn in the next call.
            let had_offered = state.offered.is_some();
            let has_guests = state.guests > 0;
            state.offered = state.offered.filter(|_| has_guests);
            drop(state);
            if !had_offered {
                return None;
            }
            self.dismiss_all();
            return (!has_guests).then(Offer::default);
        };
        if state.offered.is_some_and(|then| then.elapsed() < OFFER_PERIOD) {
            return None;
        }
        state.offered = Some(Instant::now());
        drop(state);
        let offer =
            Offer { device: Some(context.system_monitor.lock().describe(device)), fps, ..peer.offer() };
        self.state.lock().guests = offer.guests.len();
        Some(offer)
    }

    pub(super) fn host(&self, host: Host) -> Option<Refusal> {
        let lease = host.id;
        let is_willing = self.state.lock().willing.is_some();
        let peer = self.peer().filter(|_| is_willing).ok_or_else(|| "it has stopped helping".to_owned());
        // The lease is counted at once, since it may be dismissed before the next offer lists it.
        let outcome = peer.and_then(|peer| peer.host(host).map_err(|error| error.to_string()));
        if outcome.is_ok() {
            self.state.lock().guests += 1;
        }
        Some(Refusal { lease, reason: outcome.err().unwrap_or_default(), retry_after_ms: 0 })
    }

    pub(super) fn deliver(&self, lease: LeaseId, packet: Bytes) -> bool {
        self.peer().is_some_and(|peer| peer.deliver(lease, packet))
    }

    pub(super) fn dismiss(&self, id: u32) {
        if let Some(peer) = self.peer() {
            peer.dismiss(id);
        }
    }

    pub(super) fn dismiss_all(&self) {
        if let Some(peer) = self.peer() {
            peer.dismiss_all();
        }
        self.state.lock().guests = 0;
    }

    /// Replaces the session's peer. A new one is given the queue of datagrams for the gateway.
    pub(super) fn start(&self, help: Option<(Help, Uplink)>) -> io::Result<()> {
        self.state.lock().peer = None;
        let peer =
            help.map(|(help, uplink)| Peer::start(help.cpu_budget, help.listen, uplink)).transpose()?;
        self.state.lock().peer = peer.map(Arc::new);
        Ok(())
    }

    /// Returns how many groups the peer runs.
    pub(super) fn set_willing(&self, willing: Option<(Device, Option<f32>)>) -> usize {
        let mut state = self.state.lock();
        state.willing = willing.map(|(device, fps)| (Instant::now(), device, fps));
        if willing.is_some() { state.guests } else { 0 }
    }
}
