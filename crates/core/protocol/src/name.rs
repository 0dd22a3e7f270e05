//! Names that are safe in a NATS subject, a Redis key and a metric label.

use std::{fmt, str::FromStr, sync::Arc};

const MAX_BYTES: usize = 64;

/// The name of a game, session, site, worker or kind: 1 to 64 letters, digits, `-` or `_`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a valid name: use 1 to {MAX_BYTES} ASCII letters, digits, '-' or '_'")]
pub struct BadName(String);

impl Name {
    /// A name that nobody can guess and nobody else has.
    #[cfg(not(target_family = "wasm"))]
    pub fn random() -> Self {
        use ring::rand::{SecureRandom, SystemRandom};
        let mut bytes = [0; 12];
        SystemRandom::new().fill(&mut bytes).expect("the operating system provides random bytes");
        Self(hex::encode(bytes).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        if (1..=MAX_BYTES).contains(&text.len()) && text.bytes().all(allowed) {
            Ok(Self(text.into()))
        } else {
            Err(BadName(text.chars().take(MAX_BYTES + 1).collect()))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_would_change_a_subject_is_no_name() {
        for text in ["", "a.b", "*", ">", "a b", "a\r\nPUB x 0", "é", "a:b", &"x".repeat(65)] {
            assert!(text.parse::<Name>().is_err(), "{text:?}");
        }
        for text in ["eu-west_1", &"x".repeat(64), Name::random().as_str()] {
            assert_eq!(text.parse::<Name>().unwrap().as_str(), text);
        }
    }
}
