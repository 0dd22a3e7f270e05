# Syft reads no lock file in an image unless it is told to. The image's has just the crates that are linked.
select-catalogers: [+rust-cargo-lock-cataloger]
