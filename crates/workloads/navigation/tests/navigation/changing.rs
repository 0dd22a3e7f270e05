//! Levels whose pieces come and go.

use fastrand::Rng;
use fogline_navigation::{Area, BakeSettings, Baker, Heightfield, RectMesh, Tiles, Volume};
use glam::Vec3;

use crate::{
    baking::{floor, ramp},
    length, path,
};

fn baker(pieces: &[Vec<[Vec3; 3]>]) -> Baker {
    let mut baker = Baker::new(&BakeSettings::default().cell_size(Some(0.25))).unwrap();
    for (piece, area) in pieces.iter().zip((0..3).cycle()) {
        baker.add_triangles(piece.clone(), vec![Area(area)]).unwrap();
    }
    baker
}

#[test]
fn a_level_that_changed_piece_by_piece_is_the_same_as_one_baked_afresh() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let ground = floor([0.0, 60.0], [0.0, 60.0], 0.0);
        let [mut changing, mut afresh] = [(); 2].map(|()| baker(std::slice::from_ref(&ground)));
        let mut field = changing.bake().unwrap();
        let mut mesh = RectMesh::new(field.clone(), [0.3, 1.2][seed as usize % 2]);
        let mut pieces = Vec::new();
        for change in 0..14 {
            let [x, z] = [(); 2].map(|()| 1.0 + 48.0 * random.f32());
            let piece = ramp([x, x + 9.0], [z, z + 5.0], [3.0 * f32::from(random.bool()), 3.0]);
            let gone = (change % 4 == 3).then(|| pieces.swap_remove(random.usize(..pieces.len())));
            let added = [&mut changing, &mut afresh].map(|baker| match gone {
                Some(gone) => baker.remove(gone).then_some(None).unwrap(),
                None if change % 4 == 2 => {
                    baker.add_volume(Volume::cylinder([x, 0.0, z], 4.0, 1.0), Area(5)).ok()
                }
                None => baker.add_triangles(piece.clone(), vec![Area(1)]).ok(),
            });
            pieces.extend(added[0]);
            let next = changing.bake().unwrap();
            let tiles = next.tiles_changed_from(&field).unwrap();
            assert!(tiles.len() <= 6, "{} of 64 tiles", tiles.len());
            let sent = Tiles::from_message(tiles.to_message()).unwrap();
            assert_eq!(field.with_tiles(&sent).unwrap().encode(), next.encode());
            mesh = mesh.on_field(next.clone(), &[]).unwrap();
            field = next;
        }
        let whole = afresh.bake().unwrap();
        assert_eq!(whole.encode(), field.encode(), "seed {seed}");
        let reference = RectMesh::new(Heightfield::decode(&whole.encode()).unwrap().into(), mesh.radius());
        assert!(mesh.quads().eq(reference.quads()), "seed {seed}");
        for _ in 0..40 {
            let [from, to] = [(); 2].map(|()| [60.0 * random.f32(), 0.0, 60.0 * random.f32()]);
            assert_eq!(path(&mesh, from, to), path(&reference, from, to), "seed {seed}");
        }
    }
}

#[test]
fn a_piece_beyond_the_level_grows_it_on_any_side() {
    let mut baker = baker(&[floor([0.0, 10.0], [0.0, 10.0], 0.0)]);
    baker.bake().unwrap();
    baker.add_triangles(floor([-21.0, 0.0], [2.0, 8.0], 0.0), vec![Area::GROUND]).unwrap();
    baker.bake().unwrap();
    let east = baker.add_triangles(floor([10.0, 30.0], [2.0, 8.0], 0.0), vec![Area::GROUND]).unwrap();
    let across = |baker: &mut Baker| {
        path(&RectMesh::new(baker.bake().unwrap(), 0.4), [-19.0, 0.0, 5.0], [28.0, 0.0, 5.0])
    };
    assert!((length(&across(&mut baker).unwrap()) - 47.0).abs() < 0.01);
    assert!(baker.remove(east) && !baker.remove(east));
    assert_eq!(across(&mut baker), None);
}

#[test]
fn ground_has_the_area_of_its_top_surface_or_of_the_last_volume_round_it() {
    let pieces = [
        floor([0.0, 20.0], [0.0, 20.0], 0.0),
        floor([0.0, 5.0], [0.0, 20.0], 0.0),
        floor([10.0, 20.0], [0.0, 20.0], 3.0),
    ];
    let mut baker = baker(&pieces);
    baker
        .add_volume(Volume::cuboid([15.0, 0.0, 10.0], [8.0, 1.0, 2.0], std::f32::consts::FRAC_PI_2), Area(7))
        .unwrap();
    baker.add_volume(Volume::prism([[14.0, 12.0], [18.0, 12.0], [14.0, 16.0]], -1.0, 4.0), Area(8)).unwrap();
    let mesh = RectMesh::new(baker.bake().unwrap(), 0.0);
    for (point, area) in [
        ([7.0, 0.0, 5.0], 0),
        ([2.0, 0.0, 5.0], 1),
        ([15.0, 3.0, 7.0], 2),
        ([15.0, 0.0, 7.0], 7),
        ([12.0, 0.0, 10.0], 0),
        ([15.0, 0.0, 13.0], 8),
        ([15.0, 3.0, 13.0], 8),
        ([17.0, 0.0, 15.0], 0),
    ] {
        assert_eq!(mesh.area(mesh.nearest(point.into(), 0.0, 0.5).unwrap()), Area(area), "{point:?}");
    }
}
