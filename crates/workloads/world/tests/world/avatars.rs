use std::time::Duration;

use fogline_physics::{Body, Level, Shape};
use fogline_protocol::world::{Growth, Rules, entry::What};
use fogline_replication::Conditions;
use fogline_simulation::Asset;
use fogline_testkit::world::RandomWalker;
use fogline_world::{Controls, Event};
use glam::Vec3;

use crate::site::{Site, assert_near, crate_at, impulse, link, teleport};

#[test]
fn an_avatar_moves_before_the_world_has_heard_and_is_never_corrected_on_a_clean_link() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 200);
    let (avatar, corrections) = (site.avatar(0), site.player(0).status().corrections);
    let input = site.walk(0, 1.0, 0.0);
    site.play(0.09);
    assert!(site.shown(0, avatar).x > 0.1 && site.real(avatar).x == 0.0);
    let confirmed =
        0.09 + site.until("confirmation", |site| site.player(0).status().confirmed_input >= input);
    assert!((0.2..0.28).contains(&confirmed), "{confirmed}");
    let mut walker = RandomWalker::new(50.0, 1);
    site.run_with(Duration::from_secs(20), &mut |_, _| {}, &mut |_, player| _ = walker.steer(player, 0.016))
        .unwrap();
    site.walk(0, 0.0, 0.0);
    site.play(1.0);
    assert_eq!(site.player(0).status().corrections, corrections);
    assert!(site.shown(0, avatar).distance(site.real(avatar)) < 1e-3);
}

#[test]
fn an_avatar_walks_at_the_worlds_speed_in_any_direction_and_stays_on_the_ground() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let avatar = site.avatar(0);
    for (x, z) in [(1.0, 0.0), (-3.0, 4.0), (0.0, -1e30), (0.3, 0.4)] {
        site.walk(0, x, z);
        site.play(0.3);
        let from = site.real(avatar);
        site.play(2.0);
        assert_near(site.real(avatar).distance(from), 10.0 * x.hypot(z).min(1.0), 0.25);
        assert_near(site.real(avatar).y, 0.9, 0.02);
    }
    assert!(site.player(0).steer(Controls::walking(f32::NAN, 0.0)).is_err());
}

#[test]
fn a_blow_that_was_not_predicted_is_replayed_under_the_later_inputs_and_blended_in() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 200);
    let (avatar, corrections) = (site.avatar(0), site.player(0).status().corrections);
    site.walk(0, 1.0, 0.0);
    site.order(impulse(avatar, Vec3::Z * 480.0));
    let mut last = site.shown(0, avatar);
    let drawn = &mut |_: &str, player: &mut fogline_world::Player| {
        let step = player.motion(avatar).unwrap().pose.position - last;
        last += step;
        assert!((0.0..0.1).contains(&step.x) && step.z.abs() < 0.3, "{step}");
    };
    site.run_with(Duration::from_secs(2), &mut |_, _| {}, drawn).unwrap();
    assert_eq!(site.player(0).status().corrections, corrections + 1);
    assert_near(site.shown(0, avatar).z, 1.4, 0.15);
    assert_near(site.shown(0, avatar).z, site.real(avatar).z, 1e-3);
}

#[test]
fn on_a_lossy_link_the_prediction_ends_where_the_world_has_the_avatar() {
    let bad = Conditions { loss: 0.15, jitter: Duration::from_millis(20), duplication: 0.05, ..link(150) };
    let mut site = Site::with(Rules::defaults(), Growth::defaults(), &[[0.0; 3]], &[], bad);
    let mut walker = RandomWalker::new(50.0, 1);
    site.run_with(Duration::from_secs(30), &mut |_, _| {}, &mut |_, player| _ = walker.steer(player, 0.016))
        .unwrap();
    site.walk(0, 0.0, 0.0);
    site.play(1.5);
    let avatar = site.avatar(0);
    assert!(site.shown(0, avatar).distance(site.real(avatar)) < 3e-3);
    assert!(site.player(0).status().corrections < 10, "{:?}", site.player(0).status());
}

