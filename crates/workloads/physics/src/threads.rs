//! The threads that take one of Rapier's steps.
//!
//! With the feature `parallel`, Rapier spreads a step over the pool that its caller is in, and otherwise over
//! every core. That suits only a big group on a machine with cores to spare, so a step stays on the calling
//! thread unless a [`fogline_simulation::StepThreadPool`] runs it.

use rapier3d::prelude::{PhysicsHooks, PhysicsWorld};

#[cfg(not(feature = "parallel"))]
pub(crate) fn step(world: &mut PhysicsWorld, hooks: &mut impl PhysicsHooks) {
    world.step_with_events(hooks, &());
}

#[cfg(feature = "parallel")]
pub(crate) fn step<H: PhysicsHooks + Default + Send + 'static>(world: &mut PhysicsWorld, hooks: &mut H) {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    if rayon::current_thread_index().is_some() {
        return world.step_with_events(hooks, &());
    }
    let mut lent_world = std::mem::take(world);
    let lent_hooks = std::mem::take(hooks);
    let outcome;
    (*world, *hooks, outcome) = fogline_simulation::StepThreadPool::run_alone(move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| lent_world.step_with_events(&lent_hooks, &())));
        (lent_world, lent_hooks, outcome)
    });
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

#[cfg(all(test, feature = "parallel"))]
mod tests {
    use fogline_simulation::StepThreadPool;
    use rapier3d::prelude::{ColliderBuilder, RigidBodyBuilder};

    use super::*;

    /// The heights of 200 balls, a second after they are dropped on a floor.
    fn dropped() -> Vec<f32> {
        let mut world = PhysicsWorld::default();
        world.insert(RigidBodyBuilder::fixed(), ColliderBuilder::cuboid(500.0, 0.5, 5.0));
        let ball = |x: u8| RigidBodyBuilder::dynamic().translation([2.0 * f32::from(x), 2.0, 0.0].into());
        let balls: Vec<_> = (0..200).map(|x| world.insert(ball(x), ColliderBuilder::ball(0.5)).0).collect();
        for _ in 0..60 {
            step(&mut world, &mut ());
        }
        balls.into_iter().map(|ball| world.bodies[ball].translation().y).collect()
    }

    #[test]
    fn a_step_does_the_same_alone_and_in_a_crew_and_starts_no_global_pool() {
        for heights in [dropped(), StepThreadPool::new(3).unwrap().run(dropped)] {
            assert!(heights.iter().all(|height| (height - 1.0).abs() < 0.01), "{heights:?}");
        }
        assert!(rayon::current_thread_index().is_none());
        assert!(rayon::ThreadPoolBuilder::new().build_global().is_ok());
    }
}
