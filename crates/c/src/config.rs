//! How a session is started.

use std::{
    ffi::{CStr, CString, c_char, c_void},
    mem::MaybeUninit,
    sync::Arc,
};

#[cfg(not(target_family = "wasm"))]
use fogline_sdk::Trust;
use fogline_sdk::{
    Access, Config, Credentials, DeviceKind, EmulatedLink, Hints, LogLevel, Network, Transport,
};
use parking_lot::{Mutex, ReentrantMutex};

use crate::{
    links::FoglineEmulatedLink,
    memory::{Out, read_enum, read_or_none, text, text_or_none, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, bad_argument, c_text, call},
};

/// The size of the buffer that `FoglineFetch` writes its answer to.
const CREDENTIALS_BYTES: usize = 16 << 10;

/// What a connection to a gateway runs on.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give `Auto`")]
pub enum FoglineTransport {
    /// QUIC, or a WebSocket for as long as UDP is blocked.
    Auto,
    Quic,
    WebSocket,
}

/// How much a line of the log matters.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineLogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

/// What kind of machine the game runs on.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglineDevice {
    Unknown,
    Pc,
    Laptop,
    Mobile,
    Console,
    Server,
}

/// What kind of network it is on.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[expect(dead_code, reason = "only callers give these")]
pub enum FoglineNetwork {
    Unknown,
    Wired,
    Wifi,
    Cellular,
}

/// What a game knows of its device. Zero in any field but `size` gives no hint.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineHints {
    size: u32,
    device: MaybeUninit<FoglineDevice>,
    network: MaybeUninit<FoglineNetwork>,
    /// The most that the game wants to receive. 0: no limit.
    bandwidth_cap_kbps: u32,
    is_metered: bool,
    is_on_battery: bool,
    is_hot: bool,
}

versioned!(FoglineHints, first_ended_with: is_hot);

impl FoglineHints {
    pub(crate) fn hints(self) -> CallResult<Hints> {
        use DeviceKind::{Console, Laptop, Mobile, Pc, Server};
        Ok(Hints::default()
            .device(read_enum(
                "device",
                self.device,
                &[None, Some(Pc), Some(Laptop), Some(Mobile), Some(Console), Some(Server)],
            )?)
            .network(read_enum(
                "network",
                self.network,
                &[None, Some(Network::Wired), Some(Network::Wifi), Some(Network::Cellular)],
            )?)
            .bandwidth_cap_kbps(unless_zero(self.bandwidth_cap_kbps))
            .is_metered(self.is_metered)
            .is_on_battery(self.is_on_battery)
            .is_hot(self.is_hot))
    }
}

/// Takes a line of the log, at the end of `fogline_session_frame` and on its thread. It may call the library.
pub type FoglineLog =
    Option<unsafe extern "C" fn(user: *mut c_void, level: FoglineLogLevel, line: *const c_char)>;

/// Asks the game's backend for credentials, on a thread of the library's where it may block. `session` is the last one's
/// id, to renew, or empty. It writes the answer of `POST /v1/sessions` to `answer` and returns 1, or writes why not and returns 0.
pub type FoglineFetch = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        session: *const c_char,
        answer: *mut c_char,
        capacity: usize,
    ) -> u32,
>;

/// How to start a session. Start from `fogline_config_init`. Give at most one of `credentials`, `fetch` and `api_key`: with none, it is offline until it is renewed.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineConfig {
    size: u32,
    /// The frame rate to keep, from 1 to 1,000. For a dedicated server, its tick rate.
    target_fps: f32,
    /// The frame rate below which the game needs help. 0: nine tenths of its target.
    min_fps: f32,
    /// How many steps the game can lower its level of detail by, up to 255.
    lod_steps: u32,
    transport: MaybeUninit<FoglineTransport>,
    /// Whether the console may show where the game's objects are.
    has_live_view: bool,
    /// Trusts the system's certificate authorities, whatever hashes the credentials have.
    trusts_system_roots: bool,
    /// The answer of `POST /v1/sessions`, as JSON.
    credentials: *const c_char,
    fetch: FoglineFetch,
    /// With `gateway_url`, for dedicated servers and development. Never ship one to players.
    api_key: *const c_char,
    gateway_url: *const c_char,
    /// Trusts only the certificate authorities in this PEM text.
    ca_pem: *const c_char,
    /// Trusts only the certificates with these SHA-256 hashes, in hex, with commas between.
    pinned_hashes: *const c_char,
    /// A network link to emulate. It may be null, as may each pointer here.
    emulated_link: *const FoglineEmulatedLink,
    log: FoglineLog,
    /// Passed to `fetch` and `log`.
    user: *mut c_void,
    /// How many cores, besides the game's own, groups may run on. 0: all but one of the device's, up to four. -1: none.
    spare_cores: i32,
}

versioned!(FoglineConfig, first_ended_with: user);

/// Fills a config, whose `size` is set, with the defaults: offline, at 60 FPS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_config_init(config: *mut FoglineConfig) -> FoglineResult {
    // Zeros are valid for each of its fields.
    let blank = unsafe { std::mem::zeroed() };
    call(|| {
        unsafe { Out::versioned("config", config) }?.set(FoglineConfig {
            target_fps: 60.0,
            has_live_view: true,
            ..blank
        })
    })
}

/// A caller's functions, and the lines that wait for its logger.
#[derive(Debug)]
pub(crate) struct Callbacks {
    /// Each function's lock is held while it runs. Both become `None` once the session has been released.
    fetch: ReentrantMutex<std::cell::Cell<FoglineFetch>>,
    log: ReentrantMutex<std::cell::Cell<FoglineLog>>,
    user: usize,
    lines: Mutex<Vec<(FoglineLogLevel, CString)>>,
}

