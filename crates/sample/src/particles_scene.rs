//! The `particles` scene: three fountains that the game moves, sorts and draws itself.

use fogline_sdk::{Motion, ObjectId, Pose, Vec3};

/// The steps of detail that can be shed. The first turns off the wind, and the second the sorting for blending.
pub const LOD_STEPS: u8 = 2;
const GRAVITY: f32 = 9.81;
/// Half the side of the ground.
pub const REACH: f32 = 30.0;
/// The pixels along each side of the picture.
const PIXELS: usize = 96;

#[derive(Debug, Clone, Copy)]
struct Particle {
    position: Vec3,
    velocity: Vec3,
}

#[derive(Debug)]
pub struct ParticlesScene {
    particles: Vec<Particle>,
    random: fastrand::Rng,
    seconds: f32,
    /// Each particle's depth and index, farthest first.
    order: Vec<(f32, u32)>,
    picture: Vec<f32>,
}

/// Whether a position is above the ground and within the scene's bounds.
pub fn holds(position: Vec3) -> bool {
    position.abs().max_element() <= REACH && position.y >= 0.0
}

fn emit(random: &mut fastrand::Rng) -> Particle {
    let mut spread = || 6.0 * random.f32() - 3.0;
    let velocity = Vec3::new(spread(), 9.0 + spread(), spread());
    Particle { position: Vec3::X * 10.0 * f32::from(random.i8(-1..=1)), velocity }
}

impl Default for ParticlesScene {
    fn default() -> Self {
        Self::new()
    }
}

impl ParticlesScene {
    pub fn new() -> Self {
        Self {
            particles: Vec::new(),
            random: fastrand::Rng::with_seed(1),
            seconds: 0.0,
            order: Vec::new(),
            picture: Vec::new(),
        }
    }

    /// Moves `count` particles on by `seconds`, and draws them.
    pub fn frame(&mut self, count: usize, seconds: f32, lod: u8) {
        self.particles.resize_with(count, || emit(&mut self.random));
        let seconds = seconds.min(0.1);
        self.seconds = (self.seconds + seconds) % 1e4;
        for particle in &mut self.particles {
            let Vec3 { x, y, z } = particle.position * 0.7 + self.seconds;
            let wind = if lod == 0 {
                Vec3::new(y.sin() + z.cos(), z.sin() * x.cos(), x.sin() + y.cos())
            } else {
                Vec3::ZERO
            };
            particle.velocity += (wind - Vec3::Y * GRAVITY) * seconds;
            particle.position += particle.velocity * seconds;
            if !holds(particle.position) {
                *particle = emit(&mut self.random);
            }
        }
        self.order.clear();
        self.order.extend(self.particles.iter().map(|particle| particle.position.z).zip(0..));
        if lod < 2 {
            self.order.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
        }
        self.picture.clear();
        self.picture.resize(PIXELS * PIXELS, 0.0);
        for &(_, index) in &self.order {
            let Particle { position, velocity } = self.particles[index as usize];
            let pixel =
                |metres: f32| (((metres / REACH + 1.0) / 2.0 * PIXELS as f32) as usize).min(PIXELS - 1);
            let shade = &mut self.picture[pixel(position.y) * PIXELS + pixel(position.x)];
            *shade += 0.3 * (velocity.length() / 12.0 - *shade);
        }
        std::hint::black_box(&self.picture);
    }

    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.particles.iter().zip(0..).map(|(particle, index)| {
            let pose = Pose::at(particle.position);
            let linear_velocity = particle.velocity;
            (ObjectId::new(index, 0), Motion { pose, linear_velocity, angular_velocity: Vec3::ZERO })
        })
    }
}
