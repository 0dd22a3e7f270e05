use fastrand::Rng;
use fogline_navigation::{Footprint, PathSearch, RectMesh, SearchOutcome};
use glam::{Vec2, Vec3, Vec3Swizzles};

use crate::{field, length, path, plain};

/// Wider than a tile, and cluttered enough to have pockets and corners that touch.
pub fn clutter(random: &mut Rng, [width, depth]: [usize; 2]) -> Vec<String> {
    let share = 0.05 + 0.35 * random.f32();
    (0..depth).map(|_| (0..width).map(|_| if random.f32() < share { '@' } else { '.' }).collect()).collect()
}

/// The least corner of each blocked cell, and of those round the map.
fn blocks(rows: &[String]) -> Vec<Vec2> {
    let cells = (-1..=rows.len() as i32).flat_map(|y| (-1..=rows[0].len() as i32).map(move |x| (x, y)));
    let is_open =
        |x: i32, y: i32| rows.get(y as usize).and_then(|row| row.as_bytes().get(x as usize)) == Some(&b'.');
    cells.filter(|(x, y)| !is_open(*x, *y)).map(|(x, y)| Vec2::new(x as f32, y as f32)).collect()
}

/// Whether a line stays out of each block, once that is grown by `margin`.
fn is_clear(blocks: &[Vec2], margin: f32, from: Vec2, to: Vec2) -> bool {
    blocks.iter().all(|block| {
        let [a, b] = [block - margin, block + 1.0 + margin].map(|corner| (corner - from) / (to - from));
        a.min(b).max_element().max(0.0) >= a.max(b).min_element().min(1.0)
    })
}

/// Dijkstra's search over every pair of the grown blocks' corners.
fn shortest(blocks: &[Vec2], margin: f32, from: Vec2, to: Vec2) -> Option<f32> {
    let offsets = [[0, 0], [0, 1], [1, 0], [1, 1]]
        .map(|corner| Vec2::from(corner.map(|end| [-margin, 1.0 + margin][end])));
    let corners = blocks.iter().flat_map(|block| offsets.map(|offset| block + offset));
    let is_free = |at: &Vec2| is_clear(blocks, margin - 1e-4, *at, at + 1e-5);
    let mut open: Vec<_> =
        corners.filter(is_free).chain([to]).map(|at| (f32::INFINITY, at)).chain([(0.0, from)]).collect();
    loop {
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (walked, at) = open.pop().filter(|(walked, _)| walked.is_finite())?;
        if at == to {
            return Some(walked);
        }
        for (best, other) in &mut open {
            if walked + at.distance(*other) < *best && is_clear(blocks, margin - 1e-4, at, *other) {
                *best = walked + at.distance(*other);
            }
        }
    }
}

pub fn open_cell(random: &mut Rng, rows: &[String]) -> Vec3 {
    let mut cells = std::iter::repeat_with(|| (random.usize(..rows[0].len()), random.usize(..rows.len())));
    let (x, y) = cells.find(|(x, y)| rows[*y].as_bytes()[*x] == b'.').unwrap();
    Vec3::new(x as f32 + 0.5, 0.0, y as f32 + 0.5)
}

#[test]
fn a_path_is_as_short_as_any_and_exists_whenever_one_does() {
    let mut outcomes = [0, 0];
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let rows = clutter(&mut random, if seed % 2 == 0 { [40, 7] } else { [7, 40] });
        let (blocks, radius) = (blocks(&rows), [0.0, 0.25, 0.45][seed as usize % 3]);
        let (mesh, margin) = (RectMesh::new(field(&rows), radius), radius.max(1.0 / 256.0));
        for _ in 0..6 {
            let [from, to] = [(); 2].map(|()| open_cell(&mut random, &rows));
            let (found, best) = (path(&mesh, from, to), shortest(&blocks, margin, from.xz(), to.xz()));
            assert_eq!(found.is_some(), best.is_some(), "seed {seed}, {from} to {to}");
            outcomes[usize::from(found.is_some())] += 1;
            if let Some((found, best)) = found.zip(best) {
                assert!(
                    (length(&found) - best).abs() < 0.02,
                    "seed {seed}, {from} to {to}: {found:?}, not {best}"
                );
                assert!(found.windows(2).all(|leg| is_clear(
                    &blocks,
                    margin - 1e-3,
                    leg[0].xz(),
                    leg[1].xz()
                )));
            }
        }
    }
    assert!(outcomes[0] > 30 && outcomes[1] > 150, "{outcomes:?}");
}

#[test]
fn an_agent_passes_a_gap_of_just_its_width_and_no_less() {
    for gap in 1..=5 {
        let wall = format!("{:@^63}", ".".repeat(gap));
        let rows: Vec<_> = (0..21).map(|row| if row == 10 { wall.clone() } else { ".".repeat(63) }).collect();
        let passes =
            |radius| path(&RectMesh::new(field(&rows), radius), [5.0, 0.0, 5.0], [5.0, 0.0, 16.0]).is_some();
        assert!(passes(gap as f32 / 2.0) && !passes(gap as f32 / 2.0 + 0.05), "{gap}");
    }
}

