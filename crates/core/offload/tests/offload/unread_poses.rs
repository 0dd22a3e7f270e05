//! Poses that a game does not read in every frame.

use fogline_physics::{Body, Command, Shape};
use fogline_protocol::ObjectId;
use glam::Vec3;

use crate::scenes::{FRAME, Game, disturb, game, position, seeds, spawn};

fn balls(game: &mut Game) -> Vec<ObjectId> {
    let ball =
        |at: u8| Body::dynamic(Shape::sphere(0.5)).at([f32::from(at) * 3.0, 2.0 + f32::from(at) / 4.0, 0.0]);
    (0..12).map(|at| spawn(game, ball(at).restitution(1.0).velocity(Vec3::Z, Vec3::ZERO))).collect()
}

#[test]
fn a_pose_that_is_seldom_read_is_the_one_that_would_have_been_drawn() {
    for seed in seeds(6) {
        let [mut reader, mut glancer] = [(); 2].map(|()| game(60));
        let ids = [&mut reader, &mut glancer].map(balls)[0].clone();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut errors = Vec::new();
        for _ in 0..900 {
            let pushed = (random.u8(..60) == 0).then(|| ids[random.usize(..ids.len())]);
            let fate = random.u64(..);
            for game in [&mut reader, &mut glancer] {
                if let Some(id) = pushed {
                    game.owner.issue(Command::Impulse { id, impulse: Vec3::Z * 0.2, point: None }).unwrap();
                }
                disturb(game, &mut fastrand::Rng::with_seed(fate));
                game.frame(FRAME);
            }
            for id in &ids {
                let drawn = position(&reader, *id);
                if random.u8(..40) == 0 {
                    errors.push(position(&glancer, *id).distance(drawn));
                }
            }
        }
        // The two differ only by what the screen is blending away.
        errors.sort_by(f32::total_cmp);
        assert!(
            errors[errors.len() / 2] < 1e-3 && errors[errors.len() - 1] < 0.15,
            "seed {seed}: {errors:?}"
        );
    }
}
