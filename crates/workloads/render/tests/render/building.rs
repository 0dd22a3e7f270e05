use std::collections::HashMap;

use fogline_physics::{Body, Level, Shape};
use fogline_protocol::{ObjectId, Pose, render::wish::Paint};
use fogline_render::{DrawList, RenderableCache, SceneObject};
use fogline_testkit::render::NoStore;
use glam::Vec3;

use crate::scenes::{camera, planet, renderable_for, scene_objects};

fn ids(draw_list: &DrawList<'_>) -> Vec<Vec<u64>> {
    let sorted = |mut ids: Vec<u64>| {
        ids.sort_unstable();
        ids
    };
    draw_list.batches().map(|batch| sorted(batch.iter().map(|draw| draw.object.key.1).collect())).collect()
}

fn triangles(draw_list: &DrawList<'_>) -> usize {
    draw_list.batches().flatten().map(|draw| draw.mesh().triangle_count()).sum()
}

#[test]
fn what_is_behind_aside_or_under_a_pixel_is_culled_but_never_the_avatar() {
    let cube = renderable_for(&Body::dynamic(Shape::cube(1.0)));
    let places = [
        [0.0, 0.0, 10.0],
        [0.0, 0.0, -10.0],
        [30.0, 0.0, 10.0],
        [0.0, 20.0, 10.0],
        [0.0, 0.0, 3e3],
        [11.0, 0.0, 10.0],
    ];
    let mut scene_objects = scene_objects(places.map(|at| (&cube, at)));
    assert_eq!(ids(&DrawList::build(&scene_objects, &camera(0.0, 0.0, 0.0), 1.0)), [[0, 5]]);
    scene_objects[1].key = SceneObject::AVATAR;
    assert_eq!(ids(&DrawList::build(&scene_objects, &camera(0.0, 0.0, 0.0), 1.0)), [[0, 0, 5]]);
}

#[test]
fn boxes_of_any_size_are_one_batch_and_what_is_see_through_goes_last_from_back_to_front() {
    let mut renderable_cache =
        RenderableCache::new(&[Paint { tag: 1, rgba: 0xff00_0080 }, Paint { tag: 2, rgba: 0 }]);
    let shapes = [
        (Shape::cube(1.0), 0),
        (Shape::cuboid([3.0, 1.0, 2.0]), 0),
        (Shape::sphere(1.0), 0),
        (Shape::cube(1.0), 1),
        (Shape::cube(1.0), 2),
    ];
    let renderables = shapes.map(|(shape, tag)| {
        renderable_cache.renderable_for(ObjectId::new(0, 0), &Body::dynamic(shape).tag(tag), &NoStore)
    });
    let scene_objects = scene_objects(
        [(3, 4.0), (3, 30.0), (0, 40.0), (1, 20.0), (2, 9.0), (4, 5.0)]
            .map(|(renderable, z)| (&renderables[renderable], [0.0, 0.0, z])),
    );
    assert_eq!(
        ids(&DrawList::build(&scene_objects, &camera(0.0, 0.0, 0.0), 1.0)),
        [vec![4], vec![2, 3], vec![1], vec![0]]
    );
}

#[test]
fn only_a_wall_between_the_camera_and_its_target_fades() {
    let [wall, floor, post] = [[50.0, 50.0, 9.0], [99.0, 1.0, 99.0], [1.0, 9.0, 1.0]]
        .map(|size| renderable_for(&Body::fixed(Shape::cuboid(size))));
    let scene_objects = scene_objects([
        (&wall, [0.0, 0.0, -9.0]),
        (&wall, [0.0, 0.0, 9.0]),
        (&floor, [0.0, -1.0, 0.0]),
        (&post, [5.0, 0.0, -2.0]),
    ]);
    for distance in [8.0, 12.0] {
        let draw_list = DrawList::build(&scene_objects, &camera(0.0, 0.3, distance), 1.0);
        let faded = draw_list
            .batches()
            .flatten()
            .filter(|draw| draw.rgba & 0xff < 0xff)
            .map(|draw| draw.object.key.1);
        assert_eq!((Vec::from_iter(faded), draw_list.batches().flatten().count()), (vec![0], 4));
    }
}

