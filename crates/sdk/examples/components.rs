use std::time::{Duration, Instant};

use fogline_sdk::{Access, Component, Config, Graph, GroupConfig, Module, Session, Side};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Start `fogline dev --api-key secret --enable-components` first, or don't: the totals are the same.
    let mut session = Session::start(Config::new(Access::api_key("http://127.0.0.1:7700", "secret")))?;
    let module = Module::new(std::fs::read(std::env::args().nth(1).ok_or("give the path of score.wasm")?)?)?;
    let score = Component::new("score", &module).reads(["points"]).writes(["total"]).on(Side::Worker);
    let graph = Graph::new().input("points").then(score).output("total");
    let rules = session.add_components(GroupConfig::new("rules"), graph)?;

    let mut last = Instant::now();
    for points in 0..120_u32 {
        let group = session.components_mut(rules)?;
        group.send("points", &points.to_le_bytes())?;
        group.begin()?;

        std::thread::sleep(Duration::from_millis(16));
        let now = Instant::now();
        session.frame(now - std::mem::replace(&mut last, now));

        while let Some(event) = session.next_event() {
            println!("{event}");
        }
        while let Some(output) = session.components_mut(rules)?.next_output() {
            let total = u64::from_le_bytes(output.get("total").unwrap_or_default().try_into()?);
            println!("the total after pass {} is {total}", output.pass());
        }
    }
    Ok(())
}
