//! The keys that sign and check tokens: their flags, and `fogline keygen`.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use fogline_platform::{InSetting, Keys, Reloadable, SettingError, Signer, Verifier, read_text};

fn read_signer(flag: &str, path: &Path) -> Result<Signer, SettingError> {
    Signer::from_pem(&read_text(path).in_setting(flag)?).in_setting(format!("{flag} {}", path.display()))
}

pub(crate) fn follow_signer(path: PathBuf) -> Result<Reloadable<Signer>, SettingError> {
    Reloadable::follow([path.clone()], move || read_signer("--signing-key", &path))
}

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct GatewayKeys {
    /// The key from `fogline keygen`, which the decision engines have too. A gateway without it makes no sessions
    #[arg(long, env = "FOGLINE_SIGNING_KEY", value_name = "FILE", required_unless_present = "public_keys")]
    signing_key: Option<PathBuf>,
    /// Other keys whose tokens are believed, from `fogline keygen --public-of`. An edge needs only these
    #[arg(long, env = "FOGLINE_PUBLIC_KEYS", value_name = "FILE")]
    public_keys: Option<PathBuf>,
}

impl GatewayKeys {
    pub(crate) fn can_sign(&self) -> bool {
        self.signing_key.is_some()
    }

    fn read(&self) -> Result<Keys, SettingError> {
        let signer =
            self.signing_key.as_deref().map(|path| read_signer("--signing-key", path)).transpose()?;
        let mut public_pem = signer.as_ref().map_or("", Signer::public_pem).to_owned();
        if let Some(path) = &self.public_keys {
            let others = read_text(path).in_setting("--public-keys")?;
            Verifier::from_pem(&others).in_setting(format!("--public-keys {}", path.display()))?;
            public_pem += &others;
        }
        Ok(Keys { verifier: Verifier::from_pem(&public_pem).in_setting("--public-keys")?, signer })
    }

    pub(crate) fn follow(self) -> Result<Reloadable<Keys>, SettingError> {
        Reloadable::follow(
            [self.signing_key.clone(), self.public_keys.clone()].into_iter().flatten(),
            move || self.read(),
        )
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Keygen {
    /// Print the public half of this key instead
    #[arg(long, env = "FOGLINE_PUBLIC_OF", value_name = "FILE")]
    public_of: Option<PathBuf>,
}

impl Keygen {
    pub(crate) fn run(&self) -> anyhow::Result<()> {
        let pem = match &self.public_of {
            Some(path) => read_signer("--public-of", path)?.public_pem().into(),
            None => Signer::generate_pem(),
        };
        Ok(write!(std::io::stdout(), "{pem}")?)
    }
}
