use std::sync::Arc;

use fogline_navigation::{Area, BakeSettings, Baker, Heightfield, NavMeshError, RectMesh};
use glam::Vec3;

use crate::{length, path};

type Triangles = Vec<[Vec3; 3]>;

/// A surface that faces up, and goes from one height to another along X.
pub fn ramp([left, right]: [f32; 2], [near, far]: [f32; 2], [from, to]: [f32; 2]) -> Triangles {
    let [a, b, c, d] =
        [[left, from, near], [left, from, far], [right, to, far], [right, to, near]].map(Vec3::from);
    vec![[a, b, c], [a, c, d]]
}

pub fn floor(xs: [f32; 2], zs: [f32; 2], height: f32) -> Triangles {
    ramp(xs, zs, [height; 2])
}

fn flipped(triangles: Triangles) -> Triangles {
    triangles.into_iter().map(|[a, b, c]| [a, c, b]).collect()
}

fn bake(parts: &[Triangles]) -> Result<Arc<Heightfield>, NavMeshError> {
    let mut baker = Baker::new(&BakeSettings::default())?;
    baker.add_triangles(parts.concat(), vec![Area::GROUND])?;
    baker.bake()
}

fn mesh(parts: &[Triangles]) -> RectMesh {
    RectMesh::new(bake(parts).unwrap(), 0.4)
}

/// Two floors, joined by a ramp of this run.
fn climbs(rise: f32, run: f32) -> Option<Vec<Vec3>> {
    let zs = [0.0, 4.0];
    let parts =
        [floor([-5.0, 0.0], zs, 0.0), ramp([0.0, run], zs, [0.0, rise]), floor([run, run + 5.0], zs, rise)];
    path(&mesh(&parts), [-3.0, 0.0, 2.0], [run + 3.0, rise, 2.0])
}

#[test]
fn a_gentle_slope_and_a_low_step_are_climbed_and_a_steep_or_high_one_is_not() {
    assert!(climbs(6.0, 6.2).is_some() && climbs(6.0, 5.0).is_none());
    assert!(climbs(0.85, 0.0).is_some() && climbs(1.0, 0.0).is_none());
}

#[test]
fn a_path_keeps_to_the_surface_between_its_points() {
    let path = climbs(4.0, 8.0).unwrap();
    assert!((4..=6).contains(&path.len()), "{path:?}");
    for point in path.windows(2).flat_map(|leg| (0..=10).map(|at| leg[0].lerp(leg[1], at as f32 / 10.0))) {
        assert!((point.y - (point.x / 2.0).clamp(0.0, 4.0)).abs() < 0.08, "{point}");
    }
}

/// A gallery 3 m above the ground, with a ramp that leads up to it from the far end.
fn two_floors() -> Vec<Triangles> {
    vec![
        floor([0.0, 30.0], [0.0, 20.0], 0.0),
        floor([0.0, 14.0], [6.0, 12.0], 3.0),
        ramp([14.0, 24.0], [6.0, 12.0], [3.0, 0.0]),
    ]
}

#[test]
fn the_floor_above_is_reached_by_its_ramp_and_is_no_obstacle_below() {
    let mesh = mesh(&two_floors());
    let up = path(&mesh, [5.0, 0.0, 9.0], [5.0, 3.0, 9.0]).unwrap();
    assert!(length(&up) > 30.0 && (up[up.len() - 1].y - 3.0).abs() < 0.01, "{up:?}");
    for x in [2.0, 8.1, 13.0] {
        let under = path(&mesh, [x, 0.0, 2.0], [x, 0.0, 18.0]).unwrap();
        assert!(under.len() == 2 && under[1].y == 0.0, "{under:?}");
    }
    let [below, above] = [0.0, 3.0].map(|y| mesh.nearest(Vec3::new(5.0, y, 9.0), 0.0, 1.0).unwrap());
    assert!(!mesh.has_line_of_sight(below, mesh.waypoint(above)));
    // Under the middle of the ramp there is no headroom.
    assert!(length(&path(&mesh, [19.0, 0.0, 3.0], [19.0, 0.0, 15.0]).unwrap()) > 12.5);
}

