//! The `fogline` binary.

/// The system's allocator takes over a quarter of a busy gateway's CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fogline::exit_code(fogline::run(std::env::args_os().collect(), None))
}
