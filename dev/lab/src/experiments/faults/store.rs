//! A world that two gateways read, while its store is put back to an older copy, and while its disk is full.

use std::{
    fs::File,
    io::Write,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fogline_testkit::{
    client::Backend,
    servers::{replace_folder, wait_for},
    stack::{KEY, Stack},
};
use serde_json::{Value, json};

const GATEWAYS: [&str; 2] = ["gateway", "second"];
const DISK_MEBIBYTES: usize = 16;
/// Readers are a moment apart, so a difference counts only once it has lasted this long.
const SETTLING: Duration = Duration::from_secs(2);
const COMMANDS: usize = 20;

/// A small file system in memory. Mounting one takes root.
struct Disk(tempfile::TempDir);

impl Disk {
    fn mount() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let options = format!("size={DISK_MEBIBYTES}m");
        let mounted = Command::new("mount")
            .args(["-t", "tmpfs", "-o", &options, "tmpfs"])
            .arg(folder.path())
            .status()?;
        ensure!(mounted.success(), "a disk cannot be mounted: that takes root");
        Ok(Self(folder))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg(self.0.path()).status();
    }
}

struct Audit {
    stack: Stack,
    backends: [Backend; 2],
    world: String,
    next_tag: u64,
    /// The tags of the objects whose spawns have been acknowledged.
    acknowledged: Vec<u64>,
    /// How often both gateways gave the world's objects, and went on giving different ones.
    silent_disagreements: u32,
}

impl Audit {
    /// Sends a command through one gateway, and compares the two. Returns whether it was acknowledged.
    fn spawn(&mut self) -> Result<bool> {
        self.next_tag += 1;
        let status = self.backends[self.next_tag as usize % 2].spawn_tagged(&self.world, self.next_tag)?;
        self.acknowledged.extend((status == 200).then_some(self.next_tag));
        let began = Instant::now();
        while let [Some(first), Some(second)] =
            self.backends.each_ref().map(|backend| backend.tags(&self.world))
            && first != second
        {
            if began.elapsed() > SETTLING {
                self.silent_disagreements += 1;
                break;
            }
            std::thread::sleep(SETTLING / 100);
        }
        Ok(status == 200)
    }

    /// Sends commands until some have been acknowledged.
    fn play(&mut self) -> Result<()> {
        for _ in 0..COMMANDS {
            wait_for("a command to be acknowledged", || {
                self.spawn().ok().filter(|is_acknowledged| *is_acknowledged)
            })?;
        }
        Ok(())
    }

    fn lost(&self) -> Result<usize> {
        let tags = self.backends.each_ref().map(|backend| backend.tags(&self.world));
        let [first, second] = tags.map(|tags| tags.context("a gateway cannot read the world"));
        let (first, second) = (first?, second?);
        Ok(self.acknowledged.iter().filter(|tag| !(first.contains(tag) && second.contains(tag))).count())
    }

    fn sum(&self, metric: &str) -> f64 {
        GATEWAYS.iter().filter_map(|name| self.stack.metric(name, metric)).sum()
    }

    fn restore(&mut self, store: &Path) -> Result<Value> {
        let backup = tempfile::tempdir()?;
        let backup = backup.path().join("store");
        self.stack.server("nats").freeze()?;
        replace_folder(store, &backup)?;
        self.stack.server("nats").thaw()?;
        let in_backup = self.acknowledged.len();
        self.play()?;
        self.stack.server("nats").kill();
        replace_folder(&backup, store)?;
        self.stack.server("nats").restart()?;
        self.acknowledged.truncate(in_backup);
        self.play()?;
        let rewinds = || self.sum("fogline_gateway_world_rewinds_total");
        _ = wait_for("both gateways to report", || (rewinds() >= 2.0).then_some(()));
        Ok(json!({ "readers_that_said_so": rewinds(), "lost_beyond_the_backup": self.lost()? }))
    }

    fn fill(&mut self, disk: &Path) -> Result<Value> {
        let filler = disk.join("filler");
        let mut file = File::create(&filler)?;
        while file.write_all(&[0; 4_096]).is_ok() {}
        drop(file);
        wait_for("a command to be refused", || self.spawn().ok().filter(|is_acknowledged| !is_acknowledged))?;
        let path = format!("/worlds/{}", self.world);
        let is_said = |backend: &Backend| {
            backend.call("GET", &path, &Value::Null).is_ok_and(|(_, world)| world["state"] != "running")
        };
        let is_shown = || {
            self.sum(r#"fogline_gateway_worlds{state="stopped"}"#) >= 1.0 && self.backends.iter().all(is_said)
        };
        let shows_as_stopped = wait_for("the world to show as stopped", || is_shown().then_some(())).is_ok();
        std::fs::remove_file(filler)?;
        self.stack.server("nats").restart()?;
        self.play()?;
        Ok(json!({ "shows_as_stopped": shows_as_stopped, "lost": self.lost()? }))
    }
}

pub(super) fn run() -> Result<Value> {
    let disk = Disk::mount()?;
    let store = disk.0.path().join("store");
    let mut stack = Stack::worlds_in(&std::env::current_exe()?, Some(&store), 1 << 30)?;
    stack.add("second", "gateway", &["--enable-worlds"])?;
    let backends = GATEWAYS.map(|name| Backend::new(&stack.server(name).url("http"), KEY));
    let world = backends[0].create_world(&json!({}))?;
    let mut audit =
        Audit { stack, backends, world, next_tag: 0, acknowledged: Vec::new(), silent_disagreements: 0 };
    audit.play()?;
    let (restored, full_disk) = (audit.restore(&store)?, audit.fill(disk.0.path())?);
    Ok(
        json!({ "silent_disagreements": audit.silent_disagreements, "restored": restored, "full_disk": full_disk }),
    )
}
