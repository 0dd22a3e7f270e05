use std::{collections::HashSet, time::Duration};

use fogline_physics::{Body, Shape};
use fogline_protocol::{
    ObjectId,
    render::{Wish, wish::Paint},
};
use fogline_render::{Camera, DrawList, RenderableCache, SceneObject, ThinClient};
use fogline_replication::Conditions;
use fogline_testkit::render::{FRAME, NoStore, Rig};
use glam::Vec3;

use crate::scenes::{OrbitScene, renderable_for, scene_objects, wire_camera};

const MS: Duration = Duration::from_millis(1);

fn link(loss: f64, kbps: Option<f64>) -> Conditions {
    Conditions { delay: 20 * MS, loss, bits_per_second: kbps.map(|kbps| 1e3 * kbps), ..Conditions::default() }
}

fn start(link: Conditions, seed: u64, wish: Wish, earlier: Option<&ThinClient>) -> Rig {
    let mut rig = Rig::new(link, seed, wish, earlier);
    rig.client.inputs.camera = Some(wire_camera(0.0, 0.5, 30.0));
    rig
}

fn seconds(rig: &Rig) -> f32 {
    (rig.now + FRAME - rig.began).as_secs_f32()
}

fn camera(rig: &Rig) -> Camera {
    Camera::new(rig.client.inputs.camera.as_ref().unwrap(), Vec3::ZERO).unwrap()
}

fn coarseness(rig: &Rig) -> u32 {
    rig.client.status.as_ref().unwrap().coarseness
}

/// Returns the bytes a second that came down.
fn play<'a>(rig: &mut Rig, length: u32, scene_objects: impl Fn(f32) -> Vec<SceneObject<'a>>) -> u64 {
    let before = rig.bytes[1];
    (0..60 * length).for_each(|_| rig.frame(&scene_objects(seconds(rig))).unwrap());
    (rig.bytes[1] - before) / u64::from(length)
}

/// The same draws, in the same batches, in the same order.
#[track_caller]
fn assert_as_if_built_locally(rig: &Rig, scene_objects: &[SceneObject<'_>]) {
    let draw_list = DrawList::build(scene_objects, &camera(rig), 1.0);
    assert!(
        rig.client.status.as_ref().unwrap().is_whole
            && draw_list.batches().count() == rig.client.batches().count()
    );
    for (draws, (mesh, instances)) in draw_list.batches().zip(rig.client.batches()) {
        assert_eq!((draws[0].mesh().hash(), draws.len()), (mesh.hash(), instances.len()));
        assert!(draws[0].mesh().triangles().eq(mesh.triangles()));
        for draw in draws {
            let pose = draw.object.motion.pose;
            assert!(instances.iter().any(|instance| {
                let shown = instance.pose(rig.now_ms());
                (instance.rgba, instance.scale) == (draw.rgba, draw.scale())
                    && (shown.position + shown.rotation * Vec3::X)
                        .distance(pose.position + pose.rotation * Vec3::X)
                        < 0.003
            }));
        }
    }
}

#[test]
fn whatever_the_link_does_the_clients_cache_ends_as_the_picture_that_it_would_have_built() {
    let (scene, first) =
        (OrbitScene::new(150), std::env::var("FOGLINE_SEED").map_or(0, |seed| seed.parse().unwrap()));
    for seed in first..first + 12 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let (jitter, burst) = (MS * random.u32(..30), random.bool().then_some(3.0));
        let link = Conditions {
            jitter,
            burst,
            duplication: 0.03,
            reordering: 0.03,
            ..link(0.2 * random.f64(), None)
        };
        let mut rig = start(link, seed, Wish::default(), None);
        for _ in 0..12 {
            rig.client.inputs.camera =
                Some(wire_camera(6.0 * random.f32(), random.f32(), 100.0 * random.f32()))
                    .filter(|_| random.u8(..6) > 0);
            let count = random.usize(1..152);
            (0..random.u8(1..40)).for_each(|_| rig.frame(&scene.at(seconds(&rig))[..count]).unwrap());
        }
        rig.client.inputs.camera = Some(wire_camera(1.0, 0.4, 20.0));
        let scene_objects = scene.frozen(seconds(&rig));
        play(&mut rig, 16, |_| scene_objects.clone());
        assert_as_if_built_locally(&rig, &scene_objects);
    }
}

