//! A session as a whole.

use std::{ffi::c_char, sync::Arc};

#[cfg(not(target_family = "wasm"))]
use fogline_sdk::Help;
use fogline_sdk::{Session, Transport};
use parking_lot::Mutex;

use crate::{
    config::{FoglineConfig, FoglineHints, FoglineTransport, credentials},
    handles::{self, FoglineHandle, HandleTarget, SessionEntry, SessionMember},
    memory::{Out, duration, read, text, text_or_none, versioned},
    outcome::{FoglineResult, NONE, bad_argument, call},
};

/// Starts a session, which connects in the background. It fails only on a bad setting, and not because a gateway is down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_start(
    config: *const FoglineConfig,
    session: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("session", session) }?;
        let given = unsafe { read("config", config) }?;
        let (mut config, callbacks) = unsafe { given.config() }?;
        let link = unsafe { given.link() }?;
        if let Some(link) = &link {
            config = config.emulate(link.clone());
        }
        #[cfg(not(target_family = "wasm"))]
        let session = Session::start(config)?;
        #[cfg(target_family = "wasm")]
        let session = crate::page::start(config)?;
        let entry =
            SessionEntry { session, link, callbacks, groups: Default::default(), lent: Default::default() };
        out.set(handles::add(HandleTarget::InSession(
            Arc::new(Mutex::new(Some(entry))),
            SessionMember::Session,
        )))
    })
}

/// Advances everything by one frame, which took `elapsed` seconds, waits and all. `busy` is the part of that which was not spent
/// waiting for the frame cap. If it is below 0, the library reads this thread's CPU time instead.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_session_frame(session: FoglineHandle, elapsed: f64, busy: f64) -> FoglineResult {
    let mut callbacks = None;
    let result = call(|| {
        let elapsed = duration("elapsed", elapsed)?;
        handles::session(session, |entry| {
            callbacks = Some(entry.callbacks.clone());
            if busy < 0.0 {
                entry.session.frame(elapsed);
            } else {
                entry.session.frame_with_busy(elapsed, duration("busy", busy)?);
            }
            Ok(())
        })
    });
    // The log is flushed outside `call`, so that the game's logger runs in the game's own floating-point mode.
    if result == FoglineResult::Ok
        && let Some(callbacks) = callbacks
    {
        callbacks.flush();
    }
    result
}

/// Gives the session a new token: the answer of `POST /v1/sessions/{session}/token`, as JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_renew(session: FoglineHandle, json: *const c_char) -> FoglineResult {
    call(|| {
        handles::session(session, |entry| {
            Ok(entry.session.renew(credentials(unsafe { text("json", json) }?)?)?)
        })
    })
}

/// Changes the frame rate to keep.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_session_set_target_fps(session: FoglineHandle, target_fps: f32) -> FoglineResult {
    call(|| handles::session(session, |entry| Ok(entry.session.set_target_fps(target_fps)?)))
}

/// Says how busy the GPU is, from 0 to 100. The figure stands for 5 s.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_session_set_gpu_percent(session: FoglineHandle, percent: f32) -> FoglineResult {
    call(|| handles::session(session, |entry| Ok(entry.session.set_gpu_percent(percent)?)))
}

/// Replaces what the game knows of its device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_set_hints(
    session: FoglineHandle,
    hints: *const FoglineHints,
) -> FoglineResult {
    call(|| {
        handles::session(session, |entry| {
            unsafe { read("hints", hints) }?.hints().map(|hints| entry.session.set_hints(hints))
        })
    })
}

/// While a session is suspended, as for loading or in the background, slow frames lead to no move and no shedding.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_session_set_suspended(session: FoglineHandle, is_suspended: bool) -> FoglineResult {
    call(|| {
        handles::session(session, |entry| {
            if is_suspended {
                entry.session.suspend()
            } else {
                entry.session.resume()
            };
            Ok(())
        })
    })
}

/// Offers up to `cpu_budget` cores to the game's other players, or with 0 withdraws the offer. `listen` is a UDP address on
/// which to take them directly, or null. One that `is_dedicated` plays no game, and helps whatever its frame rate.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_help_others(
    session: FoglineHandle,
    cpu_budget: f32,
    listen: *const c_char,
    is_dedicated: bool,
) -> FoglineResult {
    call(|| {
        let mut help = if is_dedicated { Help::new(cpu_budget).dedicated() } else { Help::new(cpu_budget) };
        if let Some(address) = unsafe { text_or_none("listen", listen) }? {
            help = help.listen(
                address
                    .parse()
                    .map_err(|_| bad_argument(format!("listen is {address:?}, which is not IP:PORT")))?,
            );
        }
        handles::session(session, |entry| {
            Ok(entry.session.help_others((cpu_budget != 0.0).then_some(help))?)
        })
    })
}

/// The steps of detail that the game has been told to do without.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_lod(session: FoglineHandle, steps: *mut u32) -> FoglineResult {
    call(|| {
        handles::session(session, |entry| {
            unsafe { Out::new("steps", steps) }?.set(entry.session.lod().into())
        })
    })
}

/// A session's connection to its gateway. Its texts are good until that thread's next call that fills a struct.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineConnection {
    size: u32,
    transport: FoglineTransport,
    /// The round trip, in seconds.
    rtt: f64,
    /// The session's id, as the HTTP API knows it.
    session: *const c_char,
    site: *const c_char,
}

versioned!(FoglineConnection, first_ended_with: site);

/// It gives NONE while the gateway is out of reach.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_connection(
    session: FoglineHandle,
    connection: *mut FoglineConnection,
) -> FoglineResult {
    call(|| {
        handles::session(session, |entry| {
            let out = unsafe { Out::versioned("connection", connection) }?;
            let found = entry.session.connection().ok_or(NONE)?;
            let [session, site] = handles::lend_texts([&found.session, &found.site]);
            let transport = if found.transport == Transport::WebSocket {
                FoglineTransport::WebSocket
            } else {
                FoglineTransport::Quic
            };
            out.set(FoglineConnection { size: 0, transport, rtt: found.rtt.as_secs_f64(), session, site })
        })
    })
}
