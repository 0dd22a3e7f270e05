use fogline_physics::Level;
use fogline_protocol::limits::MAX_ASSET_BYTES;
use fogline_simulation::{Asset, LevelError};

const CLEAN: &str = "v 0 0 0\nv 4 0 0\nv 4 0 4\nv 0 0.5 4\nf 1 2 3\nf 1 3 4\n";

#[test]
fn an_obj_file_gives_the_same_level_however_it_was_saved() {
    let clean = Level::from_obj(CLEAN.as_bytes()).unwrap();
    assert_eq!(clean.triangles().count(), 2);
    let utf16 = [0xfeff].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "  # note\n\n"),
        CLEAN.replace(' ', "\t "),
        CLEAN.to_uppercase(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("My level\nmtllib missing.mtl\no ground\nusemtl\nvn x\n{CLEAN}l 1 2\n"),
        CLEAN.replace("f 1 3 4", "g other\nf 1/9/9 3//9 4/9"),
        CLEAN.replace("f 1 2 3\nf 1 3 4", "f -4 -3 \\\n -2 -1"),
        CLEAN.replace("v 4 0 0", "v +4.0e0 0 0 0.2 0.3 0.4"),
    ];
    let latin1 = [b"# caf\xe9\n", CLEAN.as_bytes()].concat();
    for file in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(Level::from_obj(&file).as_ref(), Ok(&clean), "{:?}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn a_grid_map_is_ground_with_a_block_on_each_run_of_blocked_cells() {
    let level = Level::read(b"height 2\nwidth 4\nmap\n.@T.\n....").unwrap();
    let (raised, flat): (Vec<_>, Vec<_>) = level.triangles().flatten().partition(|corner| corner.y > 0.0);
    assert!(raised.iter().all(|corner| [1.0, 3.0].contains(&corner.x) && corner.z <= 1.0 && corner.y == 3.0));
    assert!(!raised.is_empty() && flat.contains(&[4.0, 0.0, 2.0].into()));
    assert!(Level::read(b"height 2\nwidth 4\nmap\n.@T\n....").unwrap_err().to_string().contains("ragged"));
    assert_eq!(Level::read(CLEAN.as_bytes()), Level::from_obj(CLEAN.as_bytes()));
}

#[test]
fn a_broken_obj_file_names_the_cause() {
    for (file, cause) in [
        (String::new(), "empty"),
        ("v 0 0 0\nv 1 0 0\n".into(), "empty"),
        ("v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3".into(), "empty"),
        ("\u{1}PNG\0\0".into(), "empty"),
        (CLEAN.replace("0.5", "0,5"), "line 4 of the OBJ file, \"v 0 0,5 4\""),
        (CLEAN.replace("v 4 0 0", "v 4 0"), "line 2"),
        (CLEAN.replace(' ', ","), "line 1"),
        (CLEAN.replace("f 1 3 4", "f 1 3"), "line 6"),
        (CLEAN.replace("f 1 3 4", "f 0 1 2"), "line 6"),
        (CLEAN.replace("f 1 2 3", "f 1 2 x"), "line 5"),
        (
            CLEAN.replace("f 1 3 4", "f 1 3 5"),
            "line 6 of the OBJ file, \"f 1 3 5\", is broken: it names a vertex",
        ),
        (CLEAN.replace("f 1 3 4", "f 1 3 -5"), "names a vertex"),
        (CLEAN.replace("0.5", "nan"), "not finite"),
        (CLEAN.replace("0.5", "1e99"), "not finite"),
    ] {
        let error = Level::from_obj(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{file:?}: {error}");
    }
}

#[test]
fn arrays_and_sizes_are_checked() {
    assert_eq!(Level::new(&[[0.0; 3]], &[[0, 0, 1]]), Err(LevelError::BadIndex));
    assert_eq!(Level::new(&[], &[]), Err(LevelError::Empty));
    assert_eq!(Level::from_obj(&vec![0; MAX_ASSET_BYTES + 1]), Err(LevelError::TooLarge));
    assert_eq!(Level::new(&vec![[0.0; 3]; MAX_ASSET_BYTES / 12 + 1], &[]), Err(LevelError::TooLarge));
}

#[test]
fn a_level_keeps_its_hash_over_the_wire() {
    let level = Level::from_obj(CLEAN.as_bytes()).unwrap();
    assert_eq!(Level::decode(level.bytes().clone()).unwrap().hash(), level.hash());
    assert_ne!(Level::from_obj(CLEAN.replace("0.5", "0.6").as_bytes()).unwrap().hash(), level.hash());
}

#[test]
fn a_concave_face_is_covered_exactly_from_whichever_corner_it_starts() {
    let u_shape = [[0, 0], [0, 4], [1, 4], [1, 1], [3, 1], [3, 4], [4, 4], [4, 0]];
    for (start, is_reversed, is_wall) in
        (0..8).flat_map(|at| [(at, false, false), (at, true, false), (at, false, true)])
    {
        let vertex =
            |[a, b]: [i32; 2]| if is_wall { format!("v {a} {b} 2\n") } else { format!("v {a} 2 {b}\n") };
        let corner = |at: usize| (if is_reversed { 8 + start - at } else { start + at } % 8 + 1).to_string();
        let file = u_shape.map(vertex).concat() + "f " + &(0..8).map(corner).collect::<Vec<_>>().join(" ");
        let level = Level::from_obj(file.as_bytes()).unwrap();
        let areas: Vec<_> = level.triangles().map(|[a, b, c]| (b - a).cross(c - a) / 2.0).collect();
        assert_eq!(areas.iter().map(|area| area.length()).sum::<f32>(), 10.0, "{file}");
        assert!(is_wall || areas.iter().all(|area| (area.y < 0.0) == is_reversed), "{file}");
    }
}

#[test]
fn a_level_in_centimetres_or_with_z_up_is_suspected_of_that() {
    let room = |scale: f32, is_z_up: bool| {
        let floor = [
            [0.0, 0.0, 0.0],
            [0.0, 0.0, 12.0],
            [9.0, 0.0, 12.0],
            [9.0, 0.0, 0.0],
            [0.0, 3.0, 0.0],
            [0.0, 3.0, 12.0],
        ];
        let vertices =
            floor.map(|[x, y, z]| if is_z_up { [x, -z, y] } else { [x, y, z] }.map(|part| part * scale));
        Level::new(&vertices, &[[0, 1, 2], [0, 2, 3], [0, 4, 5], [0, 5, 1]]).unwrap()
    };
    let says = |level: Level| {
        ["centimetres", "Z up"].map(|words| level.suspicion().is_some_and(|it| it.contains(words)))
    };
    assert_eq!([room(1.0, false), room(100.0, false)].map(says), [[false, false], [true, false]]);
    assert_eq!([room(1.0, true), room(100.0, true)].map(says), [[false, true], [true, true]]);
    let error = fogline_crowd::NavMesh::bake(&room(1.0, true), &Default::default()).unwrap_err();
    assert!(error.to_string().contains("Z up"), "{error}");
}