#[test]
fn at_5_percent_loss_nothing_on_screen_is_missing_and_lost_transforms_are_hidden() {
    let (scene, mut errors) = (OrbitScene::new(200), Vec::new());
    let mut rig = start(link(0.05, None), 1, Wish::default(), None);
    play(&mut rig, 3, |seconds| scene.at(seconds));
    for frame in 0..600 {
        rig.client.inputs.camera = Some(wire_camera(frame as f32 / 100.0, 0.5, 30.0));
        let (scene_objects, camera) = (scene.at(seconds(&rig)), camera(&rig));
        rig.frame(&scene_objects).unwrap();
        let is_on_screen = |point: Vec3| {
            let [x, y, z] = camera.axes.map(|axis| axis.dot(point - camera.eye));
            x.abs() * camera.focal < 640.0 * z && y.abs() * camera.focal < 360.0 * z
        };
        // The client's clock runs the way's delay behind the proxy's.
        let (shown_ms, then) = (rig.now_ms() - 33, scene.at(seconds(&rig) - 0.05));
        let (ground, objects): (Vec<_>, Vec<_>) =
            rig.client.batches().partition(|(_, instances)| instances[0].motion == Default::default());
        let shown = Vec::from_iter(
            objects
                .iter()
                .flat_map(|(_, instances)| *instances)
                .map(|instance| instance.pose(shown_ms).position),
        );
        for motion in
            then[1..].iter().map(|object| object.motion).filter(|motion| is_on_screen(motion.pose.position))
        {
            let error = shown.iter().map(|at| at.distance(motion.pose.position)).fold(f32::MAX, f32::min);
            assert!(error < 0.5, "an object is missing in frame {frame}");
            errors.extend(
                (!motion.is_at_rest())
                    .then(|| error * camera.focal / motion.pose.position.distance(camera.eye)),
            );
        }
        let draw_list = DrawList::build(&scene_objects[..1], &camera, 1.0);
        for submesh in draw_list.batches().flatten().map(|draw| draw.mesh()).filter(|_| frame % 10 == 0) {
            // A part's coarser meshes have none but its own corners.
            let bits = |corner: Vec3| corner.to_array().map(f32::to_bits);
            let corners: HashSet<_> = submesh.triangles().flatten().map(bits).collect();
            let is_held = ground
                .iter()
                .any(|(mesh, _)| mesh.triangles().flatten().all(|corner| corners.contains(&bits(corner))));
            assert!(
                is_held || !submesh.triangles().flatten().any(is_on_screen),
                "ground is missing in frame {frame}"
            );
        }
    }
    errors.sort_by(f32::total_cmp);
    assert!(
        errors.len() > 10_000 && errors[errors.len() * 99 / 100] < 2.0,
        "{} pixels",
        errors[errors.len() * 99 / 100]
    );
}

#[test]
fn a_still_scene_costs_only_heartbeats_and_a_new_lease_is_not_sent_its_meshes_again() {
    let scene = OrbitScene::new(100);
    let (scene_objects, mut rig) = (scene.frozen(0.0), start(link(0.0, None), 0, Wish::default(), None));
    let first = 4 * play(&mut rig, 4, |_| scene_objects.clone());
    assert!(play(&mut rig, 2, |_| scene_objects.clone()) < 2_500 && first > 80_000, "{first}");
    let mut next = start(link(0.0, None), 0, Wish::default(), Some(&rig.client));
    assert!(play(&mut next, 1, |_| scene_objects.clone()) < first / 5);
    assert_as_if_built_locally(&next, &scene_objects);
}

