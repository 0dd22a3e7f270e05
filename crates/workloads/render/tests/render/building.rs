use std::collections::HashMap;

use fogline_physics::{Body, Level, Shape};
use fogline_protocol::{ObjectId, Pose, render::wish::Paint};
use fogline_render::{Picture, Thing, Wardrobe};
use fogline_testkit::render::NoStore;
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

#[test]
fn an_avatar_that_is_painted_away_still_has_its_place() {
    let look = Wardrobe::new(&[Paint { tag: 0, rgba: 0 }]).dress(
        ObjectId::new(0, 0),
        &Body::dynamic(Shape::cube(1.0)),
        &NoStore,
    );
    let mut things = things([(&look, [0.0, 0.0, 5.0]); 2]);
    things[1].key = Thing::AVATAR;
    let picture = Picture::build(&things, &camera(0.0, 0.0, 0.0), 1.0);
    assert_eq!(
        Vec::from_iter(picture.batches().flatten().map(|draw| (draw.thing.key, draw.rgba))),
        [(Thing::AVATAR, 0)]
    );
}

#[test]
fn agents_of_any_radius_have_one_mesh_and_their_own_size() {
    let radii = [0.31, 0.33, 0.37];
    let agent = |radius: f32| {
        Shape::compound([(Pose::at(Vec3::Y * 2.25 * radius), Shape::capsule(1.25 * radius, radius))])
    };
    let looks = radii.map(|radius| dress(&Body::dynamic(agent(radius))));
    let things = things(looks.iter().map(|look| (look, [0.0, 0.0, 1.5])));
    let picture = Picture::build(&things, &camera(0.0, 0.0, 0.0), 1.0);
    assert_eq!(ids(&picture), [[0, 1, 2]]);
    for draw in picture.batches().flatten() {
        let top =
            draw.mesh().triangles().flatten().map(|corner| corner.y * draw.scale().y).fold(0.0, f32::max);
        assert!((top - 4.5 * radii[draw.thing.key.1 as usize]).abs() < 0.005, "{top}");
    }
}

#[test]
fn only_the_shapes_that_are_still_worn_count_towards_the_limit() {
    let cluster = |seed: u32| {
        let ball = |at: u32| (Pose::at([at as f32, seed as f32 / 100.0, 0.0]), Shape::sphere(0.4));
        Body::dynamic(Shape::compound((0..16).map(ball)))
    };
    let (mut wardrobe, mut worn, id) = (Wardrobe::default(), Vec::new(), ObjectId::new(0, 0));
    while wardrobe.check().is_ok() {
        assert!(worn.len() < 5_000);
        worn.push(wardrobe.dress(id, &cluster(worn.len() as u32), &NoStore));
    }
    assert_eq!(wardrobe.check().unwrap_err().0, "the bodies have over 64 MiB of different shapes");
    let mut wardrobe = Wardrobe::default();
    (0..worn.len() as u32 + 10).for_each(|seed| _ = wardrobe.dress(id, &cluster(seed), &NoStore));
    assert!(wardrobe.check().is_ok());
}

#[test]
fn small_triangles_keep_their_shape_beside_a_huge_ground_and_far_from_each_other() {
    let mut vertices = vec![[-500.0, 0.0, -500.0], [-500.0, 0.0, 500.0], [500.0, 0.0, 0.0]];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let at = Vec3::new(900.0 * random.f32() - 450.0, 0.3, 900.0 * random.f32() - 450.0);
        vertices.extend([Vec3::ZERO, Vec3::Z, Vec3::X].map(|corner| (at + 0.8 * corner).to_array()));
    }
    let faces = Vec::from_iter((0..=100).map(|face| [0, 1, 2].map(|corner| 3 * face + corner)));
    let look = dress(&Body::fixed(Shape::Level(Level::new(&vertices, &faces).unwrap())));
    let things = things([(&look, [0.0; 3])]);
    let picture = Picture::build(&things, &camera(0.0, 1.5, 1_500.0), 1e-6);
    let packed =
        Vec::from_iter(picture.batches().flatten().flat_map(|draw| draw.mesh().triangles()).flatten());
    for vertex in &vertices[3..] {
        assert!(packed.iter().any(|packed| packed.distance((*vertex).into()) < 0.03), "{vertex:?}");
    }
}
