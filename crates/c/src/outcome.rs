//! Result codes and their messages.

use std::{
    cell::{Cell, RefCell},
    ffi::{CString, c_char},
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::{causes::FoglineCause, floats};

/// What a call came to. A later release may add codes below 0.
#[repr(i32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "a build gives only one of `Stopped` and `Unsupported`")]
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
    /// A level, a navigation mesh, a module or a saved group could not be read or made.
    BadFile = -6,
    /// The system would not give a thread or a socket.
    System = -7,
    /// The library has met a bug of its own. Release the session.
    Panic = -8,
    /// A component has trapped or passed a limit, and its group has stopped. Release the group.
    Stopped = -9,
    /// The library was built without what the call needs.
    Unsupported = -10,
}

#[derive(Debug)]
pub(crate) struct CallError {
    pub(crate) code: FoglineResult,
    pub(crate) cause: FoglineCause,
    pub(crate) message: String,
}

pub(crate) fn call_error(code: FoglineResult, message: impl ToString) -> CallError {
    CallError { code, cause: FoglineCause::Other, message: message.to_string() }
}

pub(crate) type CallResult<T = ()> = Result<T, CallError>;

/// The result for "nothing to give". It has no message, since a game meets it in every frame.
pub(crate) const NONE: CallError =
    CallError { code: FoglineResult::None, cause: FoglineCause::Other, message: String::new() };

pub(crate) fn bad_argument(reason: impl ToString) -> CallError {
    call_error(FoglineResult::BadArgument, reason)
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static LAST_CAUSE: Cell<FoglineCause> = const { Cell::new(FoglineCause::Other) };
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Runs the body of an exported function, and records its error for `fogline_last_error`. No panic gets past it.
pub(crate) fn call(body: impl FnOnce() -> CallResult) -> FoglineResult {
    let CallError { code, cause, message } = match floats::in_default_mode(|| {
        catch_unwind(AssertUnwindSafe(body))
    }) {
        Ok(Ok(())) => return FoglineResult::Ok,
        Ok(Err(error)) => error,
        Err(panic) => {
            let cause =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            call_error(
                FoglineResult::Panic,
                format!("Fogline has met a bug of its own: {}", cause.unwrap_or("its cause is unknown")),
            )
        }
    };
    if !message.is_empty() {
        LAST_CAUSE.set(cause);
        // The thread may be ending, in which case its thread-locals are gone.
        _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    }
    code
}

/// Does what [`call`] does, for a body that needs the feature `components`. A library without the feature still exports
/// the function, since a static link of the C# package needs every one.
macro_rules! component_call {
    ($body:expr) => {{
        #[cfg(feature = "components")]
        let body = $body;
        #[cfg(not(feature = "components"))]
        let body = || {
            let cause = "this library was built without the feature \"components\"";
            Err($crate::outcome::call_error(FoglineResult::Unsupported, cause))
        };
        $crate::outcome::call(body)
    }};
}
pub(crate) use component_call;

/// Why this thread's last call that failed did. It is never null, and is good until that thread's next call.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The same, as far as a program can act on it.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_last_cause() -> FoglineCause {
    LAST_CAUSE.get()
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn fogline_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
