//! Compiles the `.proto` files with protox, so that nobody has to install `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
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
            r#"#[derive(serde::Serialize, serde::Deserialize)] #[serde(default = "{name}::usual", deny_unknown_fields)]
            #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]"#
        );
        config.type_attribute(format!(".fogline.world.{name}"), json);
    }
    config.bytes(["."]).compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