#[test]
fn a_wall_with_no_thickness_blocks_and_so_does_a_low_ceiling() {
    let (ground, ends) = (floor([0.0, 10.0], [0.0, 4.0], 0.0), ([1.5, 0.0, 2.0], [8.5, 0.0, 2.0]));
    let passes = |part: Triangles| path(&mesh(&[ground.clone(), part]), ends.0, ends.1).is_some();
    assert!(!passes(ramp([5.0, 5.0], [0.0, 4.0], [0.0, 3.0])));
    assert!(!passes(flipped(floor([4.0, 6.0], [0.0, 4.0], 1.9))));
    assert!(passes(flipped(floor([4.0, 6.0], [0.0, 4.0], 2.0))));
}

#[test]
fn the_top_of_a_ceiling_is_no_ground_but_a_level_wound_the_other_way_has_some() {
    let square = |height| floor([0.0, 10.0], [0.0, 10.0], height);
    let heights =
        |parts: &[Triangles]| mesh(parts).quads().map(|(corners, ..)| corners[0].y).fold(f32::MIN, f32::max);
    assert_eq!([heights(&[square(1.0), flipped(square(5.0))]), heights(&[flipped(square(2.0))])], [1.0, 2.0]);
}

#[test]
fn a_mirrored_level_with_a_box_in_it_has_its_ground() {
    let parts = [flipped(floor([0.0, 20.0], [0.0, 20.0], 0.0)), floor([4.0, 6.0], [4.0, 6.0], 0.0)];
    assert!(path(&mesh(&parts), [1.0, 0.0, 1.0], [18.0, 0.0, 1.0]).is_some());
}

#[test]
fn a_door_of_an_ordinary_width_is_passed_wherever_it_is() {
    for left in (0..8).map(|step| 3.0 + step as f32 * 0.03) {
        let jamb = |zs| ramp([5.0, 5.0], zs, [0.0, 3.0]);
        let parts = [floor([0.0, 10.0], [0.0, 8.0], 0.0), jamb([0.0, left]), jamb([left + 1.05, 8.0])];
        assert!(path(&mesh(&parts), [2.0, 0.0, 6.0], [8.0, 0.0, 6.0]).is_some(), "{left}");
    }
}

#[test]
fn a_level_with_no_ground_or_past_a_limit_is_refused() {
    let error = |parts: &[Triangles]| bake(parts).unwrap_err().to_string();
    assert!(
        error(&[ramp([0.0, 1.0], [0.0, 9.0], [0.0, 9.0])])
            .contains("no walkable ground: no surface is 0.375 m wide")
    );
    assert!(error(&[floor([0.0, 3e3], [0.0, 3e3], 0.0)]).contains("3001 by 3001 cells"));
    let storeys: Vec<_> =
        (0..100).map(|storey| floor([0.0, 500.0], [0.0, 500.0], 3.0 * storey as f32)).collect();
    assert!(error(&storeys).contains("too many layers"));
    let refused = Baker::new(&BakeSettings::default().headroom(f32::NAN)).unwrap_err();
    assert!(refused.to_string().starts_with("the headroom is NaN"));
    assert_eq!(bake(&[floor([0.0, 1_500.0], [0.0, 9.0], 0.0)]).unwrap().cell_size(), 0.5);
}

#[test]
fn a_stored_field_gives_the_same_mesh_and_a_damaged_one_never_panics() {
    let field = bake(&two_floors()).unwrap();
    let bytes = field.encode();
    let copy = Heightfield::decode(&bytes).unwrap();
    assert!(RectMesh::new(copy.into(), 0.4).quads().eq(RectMesh::new(field, 0.4).quads()));
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..400 {
        let mut damaged = bytes.clone();
        damaged[random.usize(..if round % 2 == 0 { 200 } else { bytes.len() })] = random.u8(..);
        match Heightfield::decode(&damaged) {
            Ok(field) => _ = path(&RectMesh::new(field.into(), 0.4), [5.0, 0.0, 9.0], [5.0, 3.0, 9.0]),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 20, "{refused}");
}
