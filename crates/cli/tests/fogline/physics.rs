//! Saved groups, characters and the newer commands, through the SDK's own calls.

use fogline_sdk::{
    Access, Axis, Body, Character, Collider, Command, Config, Engine, Field, GroupConfig, GroupId, Joint,
    Level, Mode, Motor, ObjectId, Order, PhysicsEvent, Pin, Ray, Session, Shape, Solver, Touch, Vec3,
};

use crate::{
    dev,
    player::{FRAME, Player},
};

const SAVED_IN_FORMAT_1: &[u8] = include_bytes!("saved-group-v1.bin");

fn offline() -> Session {
    Session::start(Config::new(Access::offline()).spare_cores(0)).unwrap()
}

fn play(session: &mut Session, frames: u32) {
    (0..frames).for_each(|_| session.frame(FRAME));
}

/// A terrain, a windmill in a wind, and a barrel. Returns the id of a body that has been removed too.
fn furnish(session: &mut Session, group: GroupId) -> [ObjectId; 3] {
    let physics = session.physics_mut(group).unwrap();
    physics.spawn(Body::fixed(Level::from_heights(&[[0.0; 3]; 3], 40.0, 40.0).unwrap())).unwrap();
    let gone = physics.spawn(Body::dynamic(Shape::cube(1.0)).at([9.0; 3])).unwrap();
    let post = physics.spawn(Body::fixed(Shape::cone(1.0, 0.5)).at([0.0, 5.0, 0.0])).unwrap();
    session.pin(group, Pin::Remote).unwrap();
    let physics = session.physics_mut(group).unwrap();
    let blade = Collider::new(Shape::cube(0.2).rounded(0.05)).offset([1.0, 0.0, 0.0]);
    let mill =
        physics.spawn(Body::dynamic(Shape::sphere(0.2)).collider(blade).at([0.0, 5.0, 0.0]).tag(7)).unwrap();
    let barrel =
        physics.spawn(Body::dynamic(Shape::cylinder(0.5, 0.4)).density(400.0).at([5.0, 0.5, 5.0])).unwrap();
    let hinge = Joint::hinge(post, Vec3::ZERO, mill, Vec3::ZERO, Vec3::Y);
    physics.join(hinge.motor(Axis::AngularX, Motor::velocity(1.0, 99.0))).unwrap();
    physics.add_field(Field::wind(Vec3::X)).unwrap();
    physics.set_solver(Solver::default().substeps(6)).unwrap();
    physics.remove(gone).unwrap();
    [gone, mill, barrel]
}

#[test]
fn a_saved_group_loads_with_its_ids_and_carries_on_alike_in_any_mode() {
    for (from, to) in [(Mode::Full, Mode::Full), (Mode::Partial, Mode::Full), (Mode::Full, Mode::Partial)] {
        let mut session = offline();
        let first = session.add_physics(GroupConfig::new("first").mode(from)).unwrap();
        let [gone, mill, barrel] = furnish(&mut session, first);
        play(&mut session, 60);
        let physics = session.physics_mut(first).unwrap();
        physics.teleport(barrel, [-5.0, 3.0, 5.0]).unwrap();
        let saved = physics.save();
        let second = session.load_physics(GroupConfig::new("second").mode(to), &saved).unwrap();
        play(&mut session, 90);
        let [old, new] = [first, second].map(|group| session.physics(group).unwrap());
        assert_eq!((new.poses().count(), new.body(mill).unwrap().0.tag, new.solver().substeps), (4, 7, 6));
        for (id, pose) in old.poses() {
            let loaded = new.pose(id).unwrap();
            let apart =
                loaded.position.distance(pose.position) + loaded.rotation.angle_between(pose.rotation);
            assert!(apart < 0.05, "{from:?} to {to:?}: {loaded:?} against {pose:?}");
        }
        let new = session.physics_mut(second).unwrap();
        let next = new.spawn(Body::dynamic(Shape::cube(1.0))).unwrap();
        assert!(next != gone && next.index() == gone.index() && new.remove(gone).is_err());
        assert_eq!(new.join(Joint::ball(next, Vec3::X, mill, Vec3::X)).unwrap().0, 1);
    }
}

