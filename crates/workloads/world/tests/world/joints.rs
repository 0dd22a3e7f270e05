use std::time::Instant;

use fogline_physics::{Axis, Body, Collider, Joint, JointId, Motor, Shape, wire};
use fogline_protocol::{
    ObjectId,
    world::{Growth, NewJoint, Record, Rules, logged_event, order},
};
use fogline_testkit::world::{Rig, ground, spec};
use fogline_world::{LogReader, log};
use glam::Vec3;
use prost::Message;

use crate::site::{Site, assert_near, crate_at, eager, impulse, link, orders, spawn};

fn index(number: u32) -> ObjectId {
    ObjectId::from_bits(number.into())
}

/// A joint whose bodies are both given by index, or both by id.
fn new_joint(joint: Joint, by_index: bool) -> NewJoint {
    NewJoint { joint: Some(wire::put_joint(JointId(0), &joint)), a_is_index: by_index, b_is_index: by_index }
}

fn join(joint: Joint, by_index: bool) -> order::What {
    order::What::Join(new_joint(joint, by_index))
}

fn formats(site: &Site) -> Vec<u32> {
    site.records.iter().map(|record| Record::decode(record.clone()).unwrap().version).collect()
}

#[test]
fn a_player_sees_a_barrel_roll_and_only_the_records_that_need_the_second_format_have_it() {
    let mut site = Site::plain(&[[0.0; 3]], &[crate_at([0.0, 0.5, 5.0])], 20);
    assert!(formats(&site).iter().all(|format| *format == 1) && site.world_state.snapshot().version == 1);
    let lying = glam::Quat::from_rotation_x(std::f32::consts::FRAC_PI_2);
    let barrel = Body::dynamic(Shape::cylinder(0.5, 0.4))
        .collider(Collider::new(Shape::cone(0.1, 0.1)).offset([0.0, 0.6, 0.0]).density(1.0))
        .at(fogline_protocol::Pose::new([3.0, 0.4, 0.0], lying))
        .velocity(Vec3::X * 2.0, Vec3::NEG_Z * 5.0);
    let id = site.order(spawn(&barrel, ""))[0];
    site.play(3.0);
    assert_near(site.shown(0, id).x, 8.8, 0.5);
    assert_eq!(site.player(0).object(id).unwrap().body.extra_colliders, barrel.extra_colliders);
    assert_eq!(formats(&site).iter().filter(|format| **format == 2).count(), 1);
    assert_eq!(site.world_state.snapshot().version, 2);
}

#[test]
fn a_door_of_a_new_world_keeps_its_limit_through_a_kill_and_a_motor_shuts_it() {
    let post = Body::fixed(Shape::cube(0.1)).at([5.0, 1.1, 0.0]);
    let door = Body::dynamic(Shape::cuboid([2.0, 2.0, 0.1])).at([6.0, 1.1, 0.0]);
    let hinge = |[post, door]: [ObjectId; 2]| {
        Joint::hinge(post, Vec3::ZERO, door, Vec3::NEG_X, Vec3::Y).limit(Axis::AngularX, 0.0, 1.0)
    };
    let mut spec = spec(Rules::defaults(), Growth::defaults(), &[], &[ground(), post, door]);
    spec.joints.push(new_joint(hinge([index(1), index(2)]), true));
    let mut site = Site(Rig::new(Instant::now(), spec, 1).unwrap());
    site.join("p0", link(20));
    site.play(2.0);
    let door = site.loose()[0];
    let worker = site.worker_of(door);
    site.workers.insert(worker, false);
    site.order(impulse(door, Vec3::NEG_Z * 2.0));
    site.play(4.0);
    let open = site.shown(0, door);
    assert!(open.distance(Vec3::new(5.0 + 1f32.cos(), 1.1, -1f32.sin())) < 0.1, "{open}");

    let id = site.world_state.joints_of(door).next().unwrap();
    let closing = hinge([index(1), door]).motor(Axis::AngularX, Motor::velocity(-1.0, 100.0));
    site.order(order::What::SetJoint(wire::put_joint(id, &closing)));
    site.play(2.0);
    assert!(site.shown(0, door).distance(Vec3::new(6.0, 1.1, 0.0)) < 0.05);

    let snapshot = site.world_state.snapshot();
    let first =
        log::snapshot_records(&fogline_protocol::world::Snapshot { position: 0, ..snapshot.clone() }, 1);
    let restored = LogReader::default().read(1, first[0].clone()).unwrap().0.unwrap();
    assert_eq!((restored.snapshot().joints, snapshot.joints.len()), (snapshot.joints, 1));

    site.order(order::What::Unjoin(id.0));
    site.order(impulse(door, Vec3::X * 8.0));
    site.play(2.0);
    assert!(site.shown(0, door).x > 7.0);
}

