//! Represents a peer on the bus, which the peer itself may not use.
//!
//! To the site, the bridge is one more worker, though it is not listed with the workers and takes only leases that were
//! granted for it. The peer does not learn who owns those leases, and can answer only the ones that it was given.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use fogline_platform::{BusError, ReplyTo, SessionClaims, Subscription};
use fogline_policy::report::{OutOfRange, check_device, within};
use fogline_protocol::{
    GroupKind, LeaseId, Name,
    bus::{
        Caller, LeaseRequest, LeaseResponse, PEER_PREFIX, PeerStatus, Relayed, SiteStatus, WorkerStatus,
        lease_request::Action, relayed::From,
    },
    control::{Group, Host, Link, Offer, Refusal, Site, Tier, offer::KindCapacity, to_game::Body},
    limits::MAX_PEER_LEASES,
    one_line, route, subjects,
};
use fogline_transport::Connection;
use tokio::time::{Instant, sleep_until};

use crate::Gateway;

/// A peer sends an offer four times a second. A peer that has missed three is frozen or gone.
const SILENCE_LIMIT: Duration = Duration::from_millis(800);
/// How often a peer's status is published while it does not change.
const STATUS_PERIOD: Duration = Duration::from_millis(900);
/// The shortest time between two statuses of a peer that keeps changing.
const LEAST_STATUS_GAP: Duration = Duration::from_millis(100);
const MAX_PEER_CORES: f32 = 64.0;

/// Another session's lease that runs on this peer.
#[derive(Debug)]
struct GuestLease {
    session: String,
    lease: LeaseId,
    key: String,
    /// The name and the subject of the connection that the lease's owner last sent from.
    link: Option<(String, String)>,
    /// Where to send the answer to the lease request. It is `None` once the peer has answered.
    reply_to: Option<ReplyTo>,
}

/// When a peer's status was last published, and how many capacities and guest leases the peer had then.
#[derive(Debug)]
struct LastStatus {
    at: Instant,
    capacities: usize,
    guests: usize,
}

/// QUIC's packet counts when they were last read, and the recent share of packets that were lost.
#[derive(Debug, Default)]
struct PacketLoss {
    sent: u64,
    lost: u64,
    share: f32,
}

/// Relays lease requests and packets between the bus and one peer's connection.
#[derive(Debug)]
pub(crate) struct PeerBridge {
    gateway: Arc<Gateway>,
    caller: Caller,
    name: Name,
    requests: Subscription,
    packets: Subscription,
    /// The leases that the peer runs, by the ids that the peer knows them by.
    guests: HashMap<u32, GuestLease>,
    /// When the peer's last offer came. It is `None` while the peer has no current offer.
    last_heard: Option<Instant>,
    last_status: LastStatus,
    loss: PacketLoss,
}

fn check(offer: &Offer) -> Result<(), OutOfRange> {
    within(
        "the number of capacities",
        offer.capacities.len() as f32,
        0.0,
        GroupKind::HOSTED.len() as f32 + 8.0,
    )?;
    within("the length of the pass", offer.pass.len() as f32, 0.0, 64.0)?;
    within(
        "the length of the hash",
        offer.certificate_hash.len() as f32,
        f32::from(offer.port > 0) * 32.0,
        32.0,
    )?;
    within("port", offer.port as f32, 0.0, u16::MAX.into())?;
    within("fps", offer.fps, 0.0, 1e5)?;
    offer.device.iter().try_for_each(check_device)?;
    offer.capacities.iter().try_for_each(|capacity| {
        within("capacity_cores", capacity.capacity_cores, 0.0, MAX_PEER_CORES)?;
        within("used_cores", capacity.used_cores, 0.0, 1e6)?;
        within("leases", capacity.leases as f32, 0.0, MAX_PEER_LEASES as f32)?;
        within("object_cost_us", capacity.object_cost_us, 0.0, 1e7)
    })
}

