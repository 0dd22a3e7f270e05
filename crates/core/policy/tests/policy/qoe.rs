//! What `qoe` does beyond the thesis, and the rules that both strategies keep when they are live.

use fogline_policy::{
    Genre, Quota,
    placement::{QuotaUsage, SiteCapacity},
};
use fogline_protocol::{
    bus::Caller,
    control::{
        Ask, Device, Ejection,
        Strategy::{CloudFirst, Qoe},
        Tier::{Cloud, Edge, Peer},
    },
};

use crate::situation::{Situation, group, link, using};

fn two(far_ms: f32, near_ms: f32) -> Situation {
    Situation::new(Qoe, &[("cloud", Cloud, far_ms), ("edge", Edge, near_ms)])
}

#[test]
fn each_genre_has_its_limit_and_a_profile_can_set_another() {
    let cloud = Situation::new(Qoe, &[("cloud", Cloud, 0.0)]);
    let limits = [
        (Genre::General, None, 250.0),
        (Genre::Shooter, None, 160.0),
        (Genre::RolePlaying, None, 240.0),
        (Genre::Strategy, None, 400.0),
        (Genre::Shooter, Some(50.0), 50.0),
    ];
    for (genre, max_rtt_ms, limit) in limits {
        let at = |ms| {
            cloud.with(|it| {
                (it.profile.genre, it.profile.max_rtt_ms, it.report.links[0].rtt_ms) = (genre, max_rtt_ms, ms)
            })
        };
        assert_eq!([at(limit), at(limit + 0.1)], ["cloud", "adapt"], "{genre:?}");
    }
}

#[test]
fn jitter_and_loss_count_as_the_genre_and_the_weights_say() {
    let mut jittery = two(60.0, 20.0);
    jittery.report.links[1].jitter_ms = 5.0;
    assert_eq!(
        [Genre::RolePlaying, Genre::Shooter].map(|genre| jittery.with(|it| it.profile.genre = genre)),
        ["edge", "cloud"]
    );
    assert_eq!(
        [7.9, 8.1].map(|weight| jittery.with(|it| it.profile.weights.jitter = Some(weight))),
        ["edge", "cloud"]
    );
    assert_eq!(
        [4.9, 5.1].map(|percent| two(42.0, 40.0).with(|it| it.report.links[1].loss_percent = percent)),
        ["edge", "cloud"]
    );
}

#[test]
fn the_last_room_at_a_near_site_goes_to_one_who_gains_much_from_it() {
    let nearly_full = |far_ms| {
        two(far_ms, 20.0).with(|it| it.sites[1].capacity = SiteCapacity::Slots { total: 10, used: 9 })
    };
    assert_eq!([nearly_full(30.0), nearly_full(60.0)], ["cloud", "edge"]);
}

#[test]
fn a_group_moves_only_for_a_clearly_better_site() {
    let with = |far_ms, near_ms| two(far_ms, near_ms).helped().with(|_| {});
    assert_eq!(
        [with(100.0, 69.0), with(100.0, 71.0), with(20.0, 5.0), with(20.0, 6.0)],
        ["edge", "none", "edge", "none"]
    );
    assert_eq!(two(90.0, 5.0).helped().with(|it| it.profile.strategy = CloudFirst), "none");
}

#[test]
fn a_game_that_keeps_up_by_shedding_is_offered_help_again() {
    let with = |strategy| {
        two(20.0, 30.0).with(|it| {
            (it.profile.strategy, it.report.fps, it.report.groups[0].allowance) = (strategy, 60.0, Some(9))
        })
    };
    assert_eq!([with(Qoe), with(CloudFirst)], ["cloud", "none"]);
}

#[test]
fn live_a_graphics_group_or_a_game_that_waits_for_its_gpu_adapts() {
    for strategy in [Qoe, CloudFirst] {
        let live = Situation { is_live: true, ..Situation::new(strategy, &[("cloud", Cloud, 20.0)]) };
        assert_eq!(live.with(|it| it.report.groups = vec![group("sparks", "graphics", 9_000)]), "adapt");
        assert_eq!(
            [using(30.0, 99.0), using(95.0, 99.0)].map(|device| live.with(|it| it.report.device = device)),
            ["adapt", "cloud"]
        );
    }
}

