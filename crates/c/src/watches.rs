//! Watching another session's group.

use std::{
    cell::RefCell,
    ffi::{CString, c_char},
};

use crate::{
    handles::{self, FoglineHandle, SessionMember},
    memory::{Out, text},
    outcome::{FoglineResult, NONE, c_text, call},
};

thread_local! {
    /// The watch token that was last lent to the caller. It is kept apart from the texts of structs, since a game asks
    /// for it while it is still reading the `Connected` event.
    static PASS: RefCell<CString> = RefCell::default();
}

/// What a watchable group's watchers need. It gives NONE until the session has connected. The text is good until that thread's next call
/// of this function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_group_pass(group: FoglineHandle, pass: *mut *const c_char) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("pass", pass) }?;
        handles::group(group, |entry, group| {
            PASS.set(c_text(&entry.session.pass(group)?.ok_or(NONE)?));
            out.set(PASS.with_borrow(|pass| pass.as_ptr()))
        })
    })
}

/// Starts to watch the group whose owner has given out this pass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_watch(
    session: FoglineHandle,
    pass: *const c_char,
    watch: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("watch", watch) }?;
        let pass = unsafe { text("pass", pass) }?;
        out.set(handles::add_member(session, |session| Ok(SessionMember::Watch(session.watch(pass)?)))?)
    })
}

/// The same, but the watch is also sent a physics group's bodies and levels, for `fogline_body` and for queries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_watch_with_bodies(
    session: FoglineHandle,
    pass: *const c_char,
    watch: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("watch", watch) }?;
        let pass = unsafe { text("pass", pass) }?;
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Watch(session.watch_with_bodies(pass)?))
        })?)
    })
}

/// It gives OK while the group's state is coming, and otherwise NONE.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_watch_is_live(watch: FoglineHandle) -> FoglineResult {
    call(|| {
        handles::with(watch, "a watch", |entry, member| {
            let SessionMember::Watch(watch) = member else { return None };
            Some(if entry.session.watched(watch).ok()?.is_live() { Ok(()) } else { Err(NONE) })
        })
    })
}
