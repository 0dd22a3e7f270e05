//! What the operator is told of each request, and the rules that it gives the engine.

use std::time::Instant;

use fogline_policy::{
    Profile, Profiles, Quota,
    placement::{Scheduler, ServedRequest},
};
use fogline_protocol::{
    bus::{Caller, OffloadRequest, SiteStatus, WorkerStatus},
    control::{Action, Ask, Group, Link, Report, Review, Site, Tier},
};

use crate::situation::group;

/// The hub is 80 ms away. Only it may have a worker, with `hub_cores`.
#[derive(Clone)]
struct Request {
    profile: Profile,
    hub_cores: Option<f32>,
    edge_ms: f32,
    cordoned: &'static [&'static str],
    session: String,
    is_at_hub: bool,
    is_pinned: bool,
    only_at: &'static str,
}

impl Request {
    fn new() -> Self {
        let (profile, session) = Default::default();
        Self {
            profile,
            hub_cores: None,
            edge_ms: 10.0,
            cordoned: &[],
            session,
            is_at_hub: false,
            is_pinned: false,
            only_at: "",
        }
    }

    fn serve(self) -> ServedRequest<()> {
        let (mut scheduler, now) = (Scheduler::default(), Instant::now());
        scheduler.cordoned = self.cordoned.iter().map(|name| name.to_string()).collect();
        for (name, tier, cores) in [("hub", Tier::Cloud, self.hub_cores), ("edge", Tier::Edge, None)] {
            let worker = |capacity_cores| WorkerStatus {
                kind: "physics".into(),
                capacity_cores,
                object_cost_us: 7.0,
                ..WorkerStatus::default()
            };
            let site = Some(Site { name: name.into(), tier: tier.into(), ..Site::default() });
            scheduler.on_site_status(
                now,
                SiteStatus {
                    site,
                    workers: cores.map(worker).into_iter().collect(),
                    ..SiteStatus::default()
                },
            );
        }
        let links = [("hub", 80.0), ("edge", self.edge_ms)].map(|(site, rtt_ms)| Link {
            site: site.into(),
            rtt_ms,
            ..Link::default()
        });
        let (site, tier) = if self.is_at_hub { ("hub", Tier::Cloud) } else { ("", Tier::Unspecified) };
        let ask = Ask {
            fps: 30.0,
            group: Some(Group { site: site.into(), tier: tier.into(), ..group("pile", "physics", 500) }),
            report: Some(Report { target_fps: 60.0, links: links.into(), ..Report::default() }),
            review: self.is_at_hub.then_some(Review { may_move: true, may_drop: true }),
            is_pinned: self.is_pinned,
            only_at: self.only_at.into(),
            ..Ask::default()
        };
        let help = OffloadRequest {
            traceparent: String::new(),
            caller: Some(Caller { game: "game".into(), session: self.session }),
            ask: Some(ask),
        };
        scheduler
            .serve(now, &Profiles { default_profile: self.profile, ..Profiles::default() }, vec![((), help)])
            .remove(0)
    }

    /// As `AT: SITES`.
    fn wish(self) -> String {
        let words = |demand: fogline_protocol::bus::Demand| {
            format!(
                "{}: {}",
                demand.at,
                demand.sites.iter().map(|reach| reach.site.as_str()).collect::<Vec<_>>().join(" ")
            )
        };
        self.serve().demand.map(words).unwrap_or_default()
    }
}

#[test]
fn a_request_for_one_site_is_neither_granted_nor_wished_another() {
    let request = |only_at| Request { hub_cores: Some(1.0), only_at, ..Request::new() };
    assert_eq!([request("hub").wish(), request("edge").wish()], ["hub: hub", ": edge"]);
    assert_eq!(request("edge").serve().decision.action, Action::Adapt);
}

#[test]
fn a_group_names_the_sites_that_it_would_really_go_to() {
    let (waiting, profile) = (Request::new(), Profile::default());
    let helped = Request { hub_cores: Some(1.0), is_at_hub: true, ..Request::new() };
    assert_eq!(waiting.clone().wish(), ": edge hub");
    assert_eq!(Request { hub_cores: Some(1.0), ..Request::new() }.wish(), "hub: edge hub");
    assert_eq!(helped.clone().wish(), "hub: edge hub");
    assert_eq!(Request { edge_ms: 70.0, ..helped.clone() }.wish(), "hub: hub edge");
    assert_eq!(Request { cordoned: &["edge"], ..helped }.wish(), "hub: hub");
    assert_eq!(Request { edge_ms: 900.0, ..waiting.clone() }.wish(), ": hub");
    assert_eq!(Request { hub_cores: Some(0.01), ..waiting.clone() }.wish(), ": edge");
    assert_eq!(
        Request {
            profile: Profile { allowed_sites: Some(vec!["hub".into()]), ..profile.clone() },
            ..waiting.clone()
        }
        .wish(),
        ": hub"
    );
    assert_eq!(
        Request { profile: Profile { quota: Quota { groups: Some(0), cores: None }, ..profile }, ..waiting }
            .wish(),
        ""
    );
}

#[test]
fn a_cordon_stops_new_groups_and_a_site_that_is_no_longer_allowed_is_left_even_if_pinned() {
    let roomy = Request { hub_cores: Some(1.0), is_pinned: true, ..Request::new() };
    let (cordoned, helped) =
        (Request { cordoned: &["hub"], ..roomy.clone() }, Request { is_at_hub: true, ..roomy });
    assert!(cordoned.clone().serve().decision.reason.contains("at hub, it is cordoned"));
    assert_eq!(Request { is_at_hub: true, ..cordoned }.serve().decision.action, Action::None);
    let with = |profile| Request { profile, ..helped.clone() }.serve().decision.is_false_positive;
    assert!(!with(Profile { max_rtt_ms: Some(1.0), ..Profile::default() }));
    assert!(with(Profile { allowed_sites: Some(vec![]), ..Profile::default() }));
    assert!(with(Profile { offload_percent: Some(0.0), ..Profile::default() }));
}

#[test]
fn the_share_of_sessions_that_may_offload_only_adds_to_those_that_could() {
    let granted = |percent| -> Vec<_> {
        let profile = Profile { offload_percent: Some(percent), ..Profile::default() };
        let request = |session: &u32| Request {
            session: session.to_string(),
            hub_cores: Some(1.0),
            profile: profile.clone(),
            ..Request::new()
        };
        (0..1_000).filter(|session| request(session).serve().site.is_some()).collect()
    };
    let [none, few, half, all] = [0.0, 10.0, 50.0, 100.0].map(granted);
    assert!(
        none.is_empty()
            && (70..130).contains(&few.len())
            && (450..550).contains(&half.len())
            && all.len() == 1_000
    );
    assert!(few.iter().all(|session| half.contains(session)));
}
