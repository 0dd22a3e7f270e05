//! The web origins whose pages may use a game's sessions.

use serde::{Deserialize, Serialize};

/// Each of a game's tokens carries its origins, so they are kept few and short.
const MAX_ORIGINS: usize = 16;
const MAX_ORIGIN_BYTES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadOrigins {
    #[error(
        "{0:?} is not an origin, such as https://game.example, https://*.example.com or http://localhost:*"
    )]
    Malformed(String),
    #[error("a game may have up to {MAX_ORIGINS} origins, of up to {MAX_ORIGIN_BYTES} characters each")]
    TooLarge,
}

/// Origins, in each of which the port or the start of the host may be `*`. The default, which has none, lets any page
/// connect that has a token.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Origins(Vec<String>);

struct Parts<'a> {
    scheme: &'a str,
    host: &'a str,
    port: &'a str,
}

impl<'a> Parts<'a> {
    fn of(origin: &'a str) -> Option<Self> {
        let (scheme, authority) = origin.split_once("://")?;
        let usual_port = match scheme {
            "http" => "80",
            "https" => "443",
            _ => "",
        };
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, port),
            _ => (authority, usual_port),
        };
        Some(Self { scheme, host, port })
    }

    fn is_pattern(&self) -> bool {
        let is_made_of = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
        };
        let is_host = match self.host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => is_made_of(address, ":"),
            None => is_made_of(self.host.strip_prefix("*.").unwrap_or(self.host), ".-_"),
        };
        is_made_of(self.scheme, "+.-")
            && is_host
            && (["", "*"].contains(&self.port) || self.port.parse::<u16>().is_ok())
    }

    fn matches(&self, origin: &Self) -> bool {
        let has_host = match self.host.strip_prefix('*') {
            Some(suffix) => origin.host.ends_with(suffix),
            None => origin.host == self.host,
        };
        self.scheme == origin.scheme && has_host && (self.port == "*" || self.port == origin.port)
    }
}

impl Origins {
    /// Checks each pattern. Letter case and a closing slash make no difference.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, BadOrigins> {
        let mut origins = Vec::new();
        for given in patterns.iter().map(AsRef::as_ref) {
            let pattern = given.trim().trim_end_matches('/').to_ascii_lowercase();
            if origins.len() == MAX_ORIGINS || pattern.len() > MAX_ORIGIN_BYTES {
                return Err(BadOrigins::TooLarge);
            } else if pattern != "*" && !Parts::of(&pattern).is_some_and(|parts| parts.is_pattern()) {
                return Err(BadOrigins::Malformed(given.into()));
            }
            origins.push(pattern);
        }
        Ok(Self(origins))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a pattern matches the value of a request's `Origin` header.
    pub fn lists(&self, origin: &str) -> bool {
        let parts = Parts::of(origin);
        self.0.iter().any(|pattern| {
            pattern == "*"
                || Parts::of(pattern)
                    .zip(parts.as_ref())
                    .is_some_and(|(pattern, parts)| pattern.matches(parts))
        })
    }

    pub fn allows(&self, origin: &str) -> bool {
        self.is_empty() || self.lists(origin)
    }

    /// These, and one more if they do not allow it yet.
    pub fn and(mut self, origin: &str) -> Self {
        if let (false, Ok(Self(more))) = (self.allows(origin), Self::new(&[origin])) {
            self.0.extend(more);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_its_own_scheme_host_and_port() {
        let patterns =
            ["HTTPS://Game.example:443/", "https://*.itch.zone", "http://[::1]:*", "capacitor://localhost"];
        let origins = Origins::new(&patterns).unwrap();
        for origin in [
            "https://game.example",
            "https://a.b.itch.zone",
            "http://[::1]",
            "http://[::1]:5173",
            "capacitor://localhost",
        ] {
            assert!(origins.allows(origin), "{origin}");
        }
        for origin in [
            "http://game.example",
            "https://game.example:8443",
            "https://game.example.org",
            "https://mygame.example",
            "https://snitch.zone",
            "null",
            "",
        ] {
            assert!(!origins.allows(origin), "{origin}");
        }
        assert!(Origins::new(&["*"]).unwrap().lists("null"));
        assert!(Origins::default().allows("null") && !Origins::default().lists("null"));
    }

    #[test]
    fn what_is_not_an_origin_is_refused() {
        for text in [
            "game.example",
            "https://",
            "https://game.example/play",
            "https://a*.example",
            "https://a:b",
            "https://u@a",
            "",
        ] {
            assert_eq!(Origins::new(&[text]), Err(BadOrigins::Malformed(text.into())));
        }
        assert_eq!(Origins::new(&["https://a"; MAX_ORIGINS + 1]), Err(BadOrigins::TooLarge));
    }
}