impl Callbacks {
    pub(crate) fn disable(&self) {
        self.log.lock().set(None);
        self.fetch.lock().set(None);
    }

    /// Passes the waiting lines to the logger. Call it with no session locked, so that the logger can call the library.
    pub(crate) fn flush(&self) {
        let lines = std::mem::take(&mut *self.lines.lock());
        for (level, line) in lines {
            let log = self.log.lock();
            if let Some(log) = log.get() {
                // The caller has promised that the function stays valid until the session is released.
                unsafe { log(self.user as *mut c_void, level, line.as_ptr()) };
            }
        }
    }

    fn fetch(&self, last: Option<&Credentials>) -> Result<Credentials, String> {
        let held = self.fetch.lock();
        let mut answer = vec![0_u8; CREDENTIALS_BYTES + 1];
        let fetch = held.get().ok_or("the session has been released")?;
        let session = c_text(last.map_or("", |last| &last.session));
        let has_worked = unsafe {
            fetch(self.user as *mut c_void, session.as_ptr(), answer.as_mut_ptr().cast(), CREDENTIALS_BYTES)
        } != 0;
        let answer = CStr::from_bytes_until_nul(&answer).unwrap_or_default().to_string_lossy();
        if has_worked { credentials(&answer).map_err(|error| error.message) } else { Err(answer.into()) }
    }
}

pub(crate) fn credentials(json: &str) -> CallResult<Credentials> {
    // Serde's own message is left out, since it could quote the token.
    let call_error = |error: serde_json::Error| {
        bad_argument(format!(
            "the credentials are not the JSON of POST /v1/sessions, with its token and url: see column {}",
            error.column()
        ))
    };
    serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(call_error)
}

impl FoglineConfig {
    unsafe fn access(&self, callbacks: Arc<Callbacks>) -> CallResult<Access> {
        let json = unsafe { text_or_none("credentials", self.credentials) }?;
        let key = unsafe { text_or_none("api_key", self.api_key) }?;
        if key.is_none() && !self.gateway_url.is_null() {
            return Err(bad_argument(
                "gateway_url goes with api_key, which is null: credentials have their own url",
            ));
        }
        Ok(match (json, self.fetch, key) {
            (None, None, None) => Access::offline(),
            (Some(json), None, None) => Access::token(credentials(json)?),
            (None, Some(_), None) => Access::fetch(move |last| Ok(callbacks.fetch(last)?)),
            (None, None, Some(key)) => {
                Access::api_key(unsafe { text("gateway_url", self.gateway_url) }?, key)
            }
            _ => return Err(bad_argument("give only one of credentials, fetch and api_key")),
        })
    }

    #[cfg(not(target_family = "wasm"))]
    unsafe fn trust(&self) -> CallResult<Trust> {
        let pem = unsafe { text_or_none("ca_pem", self.ca_pem) }?;
        let hashes = unsafe { text_or_none("pinned_hashes", self.pinned_hashes) }?;
        Ok(match (self.trusts_system_roots, pem, hashes) {
            (false, None, None) => Trust::default(),
            (true, None, None) => Trust::system_roots(),
            (false, Some(pem), None) => Trust::ca(pem)?,
            (false, None, Some(hashes)) => Trust::pinned(hashes.split(',').map(str::trim))?,
            _ => return Err(bad_argument("give only one of trusts_system_roots, ca_pem and pinned_hashes")),
        })
    }

    pub(crate) unsafe fn link(&self) -> CallResult<Option<EmulatedLink>> {
        unsafe { read_or_none("emulated_link", self.emulated_link)?.map(|link| link.link()).transpose() }
    }

    /// Converts every setting but the emulated link, which [`Self::link`] reads.
    pub(crate) unsafe fn config(&self) -> CallResult<(Config, Arc<Callbacks>)> {
        let fetch = ReentrantMutex::new(self.fetch.into());
        let log = ReentrantMutex::new(self.log.into());
        let callbacks = Arc::new(Callbacks { fetch, log, user: self.user as usize, lines: Mutex::default() });
        let mut config = Config::new(unsafe { self.access(callbacks.clone()) }?)
            .target_fps(self.target_fps)
            .lod_steps(self.lod_steps.try_into().map_err(|_| bad_argument("lod_steps is over 255"))?)
            .transport(read_enum(
                "transport",
                self.transport,
                &[Transport::Auto, Transport::Quic, Transport::WebSocket],
            )?)
            .live_view(self.has_live_view);
        #[cfg(not(target_family = "wasm"))]
        {
            config = config.trust(unsafe { self.trust() }?);
        }
        if let Some(min_fps) = unless_zero(self.min_fps) {
            config = config.min_fps(min_fps);
        }
        if let Some(spare_cores) = unless_zero(self.spare_cores) {
            config = config.spare_cores(spare_cores.try_into().unwrap_or(0));
        }
        let waiting = callbacks.clone();
        let log = move |level, line: &str| {
            let level = match level {
                LogLevel::Debug => FoglineLogLevel::Debug,
                LogLevel::Info => FoglineLogLevel::Info,
                LogLevel::Warn => FoglineLogLevel::Warn,
                _ => FoglineLogLevel::Error,
            };
            waiting.lines.lock().push((level, c_text(line)));
        };
        Ok((if self.log.is_some() { config.log(log) } else { config }, callbacks))
    }
}
