//! Reads the files that settings name, and says which setting is wrong.

use std::{
    error::Error,
    fmt::Display,
    io::Read,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Why a file of settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("{0}: it is over {mebibytes} MiB", mebibytes = MAX_FILE_BYTES >> 20)]
    TooLarge(PathBuf),
    #[error("{0} holds no PEM")]
    NotPem(PathBuf),
    #[error("{0}: {1}")]
    NotJson(PathBuf, serde_json::Error),
    /// The file is JSON of the wrong shape. The message names the field, and may quote its value.
    #[error("{0}: {1}")]
    WrongShape(PathBuf, serde_path_to_error::Error<serde_json::Error>),
}

/// Reads a text file of at most 4 MiB.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Ok(_) => Err(FileError::TooLarge(path.into())),
        Err(error) => Err(FileError::Unreadable(path.into(), error)),
    }
}

/// Reads a file that should hold keys or certificates.
pub fn read_pem(path: &Path) -> Result<String, FileError> {
    let text = read_text(path)?;
    if text.contains("-----BEGIN ") { Ok(text) } else { Err(FileError::NotPem(path.into())) }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let json: serde_json::Value =
        serde_json::from_str(&read_text(path)?).map_err(|error| FileError::NotJson(path.into(), error))?;
    serde_path_to_error::deserialize(json).map_err(|error| FileError::WrongShape(path.into(), error))
}

/// What is wrong with one flag or environment variable.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {cause}")]
pub struct SettingError {
    setting: String,
    cause: Box<dyn Error + Send + Sync>,
}

impl SettingError {
    pub fn new(setting: impl Display, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { setting: setting.to_string(), cause: cause.into() }
    }
}

/// Puts an error down to a setting.
pub trait InSetting<T> {
    fn in_setting(self, setting: impl Display) -> Result<T, SettingError>;
}

impl<T, E: Into<Box<dyn Error + Send + Sync>>> InSetting<T> for Result<T, E> {
    fn in_setting(self, setting: impl Display) -> Result<T, SettingError> {
        self.map_err(|cause| SettingError::new(setting, cause))
    }
}

/// Gathers what is wrong with the settings, so that all of it is reported before anything starts.
#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\nerror: "))]
pub struct SettingErrors(Vec<SettingError>);

impl SettingErrors {
    /// Gives the value, or records the errors.
    pub fn check<T>(&mut self, outcome: Result<T, impl Into<Self>>) -> Option<T> {
        outcome.map_err(|errors| self.0.extend(errors.into().0)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<SettingError> for SettingErrors {
    fn from(error: SettingError) -> Self {
        Self(vec![error])
    }
}