impl PeerBridge {
    pub(crate) async fn open(gateway: Arc<Gateway>, claims: &SessionClaims) -> Result<Self, BusError> {
        // The name is derived from the session, so that an ejected peer cannot return by reconnecting.
        let hash = ring::digest::digest(&ring::digest::SHA256, claims.session.as_str().as_bytes());
        let name: Name = format!("{PEER_PREFIX}{}", hex::encode(&hash.as_ref()[..8]))
            .parse()
            .expect("hex digits are a name");
        let bus = &gateway.context.bus;
        let requests = bus.subscribe(&subjects::worker_leases(&gateway.site, &name), 64).await?;
        let packets = bus.subscribe(&subjects::worker_packets(&gateway.site, &name), 1_024).await?;
        tracing::info!(peer = %name, game = %claims.game, session = %claims.session, "a peer has joined");
        Ok(Self {
            gateway,
            caller: claims.caller(),
            name,
            requests,
            packets,
            guests: HashMap::new(),
            last_heard: None,
            last_status: LastStatus { at: Instant::now() - STATUS_PERIOD, capacities: 0, guests: 0 },
            loss: PacketLoss::default(),
        })
    }

    fn site(&self) -> Site {
        Site { name: self.name.to_string(), tier: Tier::Peer.into(), ..Site::default() }
    }

    fn uplink(&mut self, connection: &Connection) -> Link {
        let path = connection.stats();
        let sent = path.sent_packets - self.loss.sent;
        let lost = path.lost_packets - self.loss.lost;
        // This is a moving average over about the last two hundred packets.
        let share = self.loss.share + (lost as f32 - self.loss.share * sent as f32) / (200 + sent) as f32;
        self.loss =
            PacketLoss { sent: path.sent_packets, lost: path.lost_packets, share: share.clamp(0.0, 1.0) };
        let rtt_ms = path.rtt.as_secs_f32() * 1e3;
        Link {
            site: self.gateway.site.to_string(),
            rtt_ms,
            jitter_ms: 0.0,
            loss_percent: 100.0 * self.loss.share,
        }
    }

    pub(crate) fn on_offer(&mut self, connection: &Connection, offer: Offer) -> Result<(), OutOfRange> {
        check(&offer)?;
        self.guests.retain(|id, guest| guest.reply_to.is_some() || offer.guests.contains(id));
        let now = Instant::now();
        let current = LastStatus { at: now, capacities: offer.capacities.len(), guests: self.guests.len() };
        let is_same = self.last_heard.replace(now).is_some()
            && current.capacities == self.last_status.capacities
            && current.guests == self.last_status.guests;
        if now < self.last_status.at + if is_same { STATUS_PERIOD } else { LEAST_STATUS_GAP } {
            return Ok(());
        }
        self.last_status = current;
        let capacities = offer
            .capacities
            .into_iter()
            .filter(|capacity| GroupKind::HOSTED.iter().any(|kind| capacity.kind == *kind));
        let workers = capacities.map(
            |KindCapacity { kind, capacity_cores, used_cores, leases, object_cost_us, revision }| {
                WorkerStatus {
                    worker: kind.clone(),
                    kind,
                    capacity_cores,
                    used_cores,
                    leases,
                    object_cost_us,
                    revision,
                    draining: self.guests.len() >= MAX_PEER_LEASES,
                    device: offer.device,
                    ..WorkerStatus::default()
                }
            },
        );
        let workers = workers.collect();
        let mut site = self.site();
        site.relay = Some(self.gateway.site(None).into());
        if offer.port > 0 {
            // The host comes from the connection. A peer that could name it could aim games' packets at anyone.
            let address = SocketAddr::new(connection.remote_address().ip().to_canonical(), offer.port as u16);
            site.url = format!("https://{address}{}", fogline_transport::PATH);
            site.certificate_hashes = vec![offer.certificate_hash];
            site.pass = offer.pass;
        }
        let uplink = Some(self.uplink(connection));
        let peer_status =
            PeerStatus { caller: Some(self.caller.clone()), device: offer.device, fps: offer.fps, uplink };
        let status =
            SiteStatus { site: Some(site), workers, peer_status: Some(peer_status), ..SiteStatus::default() };
        self.gateway.context.bus.publish(&subjects::site_status(&self.gateway.site), &status);
        Ok(())
    }

    fn withdraw(&mut self) {
        self.last_heard = None;
        let site = Site { relay: Some(self.gateway.site(None).into()), ..self.site() };
        self.gateway.context.bus.publish(
            &subjects::site_status(&self.gateway.site),
            &SiteStatus { site: Some(site), ..SiteStatus::default() },
        );
    }

