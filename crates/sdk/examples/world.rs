//! A player who walks in a circle, and shoots at whoever comes into sight. docs/worlds.md says how to make a world for it.

use std::time::{Duration, Instant};

use fogline_sdk::{Access, Config, Controls, Session, WorldEvent};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("give the world's id")?;
    let mut session = Session::start(Config::new(Access::api_key("http://127.0.0.1:7700", "secret")))?;
    let id = session.join_world(&name)?;

    let mut last = Instant::now();
    for frame in 0..600 {
        std::thread::sleep(Duration::from_millis(16));
        let now = Instant::now();
        session.frame(now - std::mem::replace(&mut last, now));

        let world = session.world_mut(id)?;
        let (x, z) = (frame as f32 / 60.0).sin_cos();
        world.steer(Controls::walking(x, z))?;
        while let Some(event) = world.next_event() {
            println!("{event:?}");
            match event {
                WorldEvent::Entered(other) if world.avatar() != Some(other) => {
                    let is_avatar = world.object(other).is_some_and(|object| object.is_avatar);
                    let aim = world.pose(other).zip(world.eye()).map(|(pose, eye)| pose.position - eye);
                    if let Some(aim) = aim.filter(|_| is_avatar) {
                        world.shoot(aim)?;
                    }
                }
                WorldEvent::Ended { reason, .. } => return Err(reason.into()),
                _ => {}
            }
        }
    }
    Ok(session.leave_world(id)?)
}
