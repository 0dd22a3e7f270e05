//! Agreeing a version and capabilities.

use std::ops::RangeInclusive;

use crate::{GroupKind, control::Hello};

/// The protocol versions that this build speaks.
pub const VERSIONS: RangeInclusive<u32> = 1..=1;
/// The revision of a lease's messages that this build knows. Each only adds to the last, and 0 is that of release 0.1.
pub const LEASE_REVISION: u32 = 1;

/// The SDK speaks these versions, and this build speaks none of them.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the SDK speaks protocol versions {} to {}, and this gateway {} to {}",
    .0.start(), .0.end(), VERSIONS.start(), VERSIONS.end()
)]
pub struct NoCommonVersion(RangeInclusive<u32>);

/// The highest version and the capabilities that this build shares with the sender of `hello`.
pub fn negotiate(hello: &Hello) -> Result<(u32, Vec<String>), NoCommonVersion> {
    let version = hello.max_version.min(*VERSIONS.end());
    if version < hello.min_version.max(*VERSIONS.start()) {
        return Err(NoCommonVersion(hello.min_version..=hello.max_version));
    }
    let shared =
        GroupKind::HOSTED.into_iter().filter(|ours| hello.capabilities.iter().any(|theirs| theirs == ours));
    Ok((version, shared.map(String::from).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_sdk_gets_what_both_ends_have() {
        let capabilities = vec!["holograms".into(), "physics".into()];
        let hello = Hello { min_version: 1, max_version: 9, capabilities, ..Hello::default() };
        assert_eq!(negotiate(&hello), Ok((1, vec!["physics".into()])));
    }

    #[test]
    fn no_shared_version_names_both_ranges() {
        let reason =
            negotiate(&Hello { min_version: 7, max_version: 9, ..Hello::default() }).unwrap_err().to_string();
        assert!(reason.contains("7 to 9") && reason.contains("1 to 1"), "{reason}");
    }
}
