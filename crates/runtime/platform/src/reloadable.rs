//! Settings that are read from files, and read again when those change.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::RwLock;

use crate::read_text;

const PERIOD: Duration = Duration::from_millis(500);

/// A value that is read from files, and again when they change. A change that is not valid is logged and ignored.
pub struct Reloadable<T>(Arc<RwLock<Arc<T>>>);

impl<T> Clone for Reloadable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Reloadable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reloadable")
    }
}

impl<T> From<T> for Reloadable<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(RwLock::new(value.into())))
    }
}

impl<T: Default> Default for Reloadable<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: Send + Sync + 'static> Reloadable<T> {
    /// Calls `read` now, and again whenever the contents of `paths` change, until the last clone is dropped.
    pub fn follow<E: fmt::Display>(
        paths: impl IntoIterator<Item = PathBuf>,
        read: impl Fn() -> Result<T, E> + Send + 'static,
    ) -> Result<Self, E> {
        // Only regular files are watched, since a pipe gives its contents only once.
        let paths: Vec<_> = paths.into_iter().filter(|path| path.is_file()).collect();
        let look = |paths: &[PathBuf]| paths.iter().map(|path| read_text(path).ok()).collect::<Vec<_>>();
        let mut seen = look(&paths);
        let reloadable = Self::from(read()?);
        if paths.is_empty() {
            return Ok(reloadable);
        }
        let held = Arc::downgrade(&reloadable.0);
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(PERIOD);
                let Some(value) = held.upgrade() else { return };
                let contents = look(&paths);
                if std::mem::replace(&mut seen, contents) != seen {
                    match read() {
                        Ok(new) => {
                            *value.write() = new.into();
                            tracing::info!(files = ?paths, "reloaded");
                        }
                        Err(error) => tracing::warn!(%error, "a changed file is not used"),
                    }
                }
            }
        });
        Ok(reloadable)
    }

    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fogline_testkit::servers::wait_for;

    #[test]
    fn a_change_is_followed_unless_it_is_bad() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (failed, failures) = std::sync::mpsc::channel();
        let path = file.path().to_owned();
        let write = |text| std::fs::write(file.path(), text).unwrap();
        write("1");
        let reloadable = Reloadable::follow([path.clone()], move || {
            crate::read_json::<u32>(&path).inspect_err(|_| _ = failed.send(()))
        })
        .unwrap();
        write("one");
        failures.recv().unwrap();
        assert_eq!(*reloadable.get(), 1);
        write("\u{feff}2\r\n");
        wait_for("the change", || (*reloadable.get() == 2).then_some(())).unwrap();
    }
}