#[test]
fn a_round_shape_has_fewer_triangles_further_off_and_stays_within_a_pixel() {
    let renderable =
        renderable_for(&Body::dynamic(Shape::compound([(Pose::at([0.0, 1.0, 0.0]), Shape::sphere(1.0))])));
    let scene_objects = scene_objects([(&renderable, [0.0, -1.0, 0.0])]);
    let counts = [10.0, 30.0, 80.0, 400.0].map(|distance| {
        let camera = camera(0.0, 0.0, distance);
        let draw_list = DrawList::build(&scene_objects, &camera, 1.0);
        for [a, b, c] in draw_list.batches().flatten().flat_map(|draw| draw.mesh().triangles()) {
            assert!((((a + b + c) / 3.0).distance(Vec3::Y) - 1.0).abs() * camera.focal / distance < 1.0);
        }
        triangles(&draw_list)
    });
    assert!(counts.is_sorted_by(|near, far| near > far), "{counts:?}");
}

#[test]
fn every_shape_is_wound_so_that_its_outside_is_drawn() {
    let hull = Shape::hull([Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z].map(|point| point - 0.2));
    for shape in [Shape::cube(1.0), Shape::sphere(1.0), Shape::capsule(1.0, 0.5), hull] {
        let renderable = renderable_for(&Body::dynamic(shape));
        let scene_objects = scene_objects([(&renderable, [0.0; 3])]);
        for distance in [5.0, 200.0] {
            let draw_list = DrawList::build(&scene_objects, &camera(0.0, 0.0, distance), 1.0);
            let mut faces = draw_list.batches().flatten().flat_map(|draw| draw.mesh().triangles());
            assert!(triangles(&draw_list) >= 4 && faces.all(|[a, b, c]| (b - a).cross(c - a).dot(a) > 0.0));
        }
    }
}

#[test]
fn a_closed_level_has_no_crack_at_any_mix_of_detail() {
    let (level, camera) = (planet(), camera(0.3, 0.8, 140.0));
    let renderable = renderable_for(&Body::fixed(level.clone()));
    let scene_objects = scene_objects([(&renderable, [0.0; 3])]);
    let counts = [0.01, 8.0, 32.0].map(|coarseness| {
        let (draw_list, mut edges) =
            (DrawList::build(&scene_objects, &camera, coarseness), HashMap::<_, u32>::new());
        for corners in draw_list.batches().flatten().flat_map(|draw| draw.mesh().triangles()) {
            for at in 0..3 {
                let mut ends =
                    [at, (at + 1) % 3].map(|end| (corners[end] + 0.0).to_array().map(f32::to_bits));
                ends.sort_unstable();
                *edges.entry(ends).or_default() += 1;
            }
        }
        assert!(
            draw_list.batches().count() > 16 && edges.values().all(|users| users % 2 == 0),
            "at {coarseness}"
        );
        triangles(&draw_list)
    });
    assert!(
        counts[0] > level.triangles().count() * 9 / 10 && counts.is_sorted_by(|fine, coarse| fine > coarse),
        "{counts:?}"
    );

    let finest = DrawList::build(&scene_objects, &camera, 0.01);
    let packed =
        Vec::from_iter(finest.batches().flatten().flat_map(|draw| draw.mesh().triangles()).flatten());
    for corner in level.triangles().flatten().step_by(97) {
        assert!(packed.iter().any(|packed| packed.distance(corner) < 0.06), "{corner}");
    }
}

#[test]
fn an_avatar_that_is_painted_away_still_has_its_place() {
    let renderable = RenderableCache::new(&[Paint { tag: 0, rgba: 0 }]).renderable_for(
        ObjectId::new(0, 0),
        &Body::dynamic(Shape::cube(1.0)),
        &NoStore,
    );
    let mut scene_objects = scene_objects([(&renderable, [0.0, 0.0, 5.0]); 2]);
    scene_objects[1].key = SceneObject::AVATAR;
    let draw_list = DrawList::build(&scene_objects, &camera(0.0, 0.0, 0.0), 1.0);
    assert_eq!(
        Vec::from_iter(draw_list.batches().flatten().map(|draw| (draw.object.key, draw.rgba))),
        [(SceneObject::AVATAR, 0)]
    );
}