#[test]
fn a_group_saved_in_format_1_loads_and_a_bad_one_names_its_fault_and_adds_nothing() {
    let mut session = offline();
    let changed = |at: usize, byte: u8| {
        let mut bytes = SAVED_IN_FORMAT_1.to_vec();
        bytes[at] = byte;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "not a saved physics group"),
        (changed(16, 2), "format 2, from a later release"),
        (changed(99, !SAVED_IN_FORMAT_1[99]), "damaged"),
        (SAVED_IN_FORMAT_1[..SAVED_IN_FORMAT_1.len() - 1].to_vec(), "cut short"),
        (SAVED_IN_FORMAT_1[..18].to_vec(), "cut short"),
    ] {
        let error = session.load_physics(GroupConfig::new("yard"), &bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let group = session.load_physics(GroupConfig::new("yard"), SAVED_IN_FORMAT_1).unwrap();
    play(&mut session, 30);
    let physics = session.physics(group).unwrap();
    let mill = physics.motions().find(|(id, _)| physics.body(*id).unwrap().0.tag == 7).unwrap().1;
    assert!(physics.poses().count() == 4 && (mill.angular_velocity.y - 1.0).abs() < 0.01);
}

#[test]
fn an_own_engine_is_given_the_settings_of_a_loaded_group_and_its_touches_come_back_in_pairs() {
    let mut session = offline();
    let group =
        session.load_physics(GroupConfig::new("yard").engine(Engine::Own), SAVED_IN_FORMAT_1).unwrap();
    play(&mut session, 1);
    let physics = session.physics_mut(group).unwrap();
    let orders: Vec<_> = std::iter::from_fn(|| physics.next_order()).collect();
    assert!(orders.iter().any(|order| matches!(order, Order::Apply(Command::SetField { .. }))));
    let ids: Vec<_> = physics.poses().map(|(id, _)| id).collect();
    let touch = Touch::new((ids[3], 0), (ids[0], 0), false);
    for is_touching in [false, true, true, false] {
        physics.report_touch(touch, is_touching).unwrap();
    }
    assert!(physics.report_touch(Touch::new((ids[3], 5), (ids[0], 0), false), true).is_err());
    play(&mut session, 3);
    let physics = session.physics_mut(group).unwrap();
    assert!(
        std::iter::from_fn(|| physics.next_event())
            .eq([PhysicsEvent::TouchBegan(touch), PhysicsEvent::TouchEnded(touch)])
    );
    let saved = physics.save();
    assert!(session.load_physics(GroupConfig::new("again"), &saved).is_ok());
}

#[test]
fn a_character_pushes_a_crate_through_a_trigger_on_a_worker_while_a_watcher_casts_rays() {
    let stack = dev(&[]);
    let mut player =
        Player::with(Config::new(stack.access()), GroupConfig::new("yard").pin(Pin::Remote).watchable());
    let physics = player.physics();
    let deck = Level::from_heights(&[[0.0; 2]; 2], 40.0, 8.0).unwrap();
    physics.spawn(Body::fixed(deck).at([0.0, 20.0, 0.0])).unwrap();
    let load = physics.spawn(Body::dynamic(Shape::cube(1.0)).mass(20.0).at([2.0, 20.5, 0.0])).unwrap();
    let trigger = physics.spawn(Body::fixed(Shape::cube(1.0)).sensor(true).at([5.0, 21.0, 0.0])).unwrap();
    let character = Character::new(0.4, 1.8).at([0.0, 20.9, 0.0]);
    let body = physics.spawn(Body::kinematic(character.shape()).at(character.position)).unwrap();
    let mut character = character.body(body);
    player.until_remote();
    let mut entered = Vec::new();
    player.until("the character to reach the trigger", |player| {
        let physics = player.physics();
        physics
            .move_character(&mut character, Vec3::new(2.0, -1.0, 0.0) * FRAME.as_secs_f32(), FRAME)
            .unwrap();
        while let Some(event) = physics.next_event() {
            if let PhysicsEvent::TouchBegan(touch) = event {
                entered.extend(touch.other(trigger));
            }
        }
        entered.contains(&body)
    });
    assert!(entered == [load, body] && character.is_grounded() && player.is_remote(), "{entered:?}");

    let mut watcher = Session::start(Config::new(stack.access())).unwrap();
    let pass = player.session.pass(player.group).unwrap().unwrap();
    let watch = watcher.watch_with_bodies(&pass).unwrap();
    for height in [0.9, 2.0] {
        player
            .physics()
            .change_body(body, |body| body.first_collider(Collider::new(Shape::cylinder(height, 0.3))))
            .unwrap();
        player.until("the watcher's rays to meet the deck and the new shape", |_| {
            watcher.frame(FRAME);
            let top = |x| {
                watcher
                    .watched(watch)
                    .unwrap()
                    .cast_ray(Ray::new([x, 40.0, 0.0], Vec3::NEG_Y))
                    .unwrap()
                    .map_or(0.0, |hit| hit.point.y)
            };
            (top(-9.0) - 20.0).abs() < 0.01 && (top(character.position.x) - 20.9 - height).abs() < 0.05
        });
    }
    let plain = watcher.watch(&pass).unwrap();
    assert!(watcher.watched(plain).unwrap().cast_ray(Ray::new(Vec3::ZERO, Vec3::X)).is_err());
}
