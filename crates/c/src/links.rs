//! An emulated network link, for trying a game on a bad connection.

use std::time::Duration;

use fogline_sdk::EmulatedLink;

use crate::{
    handles::{self, FoglineHandle},
    memory::{Out, duration, slice, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, NONE, bad_argument, call},
};

/// A bad network, for trying a game on. Each figure applies in both directions. All zeros is a perfect one.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineEmulatedLink {
    size: u32,
    /// Added to the round trip, in seconds.
    rtt: f32,
    /// Each packet takes up to this many seconds longer.
    jitter: f32,
    /// The share of packets that are lost, from 0 to 1.
    loss: f32,
    /// How many are lost in a row on average. 0: each is lost independently.
    burst: f32,
    /// The share of packets that others overtake.
    reordering: f32,
    /// 0: no limit.
    kbps: f32,
    /// How many seconds into its traces it starts.
    start: f32,
    seed: u64,
    /// A pair of Mahimahi traces, or none: the milliseconds at which 1,500 bytes may cross towards the game, and from it.
    down: *const u32,
    down_count: usize,
    up: *const u32,
    up_count: usize,
    /// In their place, a log with one entry for each second, or none.
    pings: *const FoglinePing,
    ping_count: usize,
}

/// One second of a link.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglinePing {
    rtt: f32,
    /// The share of pings that never came back.
    loss: f32,
}

versioned!(FoglineEmulatedLink, first_ended_with: ping_count);

impl FoglineEmulatedLink {
    pub(crate) unsafe fn link(&self) -> CallResult<EmulatedLink> {
        let link = EmulatedLink::default()
            .rtt(duration("rtt", self.rtt.into())?)
            .jitter(duration("jitter", self.jitter.into())?)
            .loss(self.loss)
            .burst(unless_zero(self.burst))
            .reordering(self.reordering)
            .kbps(unless_zero(self.kbps))
            .seed(self.seed)
            .start(duration("start", self.start.into())?);
        let down = unsafe { slice("down", self.down, self.down_count) }?;
        let up = unsafe { slice("up", self.up, self.up_count) }?;
        let pings = unsafe { slice("pings", self.pings, self.ping_count) }?
            .iter()
            .map(|ping| Ok((duration("a ping", ping.rtt.into())?, ping.loss)))
            .collect::<CallResult<Vec<_>>>()?;
        match (down.is_empty() && up.is_empty(), pings.is_empty()) {
            (true, true) => Ok(link),
            (false, true) => Ok(link.capacity(down, up)),
            (true, false) => Ok(link.pings(&pings)),
            (false, false) => {
                Err(bad_argument("a link follows either its traces or its pings: give only one"))
            }
        }
    }
}

unsafe fn measure(
    session: FoglineHandle,
    seconds: *mut f64,
    figure: impl FnOnce(&EmulatedLink) -> CallResult<Duration>,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("seconds", seconds) }?;
        handles::session(session, |entry| out.set(figure(entry.link.as_ref().ok_or(NONE)?)?.as_secs_f64()))
    })
}

/// The length of the stretch in which the emulated link's traces let nothing through, one way or the other, that is under way
/// `time` seconds after the session's start. It gives NONE if the session has no emulated link.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_link_gap(
    session: FoglineHandle,
    time: f64,
    seconds: *mut f64,
) -> FoglineResult {
    unsafe { measure(session, seconds, |link| Ok(link.gap_at(duration("time", time)?))) }
}

/// The CPU time that emulating the link has taken, which a game on a real one would not spend. It gives NONE if the session has
/// no emulated link.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_session_link_cpu(
    session: FoglineHandle,
    seconds: *mut f64,
) -> FoglineResult {
    unsafe { measure(session, seconds, |link| Ok(link.cpu_time())) }
}