#[test]
fn agents_of_any_radius_have_one_mesh_and_their_own_size() {
    let radii = [0.31, 0.33, 0.37];
    let agent = |radius: f32| {
        Shape::compound([(Pose::at(Vec3::Y * 2.25 * radius), Shape::capsule(1.25 * radius, radius))])
    };
    let renderables = radii.map(|radius| renderable_for(&Body::dynamic(agent(radius))));
    let scene_objects = scene_objects(renderables.iter().map(|renderable| (renderable, [0.0, 0.0, 1.5])));
    let draw_list = DrawList::build(&scene_objects, &camera(0.0, 0.0, 0.0), 1.0);
    assert_eq!(ids(&draw_list), [[0, 1, 2]]);
    for draw in draw_list.batches().flatten() {
        let top =
            draw.mesh().triangles().flatten().map(|corner| corner.y * draw.scale().y).fold(0.0, f32::max);
        assert!((top - 4.5 * radii[draw.object.key.1 as usize]).abs() < 0.005, "{top}");
    }
}

#[test]
fn only_the_shapes_that_are_still_worn_count_towards_the_limit() {
    let cluster = |seed: u32| {
        let ball = |at: u32| (Pose::at([at as f32, seed as f32 / 100.0, 0.0]), Shape::sphere(0.4));
        Body::dynamic(Shape::compound((0..16).map(ball)))
    };
    let (mut renderable_cache, mut in_use, id) =
        (RenderableCache::default(), Vec::new(), ObjectId::new(0, 0));
    while renderable_cache.check().is_ok() {
        assert!(in_use.len() < 5_000);
        in_use.push(renderable_cache.renderable_for(id, &cluster(in_use.len() as u32), &NoStore));
    }
    assert_eq!(renderable_cache.check().unwrap_err().0, "the bodies have over 64 MiB of different shapes");
    let mut renderable_cache = RenderableCache::default();
    (0..in_use.len() as u32 + 10)
        .for_each(|seed| _ = renderable_cache.renderable_for(id, &cluster(seed), &NoStore));
    assert!(renderable_cache.check().is_ok());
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
    let renderable = renderable_for(&Body::fixed(Shape::Level(Level::new(&vertices, &faces).unwrap())));
    let scene_objects = scene_objects([(&renderable, [0.0; 3])]);
    let draw_list = DrawList::build(&scene_objects, &camera(0.0, 1.5, 1_500.0), 1e-6);
    let packed =
        Vec::from_iter(draw_list.batches().flatten().flat_map(|draw| draw.mesh().triangles()).flatten());
    for vertex in &vertices[3..] {
        assert!(packed.iter().any(|packed| packed.distance((*vertex).into()) < 0.03), "{vertex:?}");
    }
}

#[test]
fn each_solid_collider_is_drawn_where_it_is_with_its_own_shape() {
    let extent = |body: Body| {
        let renderable = renderable_for(&body);
        let scene_objects = scene_objects([(&renderable, [0.0; 3])]);
        let draw_list = DrawList::build(&scene_objects, &camera(0.0, 1.5, 12.0), 1e-6);
        let corners = draw_list.batches().flatten().flat_map(|draw| draw.mesh().triangles()).flatten();
        corners.fold(Vec3::ZERO, Vec3::max)
    };
    let collider = |shape| fogline_physics::Collider::new(shape).offset([3.0, 0.0, 0.0]);
    let barrel = || Body::dynamic(Shape::cylinder(2.0, 1.0));
    for (body, expected) in [
        (barrel(), [1.0, 2.0, 1.0]),
        (Body::dynamic(Shape::cone(2.0, 1.0)), [1.0, 2.0, 1.0]),
        (Body::dynamic(Shape::cube(2.0).rounded(0.5)), [1.5; 3]),
        (Body::dynamic(Shape::cylinder(2.0, 1.0).rounded(0.5)), [1.5, 2.5, 1.5]),
        (barrel().collider(collider(Shape::cube(1.0))), [3.5, 2.0, 1.0]),
        (barrel().collider(collider(Shape::cube(1.0)).sensor(true)), [1.0, 2.0, 1.0]),
    ] {
        let found = extent(body);
        assert!(found.distance(expected.into()) < 0.03, "{found} is not {expected:?}");
    }
}
