//! Watching another session's group.

use std::ffi::c_char;

use crate::{
    handles::{self, FoglineHandle, Member},
    memory::{Out, text},
    outcome::{FoglineResult, NONE, call},
};

/// What a watchable group's watchers need. It gives NONE until the session has connected. The text is good until that thread's next call
/// that fills a struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_group_pass(group: FoglineHandle, pass: *mut *const c_char) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("pass", pass) }?;
        handles::group(group, |home, group| {
            out.set(handles::lend_texts([&home.session.pass(group)?.ok_or(NONE)?, ""])[0])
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
        let (out, pass) = unsafe { (Out::new("watch", watch)?, text("pass", pass)?) };
        out.set(handles::add_member(session, |session| Ok(Member::Watch(session.watch(pass)?)))?)
    })
}

/// It gives OK while the group's state is coming, and otherwise NONE.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_watch_is_live(watch: FoglineHandle) -> FoglineResult {
    call(|| {
        handles::with(watch, "a watch", |home, member| {
            let Member::Watch(watch) = member else { return None };
            Some(home.session.watched(watch).ok()?.is_live().then_some(()).ok_or(NONE))
        })
    })
}
