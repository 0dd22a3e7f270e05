//! Opening and ending a group's leases.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::Endpoint;
use fogline_protocol::{
    Epoch, LeaseId,
    control::{Open, open::Permission},
    lease::Ticket,
    route,
};

use super::{
    Eviction, PlacementController, SessionContext,
    requests::{ANSWER_TIMEOUT, Pending},
};
use crate::{
    LogLevel, Placement,
    net::{LinkName, Net, NetCommand},
    owner::AnyOwner,
};

/// One lease of a group, from the request to open it until its release.
#[derive(Debug)]
pub(super) struct GroupLease {
    pub(super) id: LeaseId,
    pub(super) epoch: Epoch,
    /// The link to the gateway that the lease is opened through.
    pub(super) link: LinkName,
    /// The direct link to the lease's peer, and whether the lease has been attached there.
    pub(super) direct: Option<(LinkName, bool)>,
    pub(super) placement: Placement,
    pub(super) granted: Instant,
    /// The lease's ticket. `None` until the lease is opened.
    ticket: Option<Ticket>,
}

impl GroupLease {
    pub(super) fn on_spare_core(id: LeaseId, epoch: Epoch, now: Instant) -> Self {
        Self { id, epoch, link: None, direct: None, placement: Placement::Thread, granted: now, ticket: None }
    }

    pub(super) fn send(&self, net: &Net, packet: Bytes) {
        if self.placement == Placement::Thread {
            net.driver.send_to_thread(self.id, Endpoint::Owner, packet);
        } else {
            net.send(self.active_link(), route(self.id, &packet));
        }
    }

    /// The link that carries the lease's packets. A lease at a peer is relayed until the peer has answered directly.
    fn active_link(&self) -> &LinkName {
        if let Some((direct, true)) = &self.direct { direct } else { &self.link }
    }
}

impl PlacementController {
    pub(crate) fn is_direct(&self, owner: &dyn AnyOwner) -> bool {
        self.lease(owner.status().epoch).is_some_and(|lease| *lease.active_link() != lease.link)
    }

    pub(super) fn site_of(&self, id: LeaseId) -> String {
        self.leases.iter().find(|lease| lease.id == id).map_or("", |lease| lease.placement.site()).into()
    }

    /// Asks the group's current site for another worker, which needs no decision engine.
    pub(super) fn replace(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &SessionContext<'_>,
        reason: &'static str,
    ) {
        if let Some(GroupLease { link, placement, ticket: Some(ticket), .. }) =
            self.lease(owner.status().epoch)
        {
            self.open(
                owner,
                context,
                (link.clone(), None, placement.clone()),
                Permission::Replaces(ticket.clone()),
                ANSWER_TIMEOUT,
            );
            self.trigger = super::worker_leaving_trigger(reason);
        }
    }

    /// Asks a gateway to open a lease for a new epoch, and waits up to `limit` for the answer.
    pub(super) fn open(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &SessionContext<'_>,
        (link, direct, placement): (LinkName, Option<LinkName>, Placement),
        permission: Permission,
        limit: Duration,
    ) {
        let id = LeaseId(fastrand::u32(1..));
        let epoch = owner.propose();
        let group = Some(self.describe_unshed(owner));
        let show_key =
            self.watch_channel.as_ref().map(|watch_channel| watch_channel.key.clone()).unwrap_or_default();
        context.net.command(
            &link,
            NetCommand::Open(Open {
                lease: id.0,
                epoch: epoch.0,
                group,
                permission: Some(permission),
                show_key,
                last_worker: owner.last_worker().into(),
            }),
        );
        self.leases.push(GroupLease {
            id,
            epoch,
            link,
            direct: direct.map(|link| (link, false)),
            placement,
            granted: context.net.now(),
            ticket: None,
        });
        self.pending = Some((Pending::GroupLease(id), context.frames.now() + limit));
    }

    /// Starts the hand-over to a lease that has opened. A second call for one lease means that its peer has attached it
    /// directly.
    pub(crate) fn on_opened(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        ticket: Ticket,
    ) {
        let current = self.lease(owner.status().epoch).map(|lease| lease.placement.clone());
        let id = LeaseId(ticket.lease);
        let Some(lease) = self.leases.iter_mut().find(|lease| lease.id == id) else { return };
        if lease.ticket.replace(ticket.clone()).is_some() {
            if let Some((_, is_attached)) = &mut lease.direct {
                *is_attached = true;
                context.events.log(LogLevel::Info, format!("{} is reached directly", lease.placement.site()));
            }
            return;
        }
        self.pending = None;
        if let Some((direct, _)) = &lease.direct {
            context.net.command(direct, NetCommand::Attach(ticket.clone()));
        }
        let started = match self.config.peer_max_speed.filter(|_| lease.placement.is_peer()) {
            Some(max_speed) => owner.hand_to_peer(context.net.now(), lease.epoch, max_speed),
            None => owner.hand_over(
                context.net.now(),
                lease.epoch,
                (current.as_ref() == Some(&lease.placement)).then(|| ticket.clone()),
            ),
        };
        match started {
            Ok(()) => owner.introduce_candidate(&ticket),
            Err(_) => self.release(context.net, |lease| lease.id == id),
        }
    }

    pub(crate) fn on_refusal(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        id: LeaseId,
        reason: String,
    ) {
        match self.leases.iter().find(|lease| lease.id == id) {
            Some(GroupLease { ticket: Some(_), epoch, .. }) => owner.lease_ended(*epoch, &reason),
            Some(_) => self.on_attempt_failed(context, &self.site_of(id), reason),
            None => {}
        }
    }

    /// Ends the leases at a site without its help, since nothing more that it says is to be believed.
    pub(crate) fn on_revoked(
        &mut self,
        owner: &mut dyn AnyOwner,
        context: &mut SessionContext<'_>,
        site: &str,
    ) {
        let there = self.leases.iter().filter(|lease| lease.placement.site() == site);
        for id in there.map(|lease| lease.id).collect::<Vec<_>>() {
            self.on_refusal(owner, context, id, "its site has been revoked".into());
        }
    }

    pub(crate) fn on_gateway_draining(&mut self, owner: &dyn AnyOwner, id: LeaseId) {
        if self.lease(owner.status().epoch).is_some_and(|lease| lease.id == id) {
            self.eviction = Some(Eviction::by(Duration::ZERO));
        }
    }

    pub(super) fn release(&mut self, net: &Net, is_done: impl Fn(&GroupLease) -> bool) {
        for lease in self.leases.extract_if(.., |lease| is_done(lease)) {
            if lease.placement == Placement::Thread {
                net.driver.stop_thread(lease.id);
                continue;
            }
            net.command(&lease.link, NetCommand::Release(lease.id));
            if let Some((direct, _)) = &lease.direct {
                net.command(direct, NetCommand::Release(lease.id));
            }
        }
    }

    pub(crate) fn release_all(&mut self, net: &Net) {
        self.pending = None;
        self.release(net, |_| true);
        if let Some(watch_channel) = self.watch_channel.take() {
            net.command(&None, NetCommand::Release(watch_channel.lease));
        }
    }
}