#[test]
fn detail_follows_the_bandwidth_down_and_up_again() {
    let scene = OrbitScene::new(1_500);
    let triangles = |rig: &Rig| {
        rig.client.batches().map(|(mesh, instances)| mesh.triangle_count() * instances.len()).sum::<usize>()
    };
    let mut rig = start(link(0.0, None), 0, Wish::default(), None);
    let (rate, fine) = (play(&mut rig, 4, |seconds| scene.at(seconds)), triangles(&rig));
    assert_eq!(coarseness(&rig), 1);
    rig.links[1].conditions = link(0.0, Some(rate as f64 * 8e-3 / 3.0));
    play(&mut rig, 8, |seconds| scene.at(seconds));
    assert!(coarseness(&rig) > 1 && triangles(&rig) < fine * 4 / 5, "{} of {fine}", triangles(&rig));
    let newest = rig
        .client
        .batches()
        .flat_map(|(_, instances)| instances)
        .map(|instance| instance.built_ms)
        .max()
        .unwrap();
    assert!(rig.now_ms() - newest < 250, "the stream queues for {} ms", rig.now_ms() - newest);
    rig.links[1].conditions = link(0.0, None);
    play(&mut rig, 12, |seconds| scene.at(seconds));
    assert!(coarseness(&rig) == 1 && triangles(&rig) > fine * 9 / 10);
}

#[test]
fn a_budget_holds_for_geometry_and_instructions_together() {
    let (scene, mut rig) = (
        OrbitScene::new(1_500),
        start(link(0.0, None), 0, Wish { budget_kbps: 160, ..Wish::default() }, None),
    );
    play(&mut rig, 1, |seconds| scene.at(seconds));
    let rate = play(&mut rig, 10, |seconds| scene.at(seconds));
    assert!((12_000..21_000).contains(&rate) && coarseness(&rig) > 1, "{rate}");
    assert!(rig.client.batches().map(|(_, instances)| instances.len()).sum::<usize>() > 500);
}

#[test]
fn a_long_order_that_keeps_changing_leaves_room_for_what_is_new() {
    let [glass, ball] = [Body::fixed(Shape::cube(1.0)).tag(1), Body::fixed(Shape::sphere(2.0))].map(|body| {
        RenderableCache::new(&[Paint { tag: 1, rgba: 0xff00_0080 }]).renderable_for(
            ObjectId::new(0, 0),
            &body,
            &NoStore,
        )
    });
    let mut random = fastrand::Rng::with_seed(1);
    let panes = (0..700).map(|_| (&glass, [(); 3].map(|()| 12.0 * random.f32() - 6.0)));
    let scene_objects = scene_objects(panes.chain([(&ball, [0.0; 3])]));
    let mut rig = start(link(0.0, None), 1, Wish { budget_kbps: 50, ..Wish::default() }, None);
    play(&mut rig, 20, |_| scene_objects[..700].to_vec());
    for frame in 0..600 {
        rig.client.inputs.camera = Some(wire_camera(frame as f32 / 200.0, 0.5, 30.0));
        rig.frame(&scene_objects[..if frame < 300 { 700 } else { 701 }]).unwrap();
    }
    assert_eq!(rig.client.batches().map(|(_, instances)| instances.len()).sum::<usize>(), 701);
}

#[test]
fn styles_that_keep_coming_are_forgotten_and_those_on_screen_are_kept() {
    let mut rig = start(link(0.0, None), 0, Wish::default(), None);
    let kept = renderable_for(&Body::dynamic(Shape::sphere(2.0)));
    let mut renderable_cache = fogline_render::RenderableCache::default();
    // That is more than a client would be asked to hold.
    for round in 0..70 {
        let body = |at: u32| Body::dynamic(Shape::cube(1.0 + (1_000 * round + at) as f32 * 1e-5));
        let renderables = Vec::from_iter((0..1_000).map(|at| {
            renderable_cache.renderable_for(
                fogline_protocol::ObjectId::new(0, 0),
                &body(at),
                &fogline_testkit::render::NoStore,
            )
        }));
        let scene_objects =
            scene_objects([&kept].into_iter().chain(&renderables).map(|renderable| (renderable, [0.0; 3])));
        (0..if round < 69 { 20 } else { 600 }).for_each(|_| rig.frame(&scene_objects).unwrap());
        (round == 69).then(|| assert_as_if_built_locally(&rig, &scene_objects));
    }
}
