//! A component group: the game's own logic, run in passes.

#![cfg_attr(not(feature = "components"), allow(unused))]

use std::{
    ffi::{c_char, c_void},
    mem::MaybeUninit,
};

#[cfg(feature = "components")]
use fogline_sdk::{ComponentGroup, Side};

use crate::{
    graphs::{self, FoglineSide},
    groups::{FoglineGroupConfig, group_config},
    handles::{self, FoglineHandle, GroupEntry, SessionMember, bad_handle},
    memory::{Out, fill_bytes, slice, text, versioned, write_optional},
    outcome::{CallError, CallResult, FoglineResult, NONE, call_error, component_call},
};

#[cfg(feature = "components")]
fn with(
    group: FoglineHandle,
    work: impl FnOnce(&mut ComponentGroup, &mut GroupEntry) -> CallResult,
) -> CallResult {
    handles::group(group, |entry, group| {
        work(
            entry.session.components_mut(group)?,
            entry.groups.get_mut(&group).ok_or_else(|| bad_handle("a group"))?,
        )
    })
}

#[cfg(feature = "components")]
fn begin(group: &mut ComponentGroup) -> CallResult<u64> {
    group.begin().map_err(|cause| call_error(FoglineResult::Stopped, cause))?.ok_or(NONE)
}

fn unknown(what: &str, name: &str) -> CallError {
    call_error(FoglineResult::Refused, format!("the graph has no {what} called {name:?}"))
}

/// Adds a component group, with a copy of `graph`. It starts in the game. If a component is fixed to a worker, the pin AUTO means
/// REMOTE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_add_components(
    session: FoglineHandle,
    name: *const c_char,
    config: *const FoglineGroupConfig,
    graph: FoglineHandle,
    group: *mut FoglineHandle,
) -> FoglineResult {
    component_call!(|| {
        let out = unsafe { Out::new("group", group) }?;
        let config = unsafe { group_config(name, config) }?;
        let graph = graphs::lookup(graph)?.lock().clone();
        out.set(handles::add_member(session, |session| {
            Ok(SessionMember::Group(session.add_components(config, graph)?))
        })?)
    })
}

/// Adds bytes to an input, for the next pass that begins. Up to 4 MiB can wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_send(
    group: FoglineHandle,
    input: *const c_char,
    data: *const c_void,
    bytes: usize,
) -> FoglineResult {
    component_call!(|| {
        let input = unsafe { text("input", input) }?;
        let data = unsafe { slice("data", data.cast(), bytes) }?;
        with(group, |group, _| Ok(group.send(input, data)?))
    })
}

/// Replaces a value, of up to 4 MiB, from the next pass on. It crosses the network only when it has changed. One that a
/// component writes cannot be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_set(
    group: FoglineHandle,
    value: *const c_char,
    data: *const c_void,
    bytes: usize,
) -> FoglineResult {
    component_call!(|| {
        let value = unsafe { text("value", value) }?;
        let data = unsafe { slice("data", data.cast(), bytes) }?;
        with(group, |group, _| Ok(group.set(value, data)?))
    })
}

/// It gives what `fogline_components_begin` would, and begins nothing.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_components_is_ready(group: FoglineHandle) -> FoglineResult {
    component_call!(|| with(group, |group, _| if group.is_ready() { Ok(()) } else { begin(group).map(drop) }))
}

/// Begins a pass, which `fogline_session_frame` then runs, and gives its number, from 1. `pass` may be null.
///
/// It gives NONE while another would only queue, while the group is changing its worker, and while 64 outputs have not been
/// taken. Inputs then wait for the next. It gives STOPPED once a component has failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_begin(group: FoglineHandle, pass: *mut u64) -> FoglineResult {
    component_call!(|| { with(group, |group, _| unsafe { write_optional(pass, begin(group)?) }) })
}

/// Takes the outputs of the oldest finished pass for `fogline_components_read`, and gives its number. `pass` may be null. It gives
/// NONE if no more have finished, and then the last stay readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_next_output(
    group: FoglineHandle,
    pass: *mut u64,
) -> FoglineResult {
    component_call!(|| {
        with(group, |group, group_entry| unsafe {
            write_optional(pass, group_entry.output.insert(group.next_output().ok_or(NONE)?).pass())
        })
    })
}

/// Copies one output of the pass that was taken last. `capacity` and `count` are in bytes. Until one has been
/// taken, it gives NONE and a count of 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_read(
    group: FoglineHandle,
    output: *const c_char,
    data: *mut c_void,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    component_call!(|| {
        let name = unsafe { text("output", output) }?;
        with(group, |_, group_entry| {
            let Some(output) = &group_entry.output else {
                return unsafe { fill_bytes(data.cast(), capacity, count, &[]) }.and(Err(NONE));
            };
            let bytes = output.get(name).ok_or_else(|| unknown("output", name))?;
            unsafe { fill_bytes(data.cast(), capacity, count, bytes) }
        })
    })
}

/// Says where a component that was declared with the side AUTO is to run while its group has a worker. AUTO leaves that to the
/// library again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_place(
    group: FoglineHandle,
    component: *const c_char,
    side: MaybeUninit<FoglineSide>,
) -> FoglineResult {
    component_call!(|| {
        let name = unsafe { text("component", component) }?;
        let side = graphs::side(side)?;
        with(group, |group, _| Ok(group.place(name, side)?))
    })
}

/// Where a component runs, and what has been measured of it.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineComponentStatus {
    size: u32,
    /// Where the next pass runs it.
    side: FoglineSide,
    /// The seconds of a run there.
    cost: f64,
    /// What it writes in a pass, not counting a value that is as it was.
    written_bytes: u64,
}

versioned!(FoglineComponentStatus, first_ended_with: written_bytes);

/// Where the component of this name runs, and what it costs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_components_status(
    group: FoglineHandle,
    component: *const c_char,
    status: *mut FoglineComponentStatus,
) -> FoglineResult {
    component_call!(|| {
        let out = unsafe { Out::versioned("status", status) }?;
        let name = unsafe { text("component", component) }?;
        with(group, |group, _| {
            let found = group
                .components()
                .find(|status| status.name == name)
                .ok_or_else(|| unknown("component", name))?;
            out.set(FoglineComponentStatus {
                size: 0,
                side: if found.side == Side::Worker { FoglineSide::Worker } else { FoglineSide::Device },
                cost: found.cost.as_secs_f64(),
                written_bytes: found.written_bytes as u64,
            })
        })
    })
}
