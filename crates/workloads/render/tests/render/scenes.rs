use fogline_physics::{Body, Level, Shape};
use fogline_protocol::{Motion, ObjectId, Pose, render as wire};
use fogline_render::{Camera, Renderable, RenderableCache, SceneObject};
use fogline_testkit::render::NoStore;
use glam::{Quat, Vec3};

pub fn renderable_for(body: &Body) -> Renderable {
    RenderableCache::default().renderable_for(ObjectId::new(0, 0), body, &NoStore)
}

pub fn scene_objects<'a>(
    renderables: impl IntoIterator<Item = (&'a Renderable, [f32; 3])>,
) -> Vec<SceneObject<'a>> {
    let object = |(id, (renderable, at)): (u64, (_, [f32; 3]))| SceneObject {
        key: (0, id),
        renderable,
        motion: Motion::at_rest(Pose::at(at)),
    };
    (0..).zip(renderables).map(object).collect()
}

pub fn wire_camera(yaw: f32, pitch: f32, distance: f32) -> wire::Camera {
    wire::Camera { target: vec![0.0; 3], yaw, pitch, distance, field: 1.0, width: 1_280, height: 720 }
}

pub fn camera(yaw: f32, pitch: f32, distance: f32) -> Camera {
    Camera::new(&wire_camera(yaw, pitch, distance), Vec3::ZERO).unwrap()
}

/// A closed, lumpy surface about 100 m across, whose triangles are of many sizes.
pub fn planet() -> Level {
    const RINGS: u32 = 70;
    let vertex = |at: u32| {
        let (ring, turn) = ((at / RINGS) as f32 / RINGS as f32, (at % RINGS) as f32 / RINGS as f32);
        let height = (ring * ring * std::f32::consts::PI).sin_cos();
        let across = if at / RINGS == RINGS { 0.0 } else { height.0 * (50.0 + (at as f32).sin()) };
        (Quat::from_rotation_y(turn * std::f32::consts::TAU) * Vec3::X * across
            + Vec3::Y * (20.0 * height.1 - 25.0))
            .to_array()
    };
    let faces = (0..RINGS * RINGS).flat_map(|at| {
        let next = at / RINGS * RINGS + (at + 1) % RINGS;
        [[at, next, at + RINGS], [next, next + RINGS, at + RINGS]]
    });
    Level::new(&Vec::from_iter((0..RINGS * (RINGS + 1)).map(vertex)), &Vec::from_iter(faces)).unwrap()
}

/// That planet, under objects that circle at their own speeds and stop now and then.
pub struct OrbitScene(Vec<Renderable>);

impl OrbitScene {
    pub fn new(objects: u32) -> Self {
        let (mut renderable_cache, shapes) =
            (RenderableCache::default(), [Shape::cube(1.0), Shape::sphere(0.6), Shape::capsule(0.5, 0.3)]);
        let bodies = (1..=objects).map(|at| Body::dynamic(shapes[at as usize % 3].clone()));
        let bodies = [Body::fixed(planet())].into_iter().chain(bodies);
        Self(
            (0..)
                .zip(bodies)
                .map(|(at, body)| renderable_cache.renderable_for(ObjectId::new(at, 0), &body, &NoStore))
                .collect(),
        )
    }

    pub fn at(&self, seconds: f32) -> Vec<SceneObject<'_>> {
        let motion = |index: usize| {
            let mut random = fastrand::Rng::with_seed(index as u64);
            let (centre, rate) =
                (Vec3::new(random.f32() - 0.5, 0.0, random.f32() - 0.5) * 80.0, 0.5 + random.f32());
            let time = seconds + 3.0 * random.f32();
            let (angle, is_moving) =
                (rate * ((time / 3.0).floor() + (time % 3.0).min(1.0)), time % 3.0 < 1.0);
            let (rotation, spin) = (Quat::from_rotation_y(angle), Vec3::Y * rate * f32::from(is_moving));
            let arm = rotation * Vec3::X * 2.0;
            Motion {
                pose: Pose::new(centre + arm, rotation),
                linear_velocity: spin.cross(arm),
                angular_velocity: spin,
            }
        };
        let object = |(index, renderable)| SceneObject {
            key: (0, index as u64),
            renderable,
            motion: if index == 0 { Motion::default() } else { motion(index) },
        };
        self.0.iter().enumerate().map(object).collect()
    }

    /// The same, with nothing moving.
    pub fn frozen(&self, seconds: f32) -> Vec<SceneObject<'_>> {
        self.at(seconds)
            .into_iter()
            .map(|object| SceneObject { motion: Motion::at_rest(object.motion.pose), ..object })
            .collect()
    }
}
