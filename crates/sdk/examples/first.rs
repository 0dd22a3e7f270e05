use std::time::{Duration, Instant};

use fogline_sdk::{Access, Body, Config, GroupConfig, Session, Shape};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Start `fogline dev --api-key secret` first, or don't: the game runs either way.
    let mut session = Session::start(Config::new(Access::api_key("http://127.0.0.1:7700", "secret")))?;
    let debris = session.add_physics(GroupConfig::new("debris"))?;

    let group = session.physics_mut(debris)?;
    group.spawn(Body::fixed(Shape::cuboid([100.0, 1.0, 100.0])).at([0.0, -0.5, 0.0]))?;
    let crate_ = group.spawn(Body::dynamic(Shape::cube(1.0)).at([0.0, 10.0, 0.0]))?;

    let mut last = Instant::now();
    for _ in 0..180 {
        std::thread::sleep(Duration::from_millis(16));
        let now = Instant::now();
        session.frame(now - std::mem::replace(&mut last, now));

        while let Some(event) = session.next_event() {
            println!("{event}");
        }
        if let Some(pose) = session.physics(debris)?.pose(crate_) {
            println!("the crate is {:.2} m up", pose.position.y);
        }
    }
    Ok(())
}
