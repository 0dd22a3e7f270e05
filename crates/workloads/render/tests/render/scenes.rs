use fogline_physics::{Body, Level, Shape};
use fogline_protocol::{Motion, ObjectId, Pose, render as wire};
use fogline_render::{Camera, Look, Thing, Wardrobe};
use fogline_testkit::render::NoStore;
use glam::{Quat, Vec3};

pub fn dress(body: &Body) -> Look {
    Wardrobe::default().dress(ObjectId::new(0, 0), body, &NoStore)
}

pub fn things<'a>(looks: impl IntoIterator<Item = (&'a Look, [f32; 3])>) -> Vec<Thing<'a>> {
    let thing = |(id, (look, at)): (u64, (_, [f32; 3]))| Thing {
        key: (0, id),
        look,
        motion: Motion::at_rest(Pose::at(at)),
    };
    (0..).zip(looks).map(thing).collect()
}

pub fn lens(yaw: f32, pitch: f32, distance: f32) -> wire::Camera {
    wire::Camera { target: vec![0.0; 3], yaw, pitch, distance, field: 1.0, width: 1_280, height: 720 }
}

pub fn camera(yaw: f32, pitch: f32, distance: f32) -> Camera {
    Camera::new(&lens(yaw, pitch, distance), Vec3::ZERO).unwrap()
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
pub struct Fair(Vec<Look>);

impl Fair {
    pub fn new(objects: u32) -> Self {
        let (mut wardrobe, shapes) =
            (Wardrobe::default(), [Shape::cube(1.0), Shape::sphere(0.6), Shape::capsule(0.5, 0.3)]);
        let bodies = (1..=objects).map(|at| Body::dynamic(shapes[at as usize % 3].clone()));
        let bodies = [Body::fixed(planet())].into_iter().chain(bodies);
        Self(
            (0..)
                .zip(bodies)
                .map(|(at, body)| wardrobe.dress(ObjectId::new(at, 0), &body, &NoStore))
                .collect(),
        )
    }

    pub fn at(&self, seconds: f32) -> Vec<Thing<'_>> {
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
        let thing = |(index, look)| Thing {
            key: (0, index as u64),
            look,
            motion: if index == 0 { Motion::default() } else { motion(index) },
        };
        self.0.iter().enumerate().map(thing).collect()
    }

    /// The same, with nothing moving.
    pub fn frozen(&self, seconds: f32) -> Vec<Thing<'_>> {
        self.at(seconds)
            .into_iter()
            .map(|thing| Thing { motion: Motion::at_rest(thing.motion.pose), ..thing })
            .collect()
    }
}
