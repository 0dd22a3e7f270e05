use std::collections::HashMap;

use fogline_protocol::{ObjectId, Pose, render::wish::Paint};
use fogline_render::{Picture, Thing, Wardrobe, rig::NoStore};
use fogline_simulation::physics::{Body, Shape};
use glam::Vec3;

use crate::scenes::{camera, dress, planet, things};

fn ids(picture: &Picture<'_>) -> Vec<Vec<u64>> {
    let sorted = |mut ids: Vec<u64>| {
        ids.sort_unstable();
        ids
    };
    picture.batches().map(|batch| sorted(batch.iter().map(|draw| draw.thing.key.1).collect())).collect()
}

fn triangles(picture: &Picture<'_>) -> usize {
    picture.batches().flatten().map(|draw| draw.mesh().triangle_count()).sum()
}

#[test]
fn what_is_behind_aside_or_under_a_pixel_is_culled_but_never_the_avatar() {
    let cube = dress(&Body::dynamic(Shape::cube(1.0)));
    let places = [
        [0.0, 0.0, 10.0],
        [0.0, 0.0, -10.0],
        [30.0, 0.0, 10.0],
        [0.0, 20.0, 10.0],
        [0.0, 0.0, 3e3],
        [11.0, 0.0, 10.0],
    ];
    let mut things = things(places.map(|at| (&cube, at)));
    assert_eq!(ids(&Picture::build(&things, &camera(0.0, 0.0, 0.0), 1.0)), [[0, 5]]);
    things[1].key = Thing::AVATAR;
    assert_eq!(ids(&Picture::build(&things, &camera(0.0, 0.0, 0.0), 1.0)), [[0, 0, 5]]);
}

#[test]
fn boxes_of_any_size_are_one_batch_and_what_is_see_through_goes_last_from_back_to_front() {
    let mut wardrobe = Wardrobe::new(&[Paint { tag: 1, rgba: 0xff00_0080 }, Paint { tag: 2, rgba: 0 }]);
    let shapes = [
        (Shape::cube(1.0), 0),
        (Shape::cuboid([3.0, 1.0, 2.0]), 0),
        (Shape::sphere(1.0), 0),
        (Shape::cube(1.0), 1),
        (Shape::cube(1.0), 2),
    ];
    let looks = shapes
        .map(|(shape, tag)| wardrobe.dress(ObjectId::new(0, 0), &Body::dynamic(shape).tag(tag), &NoStore));
    let things = things(
        [(3, 4.0), (3, 30.0), (0, 40.0), (1, 20.0), (2, 9.0), (4, 5.0)]
            .map(|(look, z)| (&looks[look], [0.0, 0.0, z])),
    );
    assert_eq!(
        ids(&Picture::build(&things, &camera(0.0, 0.0, 0.0), 1.0)),
        [vec![4], vec![2, 3], vec![1], vec![0]]
    );
}

#[test]
fn only_a_wall_between_the_camera_and_its_target_fades() {
    let [wall, floor, post] = [[50.0, 50.0, 9.0], [99.0, 1.0, 99.0], [1.0, 9.0, 1.0]]
        .map(|size| dress(&Body::fixed(Shape::cuboid(size))));
    let things = things([
        (&wall, [0.0, 0.0, -9.0]),
        (&wall, [0.0, 0.0, 9.0]),
        (&floor, [0.0, -1.0, 0.0]),
        (&post, [5.0, 0.0, -2.0]),
    ]);
    for distance in [8.0, 12.0] {
        let picture = Picture::build(&things, &camera(0.0, 0.3, distance), 1.0);
        let faded =
            picture.batches().flatten().filter(|draw| draw.rgba & 0xff < 0xff).map(|draw| draw.thing.key.1);
        assert_eq!((Vec::from_iter(faded), picture.batches().flatten().count()), (vec![0], 4));
    }
}

#[test]
fn a_round_shape_has_fewer_triangles_further_off_and_stays_within_a_pixel() {
    let look = dress(&Body::dynamic(Shape::compound([(Pose::at([0.0, 1.0, 0.0]), Shape::sphere(1.0))])));
    let things = things([(&look, [0.0, -1.0, 0.0])]);
    let counts = [10.0, 30.0, 80.0, 400.0].map(|distance| {
        let camera = camera(0.0, 0.0, distance);
        let picture = Picture::build(&things, &camera, 1.0);
        for [a, b, c] in picture.batches().flatten().flat_map(|draw| draw.mesh().triangles()) {
            assert!((((a + b + c) / 3.0).distance(Vec3::Y) - 1.0).abs() * camera.focal / distance < 1.0);
        }
        triangles(&picture)
    });
    assert!(counts.is_sorted_by(|near, far| near > far), "{counts:?}");
}

#[test]
fn every_shape_is_wound_so_that_its_outside_is_drawn() {
    let hull = Shape::hull([Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z].map(|point| point - 0.2));
    for shape in [Shape::cube(1.0), Shape::sphere(1.0), Shape::capsule(1.0, 0.5), hull] {
        let look = dress(&Body::dynamic(shape));
        let things = things([(&look, [0.0; 3])]);
        for distance in [5.0, 200.0] {
            let picture = Picture::build(&things, &camera(0.0, 0.0, distance), 1.0);
            let mut faces = picture.batches().flatten().flat_map(|draw| draw.mesh().triangles());
            assert!(triangles(&picture) >= 4 && faces.all(|[a, b, c]| (b - a).cross(c - a).dot(a) > 0.0));
        }
    }
}

#[test]
fn a_closed_level_has_no_crack_at_any_mix_of_detail() {
    let (level, camera) = (planet(), camera(0.3, 0.8, 140.0));
    let look = dress(&Body::fixed(level.clone()));
    let things = things([(&look, [0.0; 3])]);
    let counts = [0.01, 8.0, 32.0].map(|coarseness| {
        let (picture, mut edges) = (Picture::build(&things, &camera, coarseness), HashMap::<_, u32>::new());
        for corners in picture.batches().flatten().flat_map(|draw| draw.mesh().triangles()) {
            for at in 0..3 {
                let mut ends =
                    [at, (at + 1) % 3].map(|end| (corners[end] + 0.0).to_array().map(f32::to_bits));
                ends.sort_unstable();
                *edges.entry(ends).or_default() += 1;
            }
        }
        assert!(
            picture.batches().count() > 16 && edges.values().all(|users| users % 2 == 0),
            "at {coarseness}"
        );
        triangles(&picture)
    });
    assert!(
        counts[0] > level.triangles().count() * 9 / 10 && counts.is_sorted_by(|fine, coarse| fine > coarse),
        "{counts:?}"
    );

    let finest = Picture::build(&things, &camera, 0.01);
    let packed =
        Vec::from_iter(finest.batches().flatten().flat_map(|draw| draw.mesh().triangles()).flatten());
    for corner in level.triangles().flatten().step_by(97) {
        assert!(packed.iter().any(|packed| packed.distance(corner) < 0.06), "{corner}");
    }
}
