//! Compiles the `.proto` files with protox, so that nobody has to install `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["lease.proto", "control.proto", "bus.proto", "physics.proto", "ai.proto"];
    prost_build::Config::new().bytes(["."]).compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
