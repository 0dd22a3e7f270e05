//! The Rust in `generated/` is what the `.proto` files compile to. `make generate` rewrites it.

#![allow(clippy::unwrap_used)]

use std::{fs, path::Path};

/// Uses protox, so that nobody has to install `protoc`.
fn compile(package: &Path, output: &Path) {
    let files = [
        "lease.proto",
        "control.proto",
        "bus.proto",
        "physics.proto",
        "ai.proto",
        "world.proto",
        "components.proto",
        "render.proto",
    ];
    let mut config = prost_build::Config::new();
    for name in ["Tier", "DeviceKind", "Network", "Strategy"] {
        let words = r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = "kebab-case")]"#;
        config.type_attribute(format!(".fogline.control.{name}"), words);
    }
    config.field_attribute(".fogline.control.Tier.TIER_UNSPECIFIED", r#"#[serde(rename = "local")]"#);
    for name in ["Rules", "Growth"] {
        let json = format!(
            r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(default = "{name}::defaults", deny_unknown_fields)]
            #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]"#
        );
        config.type_attribute(format!(".fogline.world.{name}"), json);
    }
    // Few bodies and joints have these, and a checkpoint holds many of each.
    config.boxed(".fogline.physics.Build.extras").boxed(".fogline.physics.Joint.extras");
    let descriptors = protox::compile(files, [package.join("proto")]).unwrap();
    config.bytes(["."]).out_dir(output).compile_fds(descriptors).unwrap();
}

#[test]
fn the_checked_in_messages_follow_from_the_proto_files() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let checked_in = package.join("generated");
    if std::env::var_os("FOGLINE_GENERATE").is_some() {
        compile(package, &checked_in);
    }
    let fresh = tempfile::tempdir().unwrap();
    compile(package, fresh.path());
    for file in fs::read_dir(fresh.path()).unwrap().map(Result::unwrap) {
        let is_current = fs::read(checked_in.join(file.file_name())).ok() == fs::read(file.path()).ok();
        assert!(is_current, "{} is out of date: run `make generate`", file.file_name().display());
    }
    assert_eq!(fs::read_dir(checked_in).unwrap().count(), fs::read_dir(fresh.path()).unwrap().count());
}
