//! A guard patrols between two rooms, a dog follows the player, and the door is shut for a while.

use std::time::{Duration, Instant};

use fogline_sdk::{
    Access, Agent, AiEvent, Config, Goal, GroupConfig, Marker, NavMesh, Obstacle, Pin, Session, Vec3,
};

const MAP: &str = "type octile
height 5
width 13
map
......@......
......@......
.............
......@......
......@......
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Start `fogline dev --api-key secret` first, or don't: the game runs either way.
    let mut session = Session::start(Config::new(Access::api_key("http://127.0.0.1:7700", "secret")))?;
    let town =
        session.add_ai(GroupConfig::new("town").pin(Pin::Remote), &NavMesh::from_grid(MAP.as_bytes())?)?;

    let crowd = session.ai_mut(town)?;
    let player = crowd.add_marker(Marker::at([11.0, 0.0, 4.0]))?;
    let dog = crowd.spawn(Agent::at([1.0, 0.0, 4.0]).radius(0.25).speed(5.0))?;
    crowd.set_goal(dog, Goal::Follow { target: player, distance: 1.5 })?;
    let guard = crowd.spawn(Agent::at([1.0, 0.0, 1.0]))?;
    crowd.set_goal(guard, Goal::Patrol([Vec3::new(11.0, 0.0, 1.0), Vec3::new(1.0, 0.0, 1.0)].into()))?;
    let door = crowd.add_obstacle(Obstacle::cuboid([6.5, 1.0, 2.5], [0.2, 2.0, 1.0]))?;

    let mut last = Instant::now();
    for frame in 0..600 {
        std::thread::sleep(Duration::from_millis(16));
        let now = Instant::now();
        session.frame(now - std::mem::replace(&mut last, now));
        while let Some(event) = session.next_event() {
            println!("{event}");
        }

        let crowd = session.ai_mut(town)?;
        if frame == 120 {
            println!("the door opens");
            crowd.remove_obstacle(door)?;
        }
        let name = |agent| if agent == dog { "the dog" } else { "the guard" };
        while let Some(event) = crowd.next_event() {
            match event {
                AiEvent::Arrived { agent, .. } => {
                    println!("{} is at {:.1}", name(agent), crowd.pose(agent).unwrap_or_default().position);
                }
                AiEvent::NoPath { agent, .. } => println!("{} has no path", name(agent)),
                _ => {}
            }
        }
    }
    Ok(())
}