#[test]
fn a_slide_never_comes_within_the_radius_of_a_wall_or_leaves_its_region() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let rows = clutter(&mut random, [40, 40]);
        let (blocks, radius) = (blocks(&rows), [0.2, 0.5, 0.7][seed as usize % 3]);
        let mesh = RectMesh::new(field(&rows), radius);
        let Some(start) = mesh.nearest(Vec3::new(32.0, 0.0, 32.0), 20.0, 1.0) else { continue };
        (0..500).fold(start, |from, _| {
            let by = Vec2::new(random.f32() - 0.5, random.f32() - 0.5) * 1.5;
            let to = mesh.slide(from, by);
            let nearest = blocks
                .iter()
                .map(|block| to.at.clamp(*block, block + 1.0).distance(to.at))
                .fold(9.0, f32::min);
            assert!(nearest > radius - 1e-3 && mesh.region(to) == mesh.region(start), "seed {seed}: {to:?}");
            assert!(to.at.distance(from.at) <= by.length() + 1e-4 && mesh.is_valid_spot(to));
            to
        });
    }
}

#[test]
fn a_mesh_whose_obstacles_came_and_went_is_the_same_as_one_cut_afresh() {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let rows = clutter(&mut random, [70, 70]);
        let (bare, mut obstacles) = (RectMesh::new(field(&rows), [0.3, 0.7][seed as usize % 2]), Vec::new());
        let mut mesh = bare.clone();
        for change in 0..12 {
            let changed = if change % 3 == 2 {
                obstacles.swap_remove(random.usize(..obstacles.len()))
            } else {
                let [centre, half_size] =
                    [70.0, 4.0].map(|most| Vec2::new(random.f32(), random.f32()) * most);
                obstacles.push(Footprint {
                    centre,
                    axis: Vec2::from_angle(random.f32()),
                    half_size,
                    rounding: random.f32(),
                    floors: -1.0..=1.0,
                    is_solid: true,
                });
                obstacles[obstacles.len() - 1].clone()
            };
            mesh.set_obstacles(&obstacles, &[changed]);
        }
        let mut afresh = bare.clone();
        afresh.set_obstacles(&obstacles, &obstacles);
        assert!(mesh.quads().eq(afresh.quads()) && !mesh.quads().eq(bare.quads()), "seed {seed}");
        for _ in 0..30 {
            let [from, to] = [(); 2].map(|()| open_cell(&mut random, &rows));
            let found = path(&mesh, from, to);
            assert_eq!(found, path(&afresh, from, to), "seed {seed}");
            for point in found
                .iter()
                .flat_map(|path| path.windows(2))
                .flat_map(|leg| (0..20).map(|at| leg[0].lerp(leg[1], at as f32 / 20.0)))
            {
                let gap = |obstacle: &Footprint| {
                    let own = (obstacle.axis * Vec2::new(1.0, -1.0)).rotate(point.xz() - obstacle.centre);
                    (own.abs() - obstacle.half_size).max(Vec2::ZERO).length() - obstacle.rounding
                };
                assert!(
                    obstacles.iter().all(|obstacle| gap(obstacle) > mesh.radius() - 1e-3),
                    "seed {seed}: {point}"
                );
            }
        }
    }
}

#[test]
fn a_search_in_instalments_finds_what_one_in_a_single_go_does() {
    let rows: Vec<_> =
        (0..61).map(|row| ["..........", "@@@@@@@@@.", "..........", ".@@@@@@@@@"][row % 4]).collect();
    let mesh = RectMesh::new(field(&rows), 0.3);
    let [from, to] = [0.5, 60.5].map(|z| mesh.nearest(Vec3::new(0.5, 0.0, z), 0.0, 1.0).unwrap());
    let filter = plain(&mesh);
    let (whole, mut search) =
        (PathSearch::default().cheapest(&mesh, &filter, [from, to]), PathSearch::default());
    search.begin(&mesh, &filter, [from, to], 1_000);
    let unfinished =
        std::iter::repeat_with(|| search.run(&mesh, &filter, &mut 3)).take_while(Option::is_none).count();
    assert!(unfinished > 20 && matches!(whole, SearchOutcome::Found(_)));
    assert_eq!(search.run(&mesh, &filter, &mut 1), Some(whole));
}

#[test]
fn a_detour_through_a_wood_takes_bounded_effort_and_is_nearly_the_shortest() {
    let mut random = Rng::with_seed(1);
    let mut cell =
        |x: usize, y: usize| if x == 100 && y > 5 || random.f32() < 0.02 && x % 190 > 9 { '@' } else { '.' };
    let rows: Vec<String> = (0..200).map(|y| (0..200).map(|x| cell(x, y)).collect()).collect();
    let (mesh, blocks) = (RectMesh::new(field(&rows), 0.3), blocks(&rows));
    let [from, to] = [5.5, 195.5].map(|x| mesh.nearest(Vec3::new(x, 0.0, 195.5), 0.0, 1.0).unwrap());
    let [(hasty, little), (patient, much)] = [0, u32::MAX].map(|patience| {
        let (mut search, mut effort) = (PathSearch::default(), u32::MAX);
        search.begin(&mesh, &plain(&mesh), [from, to], patience);
        let Some(SearchOutcome::Found(route)) = search.run(&mesh, &plain(&mesh), &mut effort) else {
            panic!("no path")
        };
        (mesh.field().drape(&route), u32::MAX - effort)
    });
    assert!(
        8 * little < much && length(&hasty) < 1.04 * length(&patient),
        "{little}, {much}, {}, {}",
        length(&hasty),
        length(&patient)
    );
    assert!(hasty.windows(2).all(|leg| is_clear(&blocks, 0.299, leg[0].xz(), leg[1].xz())));
}
