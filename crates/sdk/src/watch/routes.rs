//! A watcher's routes to a group's owner and to its workers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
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
/// Stands for the owner where a site's name is expected.
const OWNER: &str = "";

/// The link and lease over which a watcher reaches the owner, or the workers of one site.
#[derive(Debug)]
struct Route {
    link: LinkName,
    lease: LeaseId,
}

impl Route {
    fn send(&self, net: &Net, packet: &[u8]) {
        net.send(&self.link, route(self.lease, packet));
    }

    fn release(self, net: &Net) {
        net.command(&self.link, NetCommand::Release(self.lease));
    }
}

#[derive(Debug)]
pub(super) struct WatchRoutes {
    token: WatchToken,
    /// By the site's name, or [`OWNER`].
    routes: HashMap<String, Route>,
    /// For each epoch, its authority's site and when the owner last reported it.
    authorities: BTreeMap<Epoch, (String, Instant)>,
    /// The addresses of needed sites, kept until a route to them is made.
    sites: HashMap<String, Site>,
    /// When the owner was last asked where its group is.
    last_located_at: Option<Instant>,
}

impl WatchRoutes {
    pub(super) fn new(token: WatchToken) -> Self {
        Self {
            token,
            routes: HashMap::new(),
            authorities: BTreeMap::new(),
            sites: HashMap::new(),
            last_located_at: None,
        }
    }

    pub(super) fn holds(&self, lease: LeaseId) -> bool {
        self.routes.values().any(|route| route.lease == lease)
    }

    pub(super) fn uses(&self, link: &LinkName) -> bool {
        self.routes.values().any(|route| route.link == *link)
    }

    fn needs(&self, site: &str) -> bool {
        site == OWNER || self.authorities.values().any(|(own, _)| own == site)
    }

    pub(super) fn on_site_list(&mut self, site_list: &Outlook) {
        let needed: Vec<_> =
            site_list.sites.iter().filter(|site| site.relay.is_none() && self.needs(&site.name)).collect();
        self.sites.extend(needed.into_iter().map(|site| (site.name.clone(), site.clone())));
    }

    /// Only the owner says where its group is.
    pub(super) fn update_authorities(&mut self, at: Instant, from: LeaseId, authorities: Vec<Authority>) {
        if self.routes.get(OWNER).is_none_or(|route| route.lease != from) {
            return;
        }
        for Authority { epoch, site } in authorities {
            if self.authorities.insert(Epoch(epoch), (site, at)).is_none() {
                self.last_located_at = None;
            }
        }
    }

    /// The epochs whose authority this watcher has a route to.
    pub(super) fn epochs(&self) -> impl Iterator<Item = Epoch> {
        self.authorities
            .iter()
            .filter(|(_, (site, _))| self.routes.contains_key(site))
            .map(|(epoch, _)| *epoch)
    }

    pub(super) fn send(&self, net: &Net, epoch: Epoch, packet: &[u8]) {
        if let Some(route) = self.authorities.get(&epoch).and_then(|(site, _)| self.routes.get(site)) {
            route.send(net, packet);
        }
    }

    /// Releases every lease. The next frame attaches again, as a new watcher.
    pub(super) fn release(&mut self, net: &Net) {
        for (_, route) in self.routes.drain() {
            route.release(net);
        }
    }

    pub(super) fn frame(&mut self, net: &mut Net, now: Instant, following: Option<Epoch>) {
        self.authorities.retain(|epoch, (_, named)| {
            Some(*epoch) == following || Some(*epoch) > following && now < *named + AUTHORITY_TTL
        });
        for site in self.routes.keys().filter(|site| !self.needs(site)).cloned().collect::<Vec<_>>() {
            if let Some(route) = self.routes.remove(&site) {
                route.release(net);
            }
        }
        let wanted = self.authorities.values().map(|(site, _)| site.clone()).chain([OWNER.to_owned()]);
        let mut unknown = Vec::new();
        for site in wanted.filter(|site| !self.routes.contains_key(site)).collect::<BTreeSet<_>>() {
            let link = match self.sites.remove(&site) {
                _ if site == OWNER || net.connection().is_some_and(|home| home.site == site) => None,
                Some(known) => net.link_to(&known),
                None => {
                    unknown.push(site);
                    continue;
                }
            };
            let lease = fastrand::u32(1..);
            let end = if site == OWNER { End::ToOwner } else { End::ToWorker };
            net.command(&link, NetCommand::Attach(self.token.ticket(lease, end)));
            self.routes.insert(site, Route { link, lease: LeaseId(lease) });
        }
        if self.last_located_at.is_none_or(|then| now >= then + LOCATE_PERIOD) {
            self.last_located_at = Some(now);
            if let Some(route) = self.routes.get(OWNER) {
                // An empty packet asks the owner where its group is.
                route.send(net, &[]);
            }
            if !unknown.is_empty() {
                net.command(&None, NetCommand::Survey(Survey { favourites: unknown, allows_peers: false }));
            }
        }
    }
}
