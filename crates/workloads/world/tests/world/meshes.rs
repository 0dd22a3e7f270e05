use fogline_physics::{Body, Collider, Level, Shape};
use fogline_protocol::world::{Snapshot, entry::What, order};
use fogline_simulation::Asset;
use fogline_world::{LogReader, WorldState, log};

use crate::site::{Site, assert_near, crate_at, orders, orders_with, spawn};

/// A slope that rises by half a metre for each metre along X.
fn slope() -> Level {
    Level::from_heights(&[[0.0, 5.0, 10.0]; 3], 20.0, 20.0).unwrap()
}

/// An open box that is 2 m wide and 1 m deep, with its floor at its origin.
fn tray() -> Level {
    let floor = [[-1.0, 0.0, -1.0], [1.0, 0.0, -1.0], [1.0, 0.0, 1.0], [-1.0, 0.0, 1.0]];
    let corners = [floor, floor.map(|[x, _, z]| [x, 1.0, z])].concat();
    let walls = (0..4).flat_map(|at| [[at, (at + 1) % 4, at + 4], [(at + 1) % 4, (at + 1) % 4 + 4, at + 4]]);
    Level::new(&corners, &walls.chain([[0, 2, 1], [0, 3, 2]]).collect::<Vec<_>>()).unwrap()
}

fn restored(world_state: &WorldState) -> WorldState {
    let records = log::snapshot_records(&Snapshot { position: 0, ..world_state.snapshot() }, 1);
    LogReader::default().read(1, records[0].clone()).unwrap().0.unwrap()
}

#[test]
fn a_player_walks_up_a_heightfield_that_has_been_placed_as_predicted() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 100);
    let hill = Body::fixed(slope()).at([12.0, 0.0, 0.0]);
    site.ask(orders_with([spawn(&hill, "")], &[&slope()])).unwrap();
    site.play(1.0);
    let (avatar, corrections) = (site.avatar(0), site.player(0).status().corrections);
    site.walk(0, 1.0, 0.0);
    site.play(4.0);
    let at = site.real(avatar);
    assert!(at.x > 12.0 && (at.y - (at.x - 2.0) / 2.0 - 0.95).abs() < 0.1, "{at}");
    assert_eq!(site.player(0).status().corrections, corrections);
    assert_eq!(site.world_state.format(), 2);
}

#[test]
fn a_moving_mesh_holds_a_crate_through_a_kill_and_a_player_has_its_shape() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let foot = Shape::cuboid([2.0, 0.5, 2.0]);
    let cart =
        Body::dynamic(foot).collider(Collider::new(tray()).offset([0.0, 1.0, 0.0])).at([6.0, 2.0, 0.0]);
    let spawns = [spawn(&cart, ""), spawn(&crate_at([6.0, 5.0, 0.0]), "")];
    let ids = site.ask(orders_with(spawns, &[&tray()])).unwrap();
    site.play(0.5);
    let worker = site.worker_of(ids[0]);
    site.workers.insert(worker, false);
    site.play(5.0);
    assert_near(site.shown(0, ids[1]).y, 0.25 + 1.0 + 0.5, 0.05);
    assert_eq!(site.player(0).object(ids[0]).unwrap().body.extra_colliders, cart.extra_colliders);
}

#[test]
fn a_mesh_is_kept_once_until_its_last_object_goes_and_is_not_taken_for_the_level() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let hill = spawn(&Body::fixed(slope()).at([50.0, 0.0, 0.0]), "");
    let ids = [(); 2].map(|()| site.ask(orders_with([hill.clone()], &[&slope()])).unwrap()[0]);
    assert_eq!(site.world_state.snapshot().meshes, [slope().bytes()]);
    for level in [slope(), tray()] {
        site.ask(What::Level(level.bytes().clone())).unwrap();
        let again = restored(&site.world_state);
        assert_eq!(
            Snapshot { position: site.world_state.position(), ..again.snapshot() },
            site.world_state.snapshot()
        );
        assert_eq!(again.mesh_bytes(), slope().bytes().len() + level.bytes().len());
    }
    for (id, meshes_left) in ids.into_iter().zip([1, 0]) {
        site.order(order::What::Remove(id.to_bits()));
        assert_eq!(site.world_state.snapshot().meshes.len(), meshes_left);
    }
    assert!(site.ask(orders([hill])).unwrap_err().contains("was not uploaded"));
}

#[test]
fn meshes_past_the_limit_are_refused_and_nothing_changes() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 20);
    let mut corners = vec![[0.0; 3]; 1_400_000];
    corners[..2].copy_from_slice(&[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]);
    let huge = Level::new(&corners, &[[0, 1, 2]]).unwrap();
    let refusal = site.ask(orders_with([spawn(&Body::fixed(huge.clone()), "")], &[&huge])).unwrap_err();
    assert!(refusal.contains("bytes in the meshes"), "{refusal}");
    assert_eq!((site.world_state.mesh_bytes(), site.world_state.format()), (0, 1));
}
