//! A watcher's ways to a group's owner and to its workers.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use fogline_offload::{LOCATE_PERIOD, WatchToken};
use fogline_protocol::{
    Epoch, LeaseId,
    control::{Outlook, Site, Survey, whereabouts::Authority},
    lease::ticket::show::End,
    route,
};

use crate::net::{LinkName, Net, NetCommand};

/// An authority that the owner has not named for this long is forgotten, unless it is on screen.
const AUTHORITY_TTL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct WatchRoutes {
    token: WatchToken,
    /// By site. That of no site is to the owner.
    leases: HashMap<String, (LinkName, LeaseId)>,
    /// The site of each, and when it was last named.
    authorities: BTreeMap<Epoch, (String, Instant)>,
    /// Those that the platform has told of, among the ones that are needed.
    sites: HashMap<String, Site>,
    enquired: Option<Instant>,
}

impl WatchRoutes {
    pub(super) fn new(token: WatchToken) -> Self {
        Self {
            token,
            leases: HashMap::new(),
            authorities: BTreeMap::new(),
            sites: HashMap::new(),
            enquired: None,
        }
    }

    pub(super) fn holds(&self, lease: LeaseId) -> bool {
        self.leases.values().any(|(_, own)| *own == lease)
    }

    pub(super) fn uses(&self, link: &LinkName) -> bool {
        self.leases.values().any(|(own, _)| own == link)
    }

    fn needs(&self, site: &str) -> bool {
        site.is_empty() || self.authorities.values().any(|(own, _)| own == site)
    }

    pub(super) fn on_site_list(&mut self, site_list: &Outlook) {
        let needed: Vec<_> =
            site_list.sites.iter().filter(|site| site.relay.is_none() && self.needs(&site.name)).collect();
        self.sites.extend(needed.into_iter().map(|site| (site.name.clone(), site.clone())));
    }

    /// Only the owner says where its group is.
    pub(super) fn update_authorities(&mut self, at: Instant, from: LeaseId, authorities: Vec<Authority>) {
        for Authority { epoch, site } in
            authorities.into_iter().filter(|_| self.leases.get("").is_some_and(|(_, own)| *own == from))
        {
            if self.authorities.insert(Epoch(epoch), (site, at)).is_none() {
                self.enquired = None;
            }
        }
    }

    /// Those that there is a way to.
    pub(super) fn epochs(&self) -> impl Iterator<Item = Epoch> {
        self.authorities
            .iter()
            .filter(|(_, (site, _))| self.leases.contains_key(site))
            .map(|(epoch, _)| *epoch)
    }

    pub(super) fn send(&self, net: &Net, epoch: Epoch, packet: &[u8]) {
        let lease_route = self.authorities.get(&epoch).and_then(|(site, _)| self.leases.get(site));
        lease_route.into_iter().for_each(|(link, lease)| net.send(link, route(*lease, packet)));
    }

    /// It then starts again as a new watcher.
    pub(super) fn release(&mut self, net: &Net) {
        self.leases.drain().for_each(|(_, (link, lease))| net.command(&link, NetCommand::Release(lease)));
    }

    pub(super) fn frame(&mut self, net: &mut Net, now: Instant, following: Option<Epoch>) {
        self.authorities.retain(|epoch, (_, named)| {
            Some(*epoch) == following || Some(*epoch) > following && now < *named + AUTHORITY_TTL
        });
        for site in self.leases.keys().filter(|site| !self.needs(site)).cloned().collect::<Vec<_>>() {
            self.leases.remove(&site).inspect(|(link, lease)| net.command(link, NetCommand::Release(*lease)));
        }
        let wanted = self.authorities.values().map(|(site, _)| site.clone()).chain([String::new()]);
        let mut unknown = Vec::new();
        for site in
            wanted.filter(|site| !self.leases.contains_key(site)).collect::<std::collections::BTreeSet<_>>()
        {
            let link = match self.sites.remove(&site) {
                _ if site.is_empty() || net.connection().is_some_and(|home| home.site == site) => None,
                Some(known) => net.link_to(&known),
                None => {
                    unknown.push(site);
                    continue;
                }
            };
            let lease = fastrand::u32(1..);
            let end = if site.is_empty() { End::ToOwner } else { End::ToWorker };
            net.command(&link, NetCommand::Attach(self.token.ticket(lease, end)));
            self.leases.insert(site, (link, LeaseId(lease)));
        }
        if self.enquired.is_none_or(|then| now >= then + LOCATE_PERIOD) {
            self.enquired = Some(now);
            self.leases.get("").into_iter().for_each(|(link, lease)| net.send(link, route(*lease, &[])));
            if !unknown.is_empty() {
                net.command(&None, NetCommand::Survey(Survey { favourites: unknown, allows_peers: false }));
            }
        }
    }
}