#[test]
fn an_avatar_climbs_a_step_jumps_is_stopped_by_a_wall_and_shoves_a_crate_all_as_predicted() {
    let step = Body::fixed(Shape::cuboid([20.0, 0.3, 4.0])).at([13.0, 0.15, 0.0]);
    let wall = Body::fixed(Shape::cuboid([1.0, 5.0, 4.0])).at([10.0, 2.5, 0.0]);
    let mut site = Site::plain(&[[0.0; 3]], &[step, wall, crate_at([-3.0, 0.5, 0.0])], 100);
    let (avatar, corrections) = (site.avatar(0), site.player(0).status().corrections);
    site.walk(0, 1.0, 0.0);
    site.play(3.0);
    assert!(site.real(avatar).distance(Vec3::new(9.1, 1.2, 0.0)) < 0.05, "{}", site.real(avatar));
    // Shorter than a tick.
    site.player(0).steer(Controls::default().jump(true)).unwrap();
    site.walk(0, 0.0, 0.0);
    site.play(0.6);
    assert_near(site.real(avatar).y, 1.2 + 1.27, 0.1);
    site.walk(0, -1.0, 0.0);
    site.play(3.0);
    assert!(site.real(site.loose()[0]).distance(Vec3::new(-3.0, 0.5, 0.0)) > 1.0);
    assert_near(site.real(avatar).y, 0.9, 0.02);
    assert_eq!(site.player(0).status().corrections, corrections);
}

#[test]
fn a_level_is_sent_to_the_player_who_walks_up_it_as_predicted() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 100);
    let corners = [[2.0, 0.0, -9.0], [2.0, 0.0, 9.0], [42.0, 20.0, 9.0], [42.0, 20.0, -9.0]];
    let level = Level::new(&corners, &[[0, 1, 2], [0, 2, 3]]).unwrap();
    site.ask(What::Level(level.bytes().clone())).unwrap();
    site.play(1.0);
    let entered = site
        .events(0)
        .into_iter()
        .rev()
        .find_map(|event| if let Event::Entered(id) = event { Some(id) } else { None });
    assert_eq!(site.player(0).object(entered.unwrap()).unwrap().body.shape.level(), Some(&level));
    let (avatar, corrections) = (site.avatar(0), site.player(0).status().corrections);
    site.walk(0, 1.0, 0.0);
    site.play(4.0);
    let at = site.real(avatar);
    assert!(at.x > 12.0 && (at.y - (at.x - 2.0) / 2.0 - 0.95).abs() < 0.1, "{at}");
    assert_eq!(site.player(0).status().corrections, corrections);
    assert!(site.ask(What::Level(vec![1, 2, 3].into())).unwrap_err().contains("cannot be read"));
}

#[test]
fn what_falls_below_the_floor_is_removed_but_an_avatar_starts_again() {
    let mut site = Site::plain(&[[7.0, 0.0, 0.0]], &[crate_at([0.0, 0.5, 0.0])], 20);
    for id in [site.avatar(0), site.loose()[0]] {
        site.order(teleport(id, [0.0, -90.0, 0.0]));
    }
    site.play(3.0);
    let avatar = site.avatar(0);
    assert!(site.loose().is_empty() && site.shown(0, avatar).distance(Vec3::new(7.0, 0.9, 0.0)) < 0.05);
}

#[test]
fn under_local_lag_near_and_far_players_act_equally_late_and_in_the_order_of_their_stamps() {
    let rules = Rules { local_lag_ms: 200, ..Rules::defaults() };
    let mut site = Site::empty(rules, Growth::defaults(), &[Vec3::ZERO, Vec3::Z * 9.0], &[]);
    site.join("p0", link(20));
    site.join("p1", link(240));
    site.play(5.0);
    let avatars = [0, 1].map(|at| site.avatar(at));
    (0..2).for_each(|at| _ = site.walk(at, 1.0, 0.0));
    site.play(0.15);
    assert!((0..2).all(|at| site.shown(at, avatars[at]).x.abs() < 0.01 && site.real(avatars[at]).x == 0.0));
    site.play(1.0);
    avatars.into_iter().for_each(|id| assert_near(site.real(id).x, 5.0 * 0.95, 0.2));

    // The far player's shot is given first, and arrives last.
    let after = site.world_state.last_serial();
    for at in [1, 0] {
        site.player(at).act(fogline_world::Action::Shoot { direction: Vec3::Y }).unwrap();
        site.play(0.02);
    }
    site.play(1.0);
    assert_eq!(site.world_state.events(after).map(|it| &*it.session).collect::<Vec<_>>(), ["p1", "p0"]);
}
