//! Saving a physics group, and loading it again.

use std::{cell::RefCell, ffi::c_char};

use crate::{
    groups::{FoglineGroupConfig, group_config},
    handles::{self, FoglineHandle, SessionMember},
    memory::{Out, slice},
    outcome::{FoglineResult, call},
    physics,
};

thread_local! {
    /// The bytes that were last lent to the caller. A save is too much work to do twice, as a call that fills an array would.
    static SAVED: RefCell<Vec<u8>> = RefCell::default();
}

/// The whole group as it is on screen, with its levels. The bytes are good until that thread's next call of this function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_save(
    group: FoglineHandle,
    bytes: *mut *const u8,
    count: *mut usize,
) -> FoglineResult {
    physics::with(group, |physics| {
        let bytes = unsafe { Out::new("bytes", bytes) }?;
        let count = unsafe { Out::new("count", count) }?;
        SAVED.set(physics.save());
        SAVED.with_borrow(|saved| bytes.set(saved.as_ptr()).and(count.set(saved.len())))
    })
}

/// Adds a physics group from what `fogline_physics_save` gave. Its bodies, joints and fields have their old ids. `config` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_load_physics(
    session: FoglineHandle,
    name: *const c_char,
    config: *const FoglineGroupConfig,
    bytes: *const u8,
    count: usize,
    group: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("group", group) }?;
        let config = unsafe { group_config(name, config) }?;
        let saved = unsafe { slice("bytes", bytes, count) }?;
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Group(session.load_physics(config, saved)?))
        })?)
    })
}
