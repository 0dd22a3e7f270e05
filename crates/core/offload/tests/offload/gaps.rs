//! Going to a worker, and going again after a gap, without sending what the other end has.

use fogline_lease::{LeaseEndCause, Notice};
use fogline_physics::{Body, Command, Shape};
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::scenes::{FRAME, Game, game, offload, position, run, slider, spawn};

/// A game with 1,000 boxes of many sizes that are asleep, and a ball that is not.
fn yard() -> (Game, Vec<ObjectId>) {
    let mut game = game(60);
    let mut random = fastrand::Rng::with_seed(1);
    let mut add = |at: u16| {
        let side = 0.5 + random.f32();
        let place = [f32::from(at % 32) * 2.5 + random.f32(), side / 2.0, 5.0 + f32::from(at / 32) * 2.5];
        spawn(&mut game, Body::dynamic(Shape::cube(side)).at(place))
    };
    let boxes = (0..1_000).map(&mut add).collect();
    slider(&mut game);
    run(&mut game, 180);
    (game, boxes)
}

/// The bytes that a hand-over and the second after it take, up and down.
fn bytes_to_offload(game: &mut Game) -> [u64; 2] {
    offload(game);
    run(game, 60);
    let link = game.owner.status().link.unwrap();
    [link.bytes_sent, link.bytes_received]
}

fn lose_link(game: &mut Game) {
    game.conditions().loss = 1.0;
    run(game, 90);
    game.conditions().loss = 0.0;
    assert!(game.owner.authority().is_some());
}

fn assert_shows_what_the_worker_has(game: &Game, boxes: &[ObjectId]) {
    let worker = game.hosted().find(|authority| authority.epoch() == game.owner.status().epoch).unwrap();
    let objects = worker.objects().filter(|object| boxes.contains(&object.id));
    assert_eq!(
        objects.filter(|object| game.owner.viewer().motion(object.id) == Some(object.motion)).count(),
        boxes.len()
    );
}

#[test]
fn what_has_not_changed_is_never_streamed_back_and_after_a_gap_it_is_not_sent_up_again() {
    let (mut old_worker, _) = yard();
    old_worker.revision = 0;
    let [plain_up, plain_down] = bytes_to_offload(&mut old_worker);

    let (mut game, boxes) = yard();
    let [first_up, first_down] = bytes_to_offload(&mut game);
    assert!(
        first_up < plain_up && first_down < plain_down / 4,
        "{first_up} and {first_down}, of {plain_up} and {plain_down}"
    );
    assert_shows_what_the_worker_has(&game, &boxes);

    lose_link(&mut game);
    game.owner.issue(Command::Teleport { id: boxes[7], pose: Vec3::new(-20.0, 2.0, 20.0).into() }).unwrap();
    let [up, down] = bytes_to_offload(&mut game);
    assert!(up < plain_up / 8 && down < plain_down / 4, "{up} and {down}, of {plain_up} and {plain_down}");
    run(&mut game, 240);
    assert_shows_what_the_worker_has(&game, &boxes);
    assert!(position(&game, boxes[7]).x < -19.0);
}

#[test]
fn a_worker_that_has_forgotten_the_last_checkpoint_is_sent_a_whole_one_next() {
    let (mut game, boxes) = yard();
    offload(&mut game);
    lose_link(&mut game);
    game.forget_checkpoints();
    let epoch = game.offload(false).unwrap();
    run(&mut game, 20);
    assert!(
        game.notices.iter().any(|notice| matches!(notice, Notice::Aborted { epoch: of, .. } if *of == epoch))
    );
    bytes_to_offload(&mut game);
    assert_shows_what_the_worker_has(&game, &boxes);
}

/// Offloads 600 bouncing balls, narrows the link to 40 kbit/s, and counts the frames that each spends under the ground.
fn narrow(game: &mut Game) -> usize {
    let mut random = fastrand::Rng::with_seed(2);
    let mut add = |at: u16| {
        let place = [f32::from(at % 25) * 2.0, 0.8 + 2.0 * random.f32(), f32::from(at / 25) * 2.0];
        spawn(game, Body::dynamic(Shape::sphere(0.5)).at(place).restitution(1.0))
    };
    let balls: Vec<_> = (0..600).map(&mut add).collect();
    offload(game);
    game.conditions().bits_per_second = Some(40e3);
    let sunk = |_| {
        game.frame(FRAME);
        balls.iter().filter(|id| position(game, **id).y < 0.0).count()
    };
    (0..600).map(sunk).sum()
}

#[test]
fn a_group_that_may_leaves_a_link_that_is_too_narrow_and_goes_again_once_its_stream_fits() {
    let is_narrow = |cause: &LeaseEndCause| *cause == LeaseEndCause::NarrowLink;
    let mut pinned = game(60);
    let sunk_when_pinned = narrow(&mut pinned);
    assert!(
        !pinned
            .notices
            .iter()
            .any(|notice| matches!(notice, Notice::FellBack { cause, .. } if is_narrow(cause)))
    );

    let mut game = game(60);
    game.owner.leaves_narrow_links = true;
    let sunk = narrow(&mut game);
    assert!(
        game.notices
            .iter()
            .any(|notice| matches!(notice, Notice::FellBack { cause, .. } if is_narrow(cause))),
        "{:?}",
        game.notices
    );
    assert!(2 * sunk < sunk_when_pinned, "{sunk} and {sunk_when_pinned}");
    assert!(game.owner.viewer().motions().all(|(_, motion)| motion.pose.position.y > -0.6));
    // By now the balls have settled.
    game.offload(false).unwrap();
    game.notices.clear();
    run(&mut game, 600);
    assert!(matches!(game.notices[..], [Notice::Committed { .. }]), "{:?}", game.notices);
}
