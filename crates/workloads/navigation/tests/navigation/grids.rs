use fogline_navigation::NavMeshError;
use fogline_simulation::{Grid, GridError};

use crate::map;

const ROWS: [&str; 3] = [".G@O", "STW.", "...."];

fn error(text: &str) -> String {
    Grid::read(text.as_bytes())
        .map_err(NavMeshError::from)
        .and_then(crate::bake_grid)
        .unwrap_err()
        .to_string()
}

#[test]
fn a_map_reads_the_same_however_it_was_saved() {
    let clean = map(&ROWS);
    let grid = Grid::read(clean.as_bytes()).unwrap();
    assert!(grid.rows().eq([[true, true, false, false], [true, false, false, true], [true; 4]]));
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        format!("\n\nMy level\n{}", clean.replace('\n', " \t\n\n")),
        clean.replace(' ', "\t").to_uppercase(),
        clean.to_lowercase().trim().into(),
        clean.replace("STW.", "S\tT W ."),
        clean.replace("height 3\nwidth 4", "width 4\nheight 3"),
    ];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert!(Grid::is_grid_map(&saved));
        assert_eq!(Grid::read(&saved).as_ref(), Ok(&grid), "{}", String::from_utf8_lossy(&saved));
    }
    assert!(!Grid::is_grid_map(b"# a map\nv 0 0 0\nusemtl map\n"));
}

#[test]
fn a_broken_map_is_refused_by_line_and_cause() {
    let clean = map(&ROWS);
    for (broken, cause) in [
        (
            clean.replace("STW.", "STW"),
            "line 6 of the map is broken: it is ragged: this row has 3 cells, and the width is 4",
        ),
        (clean.replace("STW.", "STW.."), "this row has 5 cells"),
        (clean.replace("STW.", "ST#."), "line 6 of the map is broken: '#' is no tile"),
        (clean.replace("height 3", "height 4"), "ends after 3 rows, and the height is 4"),
        (clean.replace("height 3", "height 2"), "line 7 of the map is broken: there are more rows"),
        (clean.replace("height 3", "height -3"), "`height` needs a whole number"),
        (clean.replace("width 4\n", ""), "needs a `height` line and a `width` line"),
        (clean.replace("map\n", ""), "`map` must come before the rows"),
        (map(&["@T", "WO"]), "no walkable ground"),
    ] {
        assert!(error(&broken).contains(cause), "{}", error(&broken));
    }
}

#[test]
fn a_map_past_the_limits_is_refused_by_its_header_and_one_at_them_is_not() {
    for [width, depth] in [[2_049, 2_048], [4_097, 1], [u64::MAX, u64::MAX]] {
        let header = format!("type octile\nheight {depth}\nwidth {width}\nmap\n");
        assert_eq!(Grid::read(header.as_bytes()), Err(GridError::TooLarge { width, depth }));
    }
    let mesh = fogline_navigation::RectMesh::new(crate::field(&vec![".".repeat(2_048); 2_048]), 0.4);
    assert_eq!(crate::path(&mesh, [0.5, 0.0, 0.5], [2_047.5, 0.0, 2_040.5]).unwrap().len(), 2);
}
