use fogline_physics::{Body, Shape};
use fogline_protocol::{
    physics::Vector,
    world::{Growth, Rules, action},
};
use fogline_world::{Action, Event};
use glam::Vec3;

use crate::site::{Site, crate_at, eager, link};

/// The target runs across the shooter's view, 15 m away, over a round trip of 200 ms.
fn range(growth: Growth) -> Site {
    let mut site = Site::with(Rules::defaults(), growth, &[[0.0; 3], [15.0, 0.0, -5.0]], &[], link(200));
    site.walk(1, 0.0, 1.0);
    site.play(1.0);
    site
}

fn shoot(site: &mut Site, at: Vec3) -> Result<Option<fogline_protocol::ObjectId>, String> {
    let direction = at - site.player(0).eye().unwrap();
    let action = site.player(0).act(Action::Shoot { direction }).unwrap();
    site.outcome(0, action)
}

#[test]
fn a_shot_at_what_the_shooter_saw_hits_and_one_at_where_the_target_really_is_misses() {
    let mirrored = Growth { min_mirrors: 2, max_mirrors: 2, ..Growth::defaults() };
    for (growth, partitions) in [(Growth::defaults(), 1), (eager(), 2), (mirrored, 2)] {
        let mut site = range(growth);
        let target = site.avatar(1);
        assert_eq!(site.workers_in_use().len(), partitions);
        // The shooter moves too.
        site.walk(0, 0.0, -1.0);
        site.play(0.2);
        for offset in [0.0, 0.3, -0.3] {
            let seen = site.shown(0, target);
            assert!(seen.distance(site.real(target)) > 0.55);
            assert_eq!(shoot(&mut site, seen + Vec3::Z * offset), Ok(Some(target)));
        }
        let real = site.real(target);
        assert_eq!(shoot(&mut site, real), Ok(None));
        site.play(0.3);
        let hits = site
            .events(1)
            .into_iter()
            .filter(|event| matches!(event, Event::Shot { hit, .. } if *hit == Some(target)));
        assert_eq!(hits.count(), 3);
    }
}

#[test]
fn a_shot_that_claims_a_time_outside_the_history_is_refused() {
    let mut site = range(Growth::defaults());
    for (back, is_allowed) in [(0.0, true), (15.0, true), (31.0, false), (-60.0, false), (f64::NAN, false)] {
        let seen = site.player(0).time() - back;
        let shot = action::Shot { direction: Some(Vector { x: 1.0, y: 0.0, z: 0.0 }), seen, from: seen };
        let action = site.player(0).send_action(0.0, action::What::Shot(shot));
        let outcome = site.outcome(0, action);
        assert!(
            outcome.as_ref().map_or_else(
                |reason| !is_allowed && reason.contains("outside the last second"),
                |_| is_allowed
            ),
            "{back}: {outcome:?}"
        );
    }
}

#[test]
fn a_wall_stops_a_shot_and_a_crate_is_knocked_away() {
    let wall = Body::fixed(Shape::cuboid([1.0, 5.0, 4.0])).at([5.0, 2.5, 0.0]);
    let mut site = Site::plain(&[[0.0; 3], [10.0, 0.0, 0.0]], &[wall, crate_at([0.0, 0.5, 8.0])], 200);
    let (hidden, entity) = (site.avatar(1), site.loose()[0]);
    let [behind, open] = [hidden, entity].map(|id| site.shown(0, id));
    let hit = shoot(&mut site, behind).unwrap().unwrap();
    assert!(site.world_state.entity(hit).unwrap().is_fixed());
    assert_eq!(shoot(&mut site, open), Ok(Some(entity)));
    site.play(1.0);
    assert!(site.real(entity).z > 11.0);
}

#[test]
fn a_players_rate_of_fire_survives_joining_again() {
    let rules = Rules { shot_interval_ms: 30_000, ..Rules::defaults() };
    let mut site = Site::with(rules, Growth::defaults(), &[[0.0; 3]], &[], link(20));
    let shoot = |site: &mut Site| {
        let shot = site.player(0).act(Action::Shoot { direction: Vec3::X }).unwrap();
        site.outcome(0, shot).is_ok()
    };
    assert_eq!([(); 4].map(|()| shoot(&mut site)), [true, true, true, false]);
    site.order(fogline_protocol::world::order::What::Expel("p0".into()));
    site.play(5.0);
    site.join("p0", link(20));
    site.until("the player", |site| site.player(0).status().confirmed_input > 0);
    assert!(!shoot(&mut site));
    site.play(25.0);
    assert!(shoot(&mut site));
}
