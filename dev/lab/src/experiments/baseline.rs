//! A C++ program that Fogline is compared with. It is built against the system's libraries when an experiment
//! needs it, so that Fogline itself needs no C++. The two exchange numbers, as text.

use std::{
    io::{BufRead, BufReader, BufWriter, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

const STOPPED: &str = "the program to compare with has stopped";

#[derive(Debug)]
pub(super) struct BaselineProgram {
    child: Child,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    _folder: tempfile::TempDir,
}

impl BaselineProgram {
    /// Builds `source` and starts it. `flags` are the compiler's, and `package` is the Debian package that they need.
    pub(super) fn start(source: &str, flags: &[&str], package: &str, arguments: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let [header, file, program] =
            ["baseline.h", "baseline.cpp", "rival"].map(|name| folder.path().join(name));
        std::fs::write(header, include_str!("baseline.h"))?;
        std::fs::write(&file, source)?;
        let install = format!("this experiment builds a C++ program: on Debian, install g++ and {package}");
        let built = Command::new("c++")
            .args(["-O2", "-Wall", "-Wextra", "-o"])
            .args([&program, &file])
            .args(flags)
            .output();
        let built = built.context(install.clone())?;
        ensure!(built.status.success(), "{install}\n{}", String::from_utf8_lossy(&built.stderr));

        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context(STOPPED)?;
        Ok(Self { child, input: BufWriter::new(input), output: BufReader::new(output), _folder: folder })
    }

    pub(super) fn send(&mut self, numbers: impl IntoIterator<Item = f32>) -> Result<()> {
        let sent = numbers.into_iter().try_for_each(|number| writeln!(self.input, "{number}"));
        sent.and_then(|()| self.input.flush()).context(STOPPED)
    }

    /// Sends the count of `numbers`, and then the numbers.
    pub(super) fn send_list(&mut self, numbers: impl IntoIterator<Item = f32>) -> Result<()> {
        let numbers = Vec::from_iter(numbers);
        self.send([numbers.len() as f32].into_iter().chain(numbers))
    }

    pub(super) fn next_line(&mut self) -> Result<Vec<f32>> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, STOPPED);
        Ok(line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    }
}

impl Drop for BaselineProgram {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
