//! The token with which an edge joins its hub.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use fogline_protocol::Name;
use serde::{Deserialize, Serialize};

use crate::cluster::digest;

const PREFIX: &str = "fogline1.";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct JoinToken {
    pub(crate) site: String,
    /// The address of the hub's NATS leaf port.
    pub(crate) address: String,
    pub(crate) password: String,
    /// The certificate of the authority for the leaf port. It is empty for a public authority.
    pub(crate) ca: String,
}

/// A short name for a credential, which does not reveal it.
pub(crate) fn tag(password: &str) -> String {
    digest(&format!("tag {password}"))
}

impl JoinToken {
    pub(crate) fn token(&self) -> String {
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string()))
    }

    pub(crate) fn read(token: &str) -> Result<Self> {
        let decode = |text| serde_json::from_slice::<Self>(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let join = token.trim_start_matches('\u{feff}').trim().strip_prefix(PREFIX).and_then(decode);
        let join = join.context("it is not a whole join token, which starts with `fogline1.`")?;
        // These fields go into NATS's configuration, so they must not hold its syntax.
        let is_plain =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        ensure!(
            join.site.parse::<Name>().is_ok() && is_plain(&join.address) && is_plain(&join.password),
            "it has been altered"
        );
        Ok(join)
    }

    /// What goes in the `leafnodes` block of the edge's NATS.
    pub(crate) fn remote(&self) -> String {
        let Self { site, address, password, ca } = self;
        let ca = if ca.is_empty() { "" } else { "ca_file: \"/etc/nats/link-ca.pem\", " };
        format!(
            "remotes: [{{\n  url: \"tls://edge_{site}:{password}@{address}\"\n  tls: {{ {ca}timeout: 5 }}\n  \
             deny_exports: [\"fogline.site.>\"]\n  deny_imports: [\"fogline.site.>\"]\n}}]\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_reads_as_a_file_saves_it_but_not_cut_short_or_with_configuration_in_it() {
        let join = JoinToken {
            site: "paris".into(),
            address: "[fd00::1]:7422".into(),
            password: "p".into(),
            ca: "x".into(),
        };
        let token = join.token();
        assert!(JoinToken::read(&format!("\u{feff}{token}\r\n")).unwrap() == join);
        assert!(JoinToken::read(&token[..token.len() - 4]).is_err());
        assert!(JoinToken::read(&JoinToken { address: "a\", account: \"b".into(), ..join }.token()).is_err());
    }
}
