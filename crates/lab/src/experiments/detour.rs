//! Mononen's Recast and Detour, as a peer to compare with. `detour.cpp` is built against the system's copy when
//! an experiment needs it, so that Fogline itself needs no C++.

use std::{
    io::{BufRead, BufReader, BufWriter, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use fogline_sdk::{BakeSettings, Vec3};

const CELL_SIZE: f32 = 0.25;
const INSTALL: &str =
    "this experiment needs a C++ compiler and Recast: on Debian, install g++ and librecast-dev";

#[derive(Debug)]
pub(super) struct Detour {
    child: Child,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    _folder: tempfile::TempDir,
}

impl Detour {
    /// Starts it on a level and some problems. `job` is `paths` or `crowd`.
    pub(super) fn start(job: &str, triangles: &[[Vec3; 3]], radius: f32, ends: &[[Vec3; 2]]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (source, program) = (folder.path().join("detour.cpp"), folder.path().join("detour"));
        std::fs::write(&source, include_str!("detour.cpp"))?;
        let mut compiler = Command::new("c++");
        compiler.args(["-O2", "-Wall", "-Wextra", "-o"]).args([&program, &source]).args([
            "-lDetourCrowd",
            "-lDetour",
            "-lRecast",
        ]);
        let built = compiler.output().context(INSTALL)?;
        ensure!(built.status.success(), "{INSTALL}\n{}", String::from_utf8_lossy(&built.stderr));

        let mut child =
            Command::new(program).arg(job).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("Detour has no pipes")?;
        let mut detour =
            Self { child, input: BufWriter::new(input), output: BufReader::new(output), _folder: folder };
        let BakeSettings { headroom, step_height, max_slope_degrees, .. } = BakeSettings::default();
        detour.send([CELL_SIZE, radius, headroom, step_height, max_slope_degrees])?;
        for points in [triangles.as_flattened(), ends.as_flattened()] {
            detour.send(
                [3.0 * points.len() as f32].into_iter().chain(points.iter().flat_map(Vec3::to_array)),
            )?;
        }
        Ok(detour)
    }

    pub(super) fn send(&mut self, numbers: impl IntoIterator<Item = f32>) -> Result<()> {
        let sent = numbers.into_iter().try_for_each(|number| writeln!(self.input, "{number}"));
        sent.and_then(|()| self.input.flush()).context("Detour has stopped")
    }

    pub(super) fn next_line(&mut self) -> Result<Vec<f32>> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "Detour has stopped");
        Ok(line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    }
}

impl Drop for Detour {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
