//! Fuzz targets for the files that users give, such as levels, captures and traces.

use fogline_crowd::{BakeSettings, NavMesh, PathOptions};
use fogline_physics::Level;
use fogline_tools::files::text;

use crate::Target;

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

/// Searches for a path across `mesh`, to check that a mesh which was accepted can be used.
pub(crate) fn cross(mesh: &NavMesh) {
    _ = mesh.path([0.5, 0.0, 0.5], [3.5, 0.0, 2.5], PathOptions::default());
}

pub(crate) const OBJ: Target = Target {
    name: "obj",
    run: |file| {
        let Ok(level) = Level::from_obj(file) else { return false };
        // A bake's time grows with the level's area, so baking large levels would leave little time for the parser.
        if level.triangles().flatten().all(|corner| corner.abs().max_element() < 10.0)
            && let Ok(mesh) = NavMesh::bake(&level, &BakeSettings::default())
        {
            cross(&mesh);
        }
        true
    },
    seeds: || {
        texts(&[
            "v 0 0 0\nv 0 0 4\nv 4 0.5 4\nv 4 0 0\nf 1 2 3 4\n",
            "\u{feff}# a ramp\r\nmtllib a.mtl\r\no ramp\r\nv 0 0 0 1\r\nv 0 0 3e1\r\nv 3 1 0\r\nvt 0 0\r\nvn 0 1 0\r\nf -3/1/1 -2//1 -1/1\r\n",
        ])
    },
};

pub(crate) const GRID: Target = Target {
    name: "grid",
    run: |file| {
        let is_level = Level::from_grid(file).is_ok();
        let Ok(mesh) = NavMesh::from_grid(file) else { return is_level };
        cross(&mesh);
        true
    },
    seeds: || {
        texts(&[
            "type octile\nheight 3\nwidth 5\nmap\n..@..\n.T.G.\nS...W\n",
            "Height 1\r\nWidth 2\r\nMap\r\n..\r\n",
        ])
    },
};

pub(crate) const CAPTURE: Target = Target {
    name: "capture",
    run: |file| fogline_tools::replay::dry_run(&text(file)).is_ok(),
    seeds: || {
        texts(&[
            "Application,ProcessID,SwapChainAddress,Dropped,TimeInSeconds,MsBetweenPresents\na.exe,1,0x1,0,0.1,1600.5\na.exe,1,0x1,1,0.2,1900\n",
            "sep=;\r\nApplication;FrameTime\r\n\"a.exe\";16,6\r\n\"a.exe\";NA\r\n\"a.exe\";900,5\r\n",
            "os,cpu\nLinux,x\nfps,frametime,elapsed\n60,16.6,100000000\n20,50000,4000000000\n",
            "02, 01-02-2020 10:00:00, Framerate ,Frametime\n80, 01-02-2020 10:00:01, 60.0 ,16.6\n80, 01-02-2020 10:00:02, 30.0 ,33.3\n",
            r#"{"Info": {"ProcessName": "a"}, "Runs": [{"CaptureData": {"MsBetweenPresents": [16.6, 3000, 40]}}]}"#,
        ])
    },
};

pub(crate) const SCENARIO: Target = Target {
    name: "scenario",
    run: |file| fogline_tools::path::scenario::parse(file).is_ok(),
    seeds: || {
        texts(&[
            "version 1\n0\ta.map\t5\t3\t0\t0\t4\t2\t4.82\n",
            "s Solo\nf a.obj\npf 1 0 2 3.5 0 4 0x3 0x0\n",
        ])
    },
};

pub(crate) const SITUATION: Target = Target {
    name: "situation",
    run: |file| fogline_tools::decide::dry_run(&text(file)).is_ok(),
    seeds: || {
        texts(&[r#"{"strategy": "qoe", "genre": "shooter",
            "sites": [{"id": "a", "tier": "edge", "slots": 2, "used_slots": 1}, {"id": 7, "tier": "Peer", "slots": 1, "fps": 80, "device": "pc"}],
            "clients": [{"id": "c", "fps": 20, "cpu_percent": 90, "groups": [{"name": "g", "kind": "ai", "count": 9, "priority": "low", "site": "a"}]}, {"id": "d", "fps": 9}],
            "links": [{"client": "c", "site": "a", "rtt_ms": 400, "jitter_ms": 2, "loss_percent": 1}, {"client": "d", "site": 7, "rtt_ms": 9}]}"#])
    },
};

pub(crate) const PLAYER_COUNTS: Target = Target {
    name: "player-counts",
    run: |file| fogline_lab::experiments::autoscale::trace::parse(&text(file)).is_ok(),
    seeds: || texts(&["\"DateTime\",\"Players\"\n\"2025-01-01 23:50:00\",10\n\"2025-01-02T00:00\",12\n"]),
};

pub(crate) const LINK_TRACE: Target = Target {
    name: "link-trace",
    run: |file| fogline_sample::link::trace::parse(&text(file)).is_ok(),
    seeds: || {
        texts(&["0\n7\n7\n2000\n", "time;pop_ping_latency_ms;pop_ping_drop_rate\r\na;31,25;0\r\nb;;1\r\n"])
    },
};
