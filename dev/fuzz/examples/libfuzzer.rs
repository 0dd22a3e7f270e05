//! The target that `FOGLINE_FUZZ_TARGET` names, under libFuzzer. `scripts/fuzz.sh` builds and runs it.

#![no_main]

use std::{env, fs, path::Path, sync::LazyLock};

use fogline_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FOGLINE_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(if name.is_empty() { 0 } else { 2 })
    })
});

libfuzzer_sys::fuzz_target!(
    init: {
        for (seed, number) in (TARGET.seeds)().iter().zip(1..) {
            let corpus = env::var("FOGLINE_FUZZ_CORPUS").expect("the script names a corpus");
            fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("the corpus can be written");
        }
    },
    |input: &[u8]| {
        (TARGET.run)(input);
    }
);