#[test]
fn a_quota_bounds_clouds_and_edges_but_neither_peers_nor_moves() {
    for strategy in [Qoe, CloudFirst] {
        let mut situation = Situation::new(strategy, &[("cloud", Cloud, 20.0), ("peer", Peer, 60.0)]);
        (situation.quota_usage, situation.report.groups[0].cores) =
            (QuotaUsage { groups: 4, cores: 2.0 }, 0.5);
        let with = |groups, cores| situation.with(|it| it.profile.quota = Quota { groups, cores });
        assert_eq!(
            [with(Some(5), None), with(Some(4), None), with(None, Some(2.5)), with(None, Some(2.4))],
            ["cloud", "peer", "cloud", "peer"]
        );
    }
    assert_eq!(
        two(90.0, 5.0).helped().with(|it| (it.quota_usage.groups, it.profile.quota.groups) = (1, Some(1))),
        "edge"
    );
}

#[test]
fn a_peer_needs_the_games_leave_and_the_groups_and_serves_only_its_own_game() {
    let peer = Situation::new(Qoe, &[("peer", Peer, 10.0)]);
    let run_by = |game: &str, session: &str| {
        peer.with(|it| {
            it.sites[0].peer_status.caller = Some(Caller { game: game.into(), session: session.into() })
        })
    };
    assert_eq!(
        [run_by("game", "other"), run_by("other", "other"), run_by("game", "session")],
        ["peer", "adapt", "adapt"]
    );
    assert_eq!(
        [peer.with(|it| it.profile.peers = false), peer.with(|it| it.report.groups[0].allows_peers = false)],
        ["adapt"; 2]
    );
}

#[test]
fn a_relayed_peer_is_as_far_as_its_relay_and_the_rest_of_the_way() {
    let mut situation = Situation::new(Qoe, &[("hub", Cloud, 200.0), ("peer", Peer, 0.0)]);
    situation.report.links.pop();
    situation.sites[1].peer_status.caller = Some(Caller { game: "game".into(), session: "other".into() });
    (situation.sites[0].capacity, situation.sites[1].site.relay) =
        (SiteCapacity::Slots { total: 0, used: 0 }, Some(situation.sites[0].site.clone().into()));
    assert_eq!(
        [50.0, 51.0].map(|ms| situation.with(|it| it.sites[1].peer_status.uplink = Some(link("hub", ms)))),
        ["peer", "adapt"]
    );
}

#[test]
fn hints_hold_a_stream_back() {
    let with =
        |fps, device| two(20.0, 30.0).with(|it| (it.report.fps, it.report.device) = (fps, Some(device)));
    let capped = |kbps| Device { bandwidth_cap_kbps: Some(kbps), ..Device::default() };
    assert_eq!([with(20.0, capped(155)), with(20.0, capped(145))], ["cloud", "adapt"]);
    assert_eq!(
        [29.0, 30.0].map(|fps| with(fps, Device { is_metered: true, ..Device::default() })),
        ["cloud", "adapt"]
    );
    assert_eq!(two(20.0, 30.0).with(|it| it.report.is_suspended = true), "none");
}

#[test]
fn the_only_room_among_many_sites_is_found_whether_or_not_it_has_been_measured() {
    let names: Vec<_> = (0..300).map(|index| format!("site-{index}")).collect();
    let mut many = Situation {
        is_live: true,
        ..Situation::new(Qoe, &names.iter().map(|name| (&**name, Edge, 20.0)).collect::<Vec<_>>())
    };
    many.sites.iter_mut().for_each(|site| site.capacity = SiteCapacity::Slots { total: 1, used: 1 });
    many.report.links.truncate(30);
    for at in [0, 29, 30, 150, 299] {
        assert_eq!(
            many.with(|it| it.sites[at].capacity = SiteCapacity::Slots { total: 1, used: 0 }),
            names[at]
        );
    }
    assert!(many.decision(Ask::default()).lacks_capacity);
}

#[test]
fn a_ruling_says_why_the_nearest_eight_lost_and_counts_the_rest() {
    let names: Vec<_> = (0..12).map(|index| format!("site-{index}")).collect();
    let sites: Vec<_> =
        names.iter().zip(1..).map(|(name, index)| (&**name, Edge, 60.0 * index as f32)).collect();
    let ejected = vec![Ejection { site: "site-0".into(), reason: "it missed its deadline".into() }];
    let decision = Situation::new(Qoe, &sites).decision(Ask { ejected, ..Ask::default() });
    assert_eq!((decision.site, decision.losers.len(), decision.other_losers), (Some((1, 120.0)), 8, 3));
    let lines: Vec<_> =
        decision.losers.iter().map(|loser| format!("{}: {}", loser.site, loser.reason)).collect();
    assert_eq!(lines[0], "site-2: it scores 180.0 ms against 120.0");
    assert_eq!(lines[2], "site-0: it has failed this game lately: it missed its deadline");
    assert_eq!(lines[3], "site-4: the round trip is 300 ms, and the limit is 250");
}
