use bytes::Bytes;
use fogline_physics::Level;
use fogline_protocol::{
    ObjectId,
    world::{Entry, Growth, Guest, Record, Rules, entry::What, order},
};
use fogline_simulation::Asset;
use fogline_world::{Action, LogReader, WorldState};
use glam::Vec3;
use prost::Message;

use crate::site::{Site, crate_at, eager, impulse, link, orders, spawn};

/// What the records come to, from the one at `first` on.
fn read(records: &[Bytes], first: usize) -> Result<Option<WorldState>, String> {
    let (mut reader, mut world_state) = (LogReader::default(), None::<WorldState>);
    for (record, position) in records.iter().zip(1..).skip(first - 1) {
        let (start, decoded) = reader.read(position, record.clone()).map_err(|error| error.0)?;
        world_state = world_state.or(start);
        world_state
            .iter_mut()
            .zip(decoded)
            .for_each(|(world_state, decoded)| _ = world_state.apply(&decoded));
    }
    Ok(world_state)
}

fn terrain(side: u32) -> Level {
    let vertices: Vec<_> = (0..side * side)
        .map(|at| [(at % side) as f32, -5.0 - (at % 7) as f32 / 9.0, (at / side) as f32])
        .collect();
    let cells = (0..side * (side - 1)).filter(|at| at % side < side - 1);
    Level::new(&vertices, &cells.map(|at| [at, at + side, at + 1]).collect::<Vec<_>>()).unwrap()
}

/// It has one of everything that a log holds. Returns the position of its mark too.
fn eventful(level: &Level) -> (Site, usize) {
    let mut site = Site::with(
        Rules::defaults(),
        eager(),
        &[[-3.0, 0.0, 0.0], [3.0, 0.0, 0.0]],
        &[crate_at([0.0, 0.5, 5.0]).tag(7)],
        link(20),
    );
    site.ask(What::Level(level.bytes().clone())).unwrap();
    site.order(order::What::Admit(Guest { session: "guest".into(), tag: 3, position: None }));
    let gone = site.order(spawn(&crate_at([0.0, 0.5, -5.0]), "p0"))[0];
    for action in [Action::Shoot { direction: Vec3::X }, Action::Remove { id: gone }] {
        let action = site.player(0).act(action).unwrap();
        site.outcome(0, action).unwrap();
    }
    site.order(impulse(site.loose()[0], Vec3::X * 9.0));
    site.ask(What::Mark(true)).unwrap();
    let mark = site.records.iter().rposition(|record| {
        Record::decode(record.clone()).unwrap().entries.iter().any(|it| it.what == Some(What::Mark(true)))
    });
    site.walk(0, 1.0, 0.0);
    site.play(1.0);
    (site, mark.unwrap() + 1)
}

#[test]
fn a_reader_gets_the_same_world_from_the_first_record_or_from_any_up_to_a_snapshot() {
    let level = terrain(150);
    assert!(level.bytes().len() > 300_000);
    let (site, mark) = eventful(&level);
    for first in (1..=mark + 1).step_by(3).chain([mark, mark + 1]) {
        assert!(
            read(&site.records, first).unwrap().unwrap().snapshot() == site.world_state.snapshot(),
            "from {first}"
        );
    }
    assert!(read(&site.records, mark + 2).unwrap().is_none());
}

#[test]
fn format_1_still_loads() {
    let mut stored = Bytes::from_static(include_bytes!("log-v1.bin"));
    let records: Vec<_> = std::iter::from_fn(|| {
        prost::decode_length_delimiter(&mut stored).ok().map(|length| stored.split_to(length))
    })
    .collect();
    let world_state = read(&records, 1).unwrap().unwrap();
    let sessions: Vec<_> = world_state.players().map(|avatar| &*avatar.owner).collect();
    assert_eq!(
        (
            sessions,
            world_state.layout().partitions.len(),
            world_state.entities().count(),
            world_state.last_serial()
        ),
        (vec!["p0", "p1"], 2, 5, 3)
    );
    let entity = world_state.entity(ObjectId::new(1, 0)).unwrap();
    assert!(entity.body.tag == 7 && entity.motion.pose.position.x > 2.0);
    assert!(world_state.entities().any(|entity| entity.body.shape.level() == Some(&terrain(3))));
    let from_snapshot = (2..records.len()).rev().find_map(|first| read(&records, first).unwrap()).unwrap();
    // That snapshot does not say which objects the backend spawned, or what each remembered batch was.
    let known = |world_state: &WorldState| {
        let mut snapshot = world_state.snapshot();
        snapshot.entities.iter_mut().for_each(|entity| entity.is_disposable = false);
        snapshot.requests.iter_mut().for_each(|outcome| outcome.batch = 0);
        snapshot
    };
    assert!(known(&from_snapshot) == known(&world_state));
}