    pub(crate) fn on_verdict(&mut self, verdict: &Refusal) {
        let Some(guest) = self.guests.get_mut(&verdict.lease) else { return };
        let Some(reply_to) = guest.reply_to.take() else { return };
        let refusal =
            (!verdict.reason.is_empty()).then(|| format!("the peer refused: {}", one_line(&verdict.reason)));
        self.gateway
            .context
            .bus
            .reply(&reply_to, &LeaseResponse { refusal, key: guest.key.clone(), ..LeaseResponse::default() });
        if !verdict.reason.is_empty() {
            self.guests.remove(&verdict.lease);
        }
    }

    /// Passes a packet from the peer to the owner of that lease.
    pub(crate) fn relay(&self, id: LeaseId, packet: &[u8]) {
        if let Some(GuestLease { lease, link: Some((_, subject)), .. }) = self.guests.get(&id.0) {
            self.gateway.context.bus.publish_bytes(subject, route(*lease, packet));
        }
    }

    fn find(&mut self, session: &str, lease: u32) -> Option<(u32, &mut GuestLease)> {
        self.guests
            .iter_mut()
            .find(|(_, guest)| guest.lease.0 == lease && guest.session == session)
            .map(|(id, guest)| (*id, guest))
    }

    /// Relays packets until there is a control message for the peer. It is cancel-safe.
    pub(crate) async fn next(&mut self, connection: &Connection) -> Body {
        loop {
            tokio::select! {
                (relayed, _) = self.packets.next::<Relayed>() => self.forward_to_peer(connection, relayed),
                (request, reply_to) = self.requests.next() => {
                    if let Some(message) = self.on_lease_request(request, reply_to) {
                        return message;
                    }
                }
                Some(()) = async { sleep_until(self.last_heard? + SILENCE_LIMIT).await; Some(()) } => self.withdraw(),
            }
        }
    }

    fn forward_to_peer(
        &mut self,
        connection: &Connection,
        Relayed { session, lease, packet, from }: Relayed,
    ) {
        let site = self.gateway.site.clone();
        let (Some((id, guest)), Some(From::Link(link))) = (self.find(&session, lease), from) else { return };
        if guest.link.as_ref().is_none_or(|(known, _)| *known != link) {
            guest.link = link.parse().ok().map(|name| (link, subjects::link(&site, &name)));
        }
        connection.send_datagram(route(LeaseId(id), &packet));
    }

    fn on_lease_request(
        &mut self,
        LeaseRequest { session, lease, action, .. }: LeaseRequest,
        reply_to: ReplyTo,
    ) -> Option<Body> {
        let is_open = self.last_heard.is_some() && self.guests.len() < MAX_PEER_LEASES;
        let known = self.find(&session, lease).map(|(id, guest)| (id, guest.key.clone()));
        let verdict = match (action?, known) {
            (Action::Release(_), known) => {
                let (id, _) = known?;
                self.guests.remove(&id);
                return Some(Body::Dismiss(id));
            }
            (Action::Admit(_) | Action::Confirm(_), Some((_, key))) => Ok(key),
            (Action::CutBack(_), _) => return None,
            (Action::Confirm(_), None) => Err("the peer has no such lease for this session"),
            (Action::Admit(admit), None) if is_open && admit.game == self.caller.game => {
                let id = fastrand::u32(1..);
                let key = Name::random().to_string();
                let guest = GuestLease {
                    session,
                    lease: LeaseId(lease),
                    key: key.clone(),
                    link: None,
                    reply_to: Some(reply_to),
                };
                self.guests.insert(id, guest);
                let group =
                    admit.group.map(|group| Group { name: String::new(), site: String::new(), ..group });
                return Some(Body::Host(Host { id, epoch: admit.epoch, group, key }));
            }
            (Action::Admit(_), None) => Err("the peer is taking no groups"),
        };
        let verdict = LeaseResponse {
            refusal: verdict.as_ref().err().map(|why| why.to_string()),
            key: verdict.unwrap_or_default(),
            ..LeaseResponse::default()
        };
        self.gateway.context.bus.reply(&reply_to, &verdict);
        None
    }
}

impl Drop for PeerBridge {
    fn drop(&mut self) {
        self.withdraw();
    }
}