#[test]
fn a_chain_crosses_a_border_as_one() {
    let weightless = Rules { gravity: 0.0, ..Rules::defaults() };
    let mut site = Site::with(weightless, eager(), &[[-90.0, 0.0, 0.0], [90.0, 0.0, 0.0]], &[], link(20));
    site.until("two zones", |site| site.world_state.layout().partitions.len() == 2);
    site.play(1.0);
    // The last of the five links begins across the border from the first.
    let links = (0..5_u8).map(|n| spawn(&crate_at([-20.0 + 6.0 * f32::from(n), 9.0, 0.0]), ""));
    let pins = (0..4).map(|n| join(Joint::ball(index(n), Vec3::X * 3.0, index(n + 1), Vec3::X * -3.0), true));
    let chain = site.ask(orders(links.chain(pins))).unwrap()[..5].to_vec();
    let partition = |site: &Site, id| site.world_state.entity(id).unwrap().partition;
    let first = partition(&site, chain[0]);
    site.order(impulse(chain[4], Vec3::X * 25.0));
    for _ in 0..80 {
        site.play(0.1);
        assert!(chain.iter().all(|id| partition(&site, *id) == partition(&site, chain[0])));
    }
    site.assert_each_has_one_authority();
    assert_ne!(partition(&site, chain[0]), first);
    assert_near(site.real(chain[0]).x, 20.0, 1.0);
    assert_near(site.real(chain[4]).distance(site.real(chain[0])), 24.0, 0.05);
}

#[test]
fn a_joint_that_breaks_is_told_of_once_and_stays_broken() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let rope = Joint::rope(index(0), Vec3::ZERO, index(1), Vec3::ZERO, 100.0).break_force(500.0);
    let hook = Body::fixed(Shape::sphere(0.1)).at([0.0, 105.0, 9.0]);
    let made = site
        .ask(orders([spawn(&hook, ""), spawn(&crate_at([0.0, 5.0, 9.0]), ""), join(rope, true)]))
        .unwrap();
    site.play(2.0);
    assert_near(site.real(made[1]).y, 5.0, 0.05);
    site.order(impulse(made[1], Vec3::NEG_Y * 100.0));
    site.play(2.0);
    let broke =
        site.world_state.events(0).filter(|event| event.what == Some(logged_event::What::Broke(true)));
    assert_eq!(broke.map(|event| event.id).collect::<Vec<_>>(), [made[2].to_bits()]);
    assert!(site.real(made[1]).y < 1.0 && site.world_state.joints_of(made[1]).count() == 0);
}

#[test]
fn a_wrong_joint_is_refused_with_its_whole_batch() {
    let mut site = Site::plain(&[[0.0; 3]], &[crate_at([0.0, 0.5, 5.0])], 20);
    let [ground, loose, avatar] = [index(0), site.loose()[0], site.avatar(0)];
    let ball = |a, b| Joint::ball(a, Vec3::ZERO, b, Vec3::ZERO);
    let pin = site.order(join(ball(ground, loose), false))[0].to_bits();
    for (wrong, cause) in [
        (vec![join(ball(loose, avatar), false)], "an avatar"),
        (vec![spawn(&crate_at([0.0; 3]).density(0.0), "")], "whole mass"),
        (vec![join(ball(loose, loose), false)], "two different"),
        (vec![join(ball(index(0), index(1)), true)], "no spawn with the index 1"),
        (vec![join(ball(ground, loose).limit(Axis::AngularX, 1.0, -1.0), false)], "wrong order"),
        (
            vec![order::What::SetJoint(wire::put_joint(JointId(pin), &ball(loose, ground)))],
            "cannot be changed",
        ),
        (vec![order::What::Remove(loose.to_bits()), order::What::Unjoin(pin)], "no joint"),
    ] {
        let refusal = site.ask(orders([vec![spawn(&crate_at([0.0; 3]), "")], wrong].concat())).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!((site.loose().len(), site.world_state.joints_of(loose).count()), (1, 1));
    site.order(order::What::Remove(loose.to_bits()));
    assert_eq!(site.world_state.joints_of(ground).count(), 0);
}
