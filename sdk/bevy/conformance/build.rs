//! Copies bevy_rapier3d's own examples from its package into `OUT_DIR`, for the tests to include.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

fn main() -> Result<()> {
    let mut cargo = Command::new(env::var("CARGO")?);
    let output =
        cargo.args(["metadata", "--format-version=1", "--filter-platform", &env::var("TARGET")?]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let package = packages.iter().find(|package| package["name"] == "bevy_rapier3d");
    let manifest =
        package.and_then(|package| package["manifest_path"].as_str()).context("no bevy_rapier3d")?;
    for entry in fs::read_dir(Path::new(manifest).with_file_name("examples"))? {
        let entry = entry?;
        // A file that is included cannot have a module's doc comment.
        let source = fs::read_to_string(entry.path())?.replace("//!", "//");
        fs::write(Path::new(&env::var("OUT_DIR")?).join(entry.file_name()), source)?;
    }
    println!("cargo::rerun-if-changed=../Cargo.lock");
    Ok(())
}
