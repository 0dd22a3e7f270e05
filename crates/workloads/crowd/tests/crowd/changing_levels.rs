//! A level whose pieces come and go under a crowd.

use fogline_crowd::{Agent, Area, BakeSettings, Command, CrowdDescription, Marker, NavMeshBuilder, PieceId};
use fogline_protocol::Pose;
use fogline_simulation::{Description, Simulation, TriangleMesh};

use crate::rig::{CrowdRig, at};

/// Adds a slab of level ground, 10 m along Z.
fn add_slab(builder: &mut NavMeshBuilder, x: f32, length: f32) -> PieceId {
    let corners = [[0.0, 0.0, 0.0], [0.0, 0.0, 10.0], [length, 0.0, 10.0], [length, 0.0, 0.0]];
    let slab = TriangleMesh::new(&corners, &[[0, 1, 2], [0, 2, 3]]).unwrap();
    builder.add_level(&slab, Pose::at(at(x, 0.0)), Area::GROUND).unwrap()
}

/// Gives the rig the builder's mesh. Returns the command's bytes, unless it sent the whole mesh.
fn rebake(rig: &mut CrowdRig, builder: &mut NavMeshBuilder) -> Option<usize> {
    let mesh = builder.bake().unwrap();
    let command = rig.crowd.description().change_to(&mesh).unwrap();
    let bytes =
        matches!(command, Command::SetTiles(_)).then(|| CrowdDescription::encode_command(&command).len());
    if bytes.is_none() {
        rig.meshes.insert(mesh.hash(), mesh.clone());
    }
    rig.issue(command).unwrap();
    assert!(rig.crowd.description().change_to(&mesh).is_none());
    bytes
}

#[test]
fn agents_cross_a_bridge_once_it_is_built_and_one_whose_ground_goes_waits_for_it() {
    let mut builder = NavMeshBuilder::new(&BakeSettings::default()).unwrap();
    add_slab(&mut builder, 0.0, 100.0);
    add_slab(&mut builder, 106.0, 14.0);
    let mut rig = CrowdRig::new(builder.bake().unwrap());
    let agent = rig.walk(at(95.0, 5.0), at(115.0, 5.0));
    rig.run(1.0);
    assert_eq!(rig.event_codes(agent), "n");

    let bridge = add_slab(&mut builder, 99.0, 8.0);
    let bytes = rebake(&mut rig, &mut builder).unwrap();
    assert!(bytes < 2_000, "{bytes}");
    let guard = rig.add(Agent::at(at(103.0, 8.0))).unwrap();
    rig.run_beside_a_copy(8.0);
    assert_eq!(rig.event_codes(agent), "na");

    builder.remove(bridge);
    rebake(&mut rig, &mut builder).unwrap();
    rig.issue(Command::SetGoal(guard, fogline_crowd::Goal::GoTo(at(90.0, 8.0)))).unwrap();
    rig.run_beside_a_copy(1.0);
    assert_eq!((rig.event_codes(guard).as_str(), rig.place(guard)), ("n", at(103.0, 8.0)));
    add_slab(&mut builder, 99.0, 8.0);
    rebake(&mut rig, &mut builder).unwrap();
    rig.run(6.0);
    assert_eq!(rig.event_codes(guard), "na");
}

#[test]
fn a_level_that_grows_leaves_everybody_where_they_were() {
    let mut builder = NavMeshBuilder::new(&BakeSettings::default()).unwrap();
    add_slab(&mut builder, 0.0, 20.0);
    let mut rig = CrowdRig::new(builder.bake().unwrap());
    let walker = rig.walk(at(2.0, 2.0), at(18.0, 2.0));
    let waiter = rig.walk(at(2.0, 5.0), at(-10.0, 5.0));
    rig.add(Marker::at(at(9.0, 9.0))).unwrap();
    rig.run(2.0);
    let before: Vec<_> = rig.ids.iter().map(|id| rig.place(*id)).collect();
    add_slab(&mut builder, -15.0, 16.0);
    assert_eq!(rebake(&mut rig, &mut builder), None);
    assert!(rig.ids.iter().zip(before).all(|(id, before)| rig.place(*id).distance(before) < 1e-3));
    rig.run_beside_a_copy(6.0);
    assert_eq!([walker, waiter].map(|id| rig.event_codes(id)), ["a", "na"]);
}
