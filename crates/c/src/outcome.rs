//! Result codes and their messages.

use std::{
    cell::RefCell,
    ffi::{CString, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
};

use fogline_sdk::{Error, LevelError, NavMeshError, NoPath, Refused};

/// What a call came to. A later release may add codes below 0.
#[repr(i32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FoglineResult {
    /// It is done.
    Ok = 0,
    /// There is nothing to give: no event, no hit, no such object on screen, no path. It is no error.
    None = 1,
    /// A pointer that must not be null was.
    NullPointer = -1,
    /// A handle has been released, or never was one, or is of another kind than the call takes.
    BadHandle = -2,
    /// A struct's `size` is too small, or it has fields from a later release that are not zero.
    BadSize = -3,
    /// A setting, an enum or a text is wrong.
    BadArgument = -4,
    /// A command or a query was refused, and nothing has changed.
    Refused = -5,
    /// A level or a navigation mesh could not be read or made.
    BadFile = -6,
    /// The system would not give a thread or a socket.
    System = -7,
    /// The library has met a bug of its own. Release the session.
    Panic = -8,
}

#[derive(Debug)]
pub(crate) struct Fault(pub(crate) FoglineResult, pub(crate) String);

pub(crate) type Outcome<T = ()> = Result<T, Fault>;

/// It has no message, since a game meets it in every frame.
pub(crate) const NONE: Fault = Fault(FoglineResult::None, String::new());

pub(crate) fn bad_argument(reason: impl ToString) -> Fault {
    Fault(FoglineResult::BadArgument, reason.to_string())
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::UnknownGroup(_) | Error::UnknownWorld | Error::UnknownWatch | Error::WrongKind { .. } => {
                FoglineResult::BadHandle
            }
            Error::Refused(_) => FoglineResult::Refused,
            Error::Listen(_) | Error::Start(_) => FoglineResult::System,
            _ => FoglineResult::BadArgument,
        };
        Self(code, error.to_string())
    }
}

impl From<Refused> for Fault {
    fn from(refused: Refused) -> Self {
        Self(FoglineResult::Refused, refused.to_string())
    }
}

impl From<LevelError> for Fault {
    fn from(error: LevelError) -> Self {
        Self(FoglineResult::BadFile, error.to_string())
    }
}

impl From<NavMeshError> for Fault {
    fn from(error: NavMeshError) -> Self {
        Self(FoglineResult::BadFile, error.to_string())
    }
}

impl From<NoPath> for Fault {
    fn from(error: NoPath) -> Self {
        Self(
            if matches!(error, NoPath::Refused(_)) { FoglineResult::Refused } else { FoglineResult::None },
            error.to_string(),
        )
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Runs the body of a function. No panic gets past it.
pub(crate) fn call(body: impl FnOnce() -> Outcome) -> FoglineResult {
    let Fault(code, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return FoglineResult::Ok,
        Ok(Err(fault)) => fault,
        Err(panic) => {
            let cause =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Fault(
                FoglineResult::Panic,
                format!("Fogline has met a bug of its own: {}", cause.unwrap_or("its cause is unknown")),
            )
        }
    };
    if !message.is_empty() {
        // The thread may be ending.
        _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    }
    code
}

/// Why this thread's last call that failed did. It is never null, and is good until that thread's next call.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn fogline_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
