//! What the library imports from a JavaScript host, and the functions that only that host calls. sdk/js is their only
//! user, so they are not in the header.
//!
//! One instance of the module has one session, or else the leases of one Web Worker.

use std::{
    alloc::{Layout, alloc_zeroed, dealloc},
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_sdk::{
    Config, Error, Session,
    browser::{LeaseTerms, Page, PageEvents, SocketEvent, SocketId, SpareCore, Traffic},
};
use parking_lot::Mutex;

/// Enough for any field of the header's structs.
const ALIGNMENT: usize = 8;

#[link(wasm_import_module = "page")]
unsafe extern "C" {
    safe fn now_ms() -> f64;
    safe fn panicked(text: *const u8, bytes: usize);
    safe fn open(is_quic: bool, url: *const u8, bytes: usize, hashes: *const u8, count: usize) -> u32;
    safe fn send(socket: u32, is_datagram: bool, data: *const u8, bytes: usize);
    safe fn close(socket: u32);
    safe fn fetch_credentials();
    safe fn start_lease(lease: u32, is_crowd: bool, epoch: u64, tick_hz: u32) -> bool;
    safe fn send_lease_packet(lease: u32, data: *const u8, bytes: usize);
    safe fn stop_lease(lease: u32);
}

static EVENTS: Mutex<Option<PageEvents>> = Mutex::new(None);
static LEASES: Mutex<BTreeMap<u32, SpareCore>> = Mutex::new(BTreeMap::new());

fn now() -> Instant {
    // This target has no `Instant::now`. Its `Instant` is a plain `Duration`, for which zeros are valid.
    let origin: Instant = unsafe { std::mem::transmute(Duration::ZERO) };
    // The origin is a day back, so that a time shortly before the page's start exists too.
    origin + Duration::from_secs_f64(86_400.0 + now_ms() / 1e3)
}

#[derive(Debug)]
struct Host;

impl Page for Host {
    fn now(&self) -> Instant {
        now()
    }

    fn open(&self, is_quic: bool, url: &str, hashes: &[[u8; 32]]) -> SocketId {
        SocketId(open(is_quic, url.as_ptr(), url.len(), hashes.as_ptr().cast(), hashes.len()))
    }

    fn send(&self, socket: SocketId, traffic: Traffic, bytes: &[u8]) {
        send(socket.0, traffic == Traffic::Datagram, bytes.as_ptr(), bytes.len());
    }

    fn close(&self, socket: SocketId) {
        close(socket.0);
    }

    fn fetch_credentials(&self) {
        fetch_credentials();
    }

    fn start_lease(&self, terms: LeaseTerms) -> bool {
        start_lease(terms.lease, terms.is_crowd, terms.epoch, terms.tick_hz)
    }

    fn send_to_lease(&self, lease: u32, packet: &[u8]) {
        send_lease_packet(lease, packet.as_ptr(), packet.len());
    }

    fn stop_lease(&self, lease: u32) {
        stop_lease(lease);
    }
}

pub(crate) fn start(config: Config) -> Result<Session, Error> {
    let (session, events) = Session::start_in_page(config, Arc::new(Host))?;
    *EVENTS.lock() = Some(events);
    Ok(session)
}

fn with_events<T: Default>(work: impl FnOnce(&PageEvents) -> T) -> T {
    EVENTS.lock().as_ref().map(work).unwrap_or_default()
}

unsafe fn copy(data: *const u8, bytes: usize) -> Vec<u8> {
    unsafe { std::slice::from_raw_parts(data, bytes) }.to_vec()
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), ALIGNMENT).expect("the host asks for less than its memory can hold")
}

/// Call it first. A panic traps the module, so its message is passed to the host beforehand.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_page_init(seed: f64) {
    fastrand::seed(seed.to_bits());
    std::panic::set_hook(Box::new(|panic| {
        let text = panic.to_string();
        panicked(text.as_ptr(), text.len());
    }));
}

/// Returns zeroed memory for the host's arguments, or null.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_page_allocate(bytes: usize) -> *mut u8 {
    unsafe { alloc_zeroed(layout(bytes)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_page_free(memory: *mut u8, bytes: usize) {
    unsafe { dealloc(memory, layout(bytes)) }
}

/// Call it after releasing the session. It releases the session's leases, and closes its sockets.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_page_end() {
    EVENTS.lock().take();
}

#[unsafe(no_mangle)]
pub extern "C" fn fogline_page_tick() {
    with_events(PageEvents::tick);
}

#[unsafe(no_mangle)]
pub extern "C" fn fogline_page_opened(socket: u32) {
    with_events(|events| events.socket(SocketId(socket), SocketEvent::Opened));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_page_received(
    socket: u32,
    is_datagram: bool,
    data: *const u8,
    bytes: usize,
) {
    let traffic = if is_datagram { Traffic::Datagram } else { Traffic::Control };
    let event = SocketEvent::Received(traffic, unsafe { copy(data, bytes) }.into());
    with_events(|events| events.socket(SocketId(socket), event));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_page_closed(socket: u32, reason: *const u8, bytes: usize) {
    let event = SocketEvent::Closed(String::from_utf8_lossy(&unsafe { copy(reason, bytes) }).into());
    with_events(|events| events.socket(SocketId(socket), event));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_page_lease_packet(lease: u32, data: *const u8, bytes: usize) {
    with_events(|events| events.lease_packet(lease, unsafe { copy(data, bytes) }.into()));
}

/// Returns the milliseconds to wait before the next attempt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_page_fetch_failed(reason: *const u8, bytes: usize) -> f64 {
    let reason = unsafe { copy(reason, bytes) };
    with_events(|events| events.fetch_failed(&String::from_utf8_lossy(&reason))).as_secs_f64() * 1e3
}

#[unsafe(no_mangle)]
pub extern "C" fn fogline_lease_start(lease: u32, is_crowd: bool, epoch: u64, tick_hz: u32) {
    LEASES.lock().insert(lease, SpareCore::start(LeaseTerms { lease, is_crowd, epoch, tick_hz }, now()));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_lease_receive(lease: u32, data: *const u8, bytes: usize) {
    if let Some(spare_core) = LEASES.lock().get_mut(&lease) {
        spare_core.receive(now(), unsafe { copy(data, bytes) }.into());
    }
}

/// Does what is due in a lease. Returns the milliseconds until more is.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_lease_poll(lease: u32) -> f64 {
    let mut send = |packet: &[u8]| send_lease_packet(lease, packet.as_ptr(), packet.len());
    let wait = LEASES.lock().get_mut(&lease).map(|spare_core| spare_core.poll(&now, &mut send));
    wait.map_or(f64::INFINITY, |wait| wait.as_secs_f64() * 1e3)
}

#[unsafe(no_mangle)]
pub extern "C" fn fogline_lease_stop(lease: u32) {
    LEASES.lock().remove(&lease);
}
