use fogline_protocol::{
    ObjectId,
    lease::Packet,
    world::{Inputs, action},
};
use fogline_world::{Action, Event};
use glam::Vec3;
use prost::Message;

use crate::site::{Site, assert_near, crate_at, spawn};

/// Sends inputs from outside the first player's own SDK, for `seconds`. Returns what the player is told of them.
fn forge(site: &mut Site, seconds: f32, inputs: impl Fn(u64) -> Inputs) -> Vec<String> {
    site.events(0);
    for _ in 0..(seconds * 200.0) as u32 {
        let (now, tick) = (site.now, site.partitions().next().unwrap().2.tick());
        let packet = Packet { inputs: inputs(tick).encode_to_vec().into(), ..Packet::default() };
        site.clients.get_mut("p0").unwrap().links[0].send(now, packet.encode_to_vec().into());
        site.play(0.0051);
    }
    site.events(0)
        .into_iter()
        .filter_map(|event| if let Event::InputRefused { reason, .. } = event { Some(reason) } else { None })
        .collect()
}

fn walk(avatar: ObjectId, tick: u64, x: i32, z: i32) -> Inputs {
    Inputs { avatar: avatar.to_bits(), tick, numbers: [x, z, 0, 0].repeat(8) }
}

#[test]
fn inputs_that_are_too_fast_too_early_or_for_another_avatar_move_nothing() {
    let mut site = Site::plain(&[[0.0; 3], [5.0, 0.0, 0.0]], &[], 20);
    let [own, other] = [0, 1].map(|at| site.avatar(at));
    let cheats = [
        (own, 12, 1_270, 0, "faster"),
        (own, 12, 127, 127, "faster"),
        (own, 12, i32::MIN, 0, "faster"),
        (own, 300, 127, 0, "ahead"),
        (other, 12, 127, 0, "another's"),
    ];
    for (avatar, ahead, x, z, why) in cheats {
        let told = forge(&mut site, 1.2, |tick| walk(avatar, tick + ahead, x, z));
        assert!(told.last().is_some_and(|reason| reason.contains(why)) && told.len() <= 2, "{why}: {told:?}");
        assert_eq!([site.real(own).x, site.real(other).x], [0.0, 5.0]);
    }
}

#[test]
fn seven_times_as_many_inputs_go_no_faster() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let own = site.avatar(0);
    forge(&mut site, 1.0, |tick| walk(own, tick + 12, 127, 0));
    let from = site.real(own).x;
    forge(&mut site, 2.0, |tick| walk(own, tick + 12, 127, 0));
    assert_near(site.real(own).x - from, 10.0, 0.2);
}

#[test]
fn a_player_moves_only_what_it_owns_and_only_within_the_rules() {
    let mut site = Site::plain(&[[0.0; 3], [9.0, 0.0, 0.0]], &[crate_at([0.0, 0.5, 5.0])], 40);
    let (nobodys, other) = (site.loose()[0], site.avatar(1));
    let [own, theirs] =
        [("p0", -5.0), ("p1", -9.0)].map(|(owner, z)| site.order(spawn(&crate_at([0.0, 0.5, z]), owner))[0]);
    let avatar = site.avatar(0);
    let mut act = |action| {
        let action = site.player(0).act(action).unwrap();
        site.outcome(0, action)
    };
    for id in [nobodys, theirs, other, avatar, ObjectId::new(900, 0)] {
        assert!(act(Action::Push { id, impulse: Vec3::X }).unwrap_err().contains("owns no such object"));
        assert!(act(Action::Remove { id }).unwrap_err().contains("owns no such object"));
    }
    assert!(act(Action::Push { id: own, impulse: Vec3::X * 21.0 }).unwrap_err().contains("speed"));
    assert_eq!(act(Action::Push { id: own, impulse: Vec3::X * 9.0 }), Ok(None));
    let place = |prop, x: f32, speed: f32| Action::Place {
        prop,
        position: Vec3::new(x, 1.0, 0.0),
        velocity: Vec3::Y * speed,
    };
    assert!(act(place(0, 9.0, 0.0)).unwrap_err().contains("reach"));
    assert!(act(place(0, 2.0, 99.0)).unwrap_err().contains("speed"));
    assert!(act(place(1, 2.0, 0.0)).unwrap_err().contains("no such prop"));
    let balls: Vec<_> = (0..15).map(|_| act(place(0, 2.0, 9.0)).unwrap().unwrap()).collect();
    assert!(act(place(0, 2.0, 0.0)).unwrap_err().contains("the limit is 16"));
    assert_eq!(act(Action::Remove { id: balls[0] }), Ok(None));
    assert!(site.real(own).x > 3.0 && site.real(nobodys).x.abs() < 0.01 && site.real(theirs).x.abs() < 0.01);
    assert!(site.player(0).object(own).unwrap().is_yours && !site.player(0).object(theirs).unwrap().is_yours);
}

#[test]
fn shots_past_the_rate_and_numbers_that_are_not_finite_are_refused() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 40);
    site.events(0);
    (0..10).for_each(|_| _ = site.player(0).act(Action::Shoot { direction: Vec3::X }).unwrap());
    site.play(0.5);
    assert_eq!(site.events(0).iter().filter(|event| matches!(event, Event::Done { .. })).count(), 3);
    let wild = Some(fogline_protocol::physics::Vector { x: f32::NAN, y: 0.0, z: 0.0 });
    let seen = site.player(0).time();
    let actions = [
        (0.0, action::What::Shot(action::Shot { direction: wild, seen, from: seen })),
        (0.0, action::What::Place(action::Place { prop: 0, position: wild, velocity: None })),
        (0.0, action::What::Place(action::Place { prop: 0, position: None, velocity: wild })),
        (f64::NAN, action::What::Place(action::Place::default())),
        (1e9, action::What::Place(action::Place::default())),
    ];
    for (at, what) in actions {
        let action = site.player(0).send_action(at, what);
        assert!(site.outcome(0, action).is_err(), "{what:?}");
    }
}
