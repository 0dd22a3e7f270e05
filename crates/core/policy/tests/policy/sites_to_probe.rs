//! How soon a game finds its nearest site among many.

use fogline_policy::{
    Profile,
    placement::{CandidateSite, ProbeAdvisor},
};
use fogline_protocol::{
    bus::{Caller, SiteStatus},
    control::{Site, Survey, Tier},
};

const COLUMNS: usize = 20;
const SITES: usize = 200;
const GAMES: usize = 5_000;

/// The mean distance from a game to the nearest site that it has found in four surveys, on a grid of sites.
fn distance(is_remembering: bool) -> f64 {
    let site = |index: usize| Site { name: index.to_string(), tier: Tier::Edge.into(), ..Site::default() };
    let sites: Vec<_> = (0..SITES)
        .map(|index| CandidateSite::new(SiteStatus { site: Some(site(index)), ..SiteStatus::default() }))
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut advisor = ProbeAdvisor::default();
    let mut sum = 0;
    for _ in 0..GAMES {
        let home = random.usize(..SITES);
        let distance = |name: &String| {
            let index: usize = name.parse().unwrap();
            (index % COLUMNS).abs_diff(home % COLUMNS) + (index / COLUMNS).abs_diff(home / COLUMNS)
        };
        let mut survey = Survey::default();
        for _ in 0..4 {
            if !is_remembering {
                advisor = ProbeAdvisor::default();
            }
            let outlook = advisor.sites_to_probe(
                &Profile::default(),
                &Caller::default(),
                &survey,
                &sites,
                random.u64(..),
            );
            let mut names: Vec<_> = outlook.sites.into_iter().map(|site| site.name).collect();
            assert!(names.len() == 8 && survey.favourites.iter().all(|favourite| names.contains(favourite)));
            names.sort_by_key(distance);
            survey.favourites = names[..4].into();
        }
        sum += distance(&survey.favourites[0]);
    }
    sum as f64 / GAMES as f64
}

#[test]
fn other_games_favourites_lead_a_game_to_a_nearer_site() {
    let (helped, alone) = (distance(true), distance(false));
    assert!(helped < 0.8 * alone, "{helped} against {alone}");
}
