//! A game that wants more sparks than it can draw, and has no platform to help.

use std::time::{Duration, Instant};

use fogline_sdk::{Access, Config, Event, GroupConfig, Session};

const WANTED: usize = 40_000;
const FRAME: Duration = Duration::from_micros(16_667);

/// Stands in for a renderer that takes a microsecond for each spark, and less at a lower level of detail.
fn draw(sparks: usize, lod: u8) {
    std::thread::sleep(Duration::from_micros(sparks as u64) / (1 + u32::from(lod)));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = Session::start(Config::new(Access::offline()).lod_steps(2))?;
    let group = session.add_graphics(GroupConfig::new("sparks").core(1_000))?;
    let (mut sparks, mut began) = (WANTED, Instant::now());
    for _ in 0..400 {
        draw(sparks, session.lod());
        let busy = began.elapsed();
        session.graphics_mut(group)?.set_objects(sparks)?;
        session.spend(group, busy, Duration::ZERO)?;

        std::thread::sleep(FRAME.saturating_sub(busy));
        let now = Instant::now();
        session.frame_with_busy(now - std::mem::replace(&mut began, now), busy);
        while let Some(event) = session.next_event() {
            println!("{event}");
            match event {
                Event::Shed { keep, .. } => sparks = sparks.min(keep),
                Event::Restore { up_to, .. } => sparks = up_to.map_or(WANTED, |most| most.min(WANTED)),
                _ => {}
            }
        }
    }
    Ok(())
}