#[test]
fn a_gap_or_a_later_format_names_the_cause() {
    let (site, mut reader) = (Site::plain(&[[0.0; 3]], &[], 20), LogReader::default());
    reader.read(1, site.records[0].clone()).unwrap();
    assert!(reader.read(3, site.records[2].clone()).unwrap_err().0.contains("from record 1 to 3"));
    let later = Record { version: 3, ..Record::default() }.encode_to_vec().into();
    assert!(read(&[later], 1).unwrap_err().contains("format 3"));
}

#[test]
fn a_batch_takes_effect_whole_or_not_at_all_and_only_once() {
    let mut site = Site::plain(&[[0.0; 3]], &[crate_at([0.0, 0.5, 5.0])], 20);
    let (entity, new, avatar) = (site.loose()[0], spawn(&crate_at([5.0, 0.5, 0.0]), ""), site.avatar(0));
    let faults = [
        (
            vec![order::What::Remove(entity.to_bits()), impulse(entity, Vec3::X)],
            "commands[2]: the world has no object",
        ),
        (vec![impulse(entity, Vec3::NAN)], "commands[1]: an impulse is not a finite number"),
        (vec![order::What::Remove(avatar.to_bits())], "expel"),
        (vec![impulse(ObjectId::new(0, 0), Vec3::X)], "fixed"),
        (
            vec![order::What::Grow(Growth { min_mirrors: 2, ..Growth::defaults() })],
            "max_mirrors is 1, and must be from 2",
        ),
        (vec![order::What::Expel("a.b".into())], "not a valid name"),
        (vec![new.clone(); 1_000], "the limit is 1000"),
    ];
    for (rest, why) in faults {
        let refusal = site.ask(orders([new.clone()].into_iter().chain(rest))).unwrap_err();
        assert!(refusal.contains(why) && site.loose() == [entity], "{refusal}");
    }
    let ids = [(); 2].map(|()| {
        site.append(vec![Entry { partition: 0, request: 5, what: Some(orders([new.clone()])) }]);
        site.answer(5).unwrap()
    });
    assert!(ids[0] == ids[1] && site.loose().len() == 2);
}

#[test]
fn a_charter_that_is_out_of_range_names_the_field() {
    let refusal = |rules, starts: &[Vec3]| {
        WorldState::initial_snapshot(fogline_testkit::world::spec(rules, Growth::defaults(), starts, &[]))
            .unwrap_err()
            .0
    };
    assert_eq!(
        refusal(Rules { tick_hz: 500, ..Rules::defaults() }, &[]),
        "tick_hz is 500, and must be from 20 to 60"
    );
    assert!(refusal(Rules { avatar_height_m: 0.5, ..Rules::defaults() }, &[]).starts_with("avatar_height_m"));
    assert!(refusal(Rules::defaults(), &[Vec3::INFINITY]).contains("spawn point"));
}

#[test]
fn pushes_that_could_not_be_kept_are_refused_and_those_that_were_saved_make_room() {
    let mut site = Site::plain(&[[0.0; 3]], &[crate_at([0.0, 0.5, 5.0])], 20);
    let entity = site.loose()[0];
    let miss =
        Some(fogline_protocol::physics::command::RadialImpulse { centre: None, radius: 0.1, impulse: 1.0 });
    let blast = order::What::Blast(order::Blast { instance: 0, impulse: miss });
    for _ in 0..3 {
        site.ask(orders(vec![blast.clone(); 600])).unwrap();
        site.play(1.5);
    }
    site.workers.values_mut().for_each(|is_running| *is_running = false);
    site.ask(orders(vec![impulse(entity, Vec3::X); 1_000])).unwrap();
    for more in [impulse(entity, Vec3::X), blast.clone()] {
        assert!(site.ask(orders(vec![more; 25])).unwrap_err().contains("wait for its worker"));
    }
    site.ask(orders(vec![spawn(&crate_at([0.0, 9.0, 0.0]), ""); 500])).unwrap();
    assert!(site.ask(orders(vec![blast; 500])).unwrap_err().contains("times the world's objects"));
}
