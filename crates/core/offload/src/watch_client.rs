//! Finding a group to watch, and asking for it again when its stream stops. The SDK and a render proxy both do this.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_protocol::{
    Malformed, Name,
    control::Whereabouts,
    lease::{
        Ticket,
        ticket::{Purpose, Show, show::End},
    },
    limits::TICK_HZ,
};
use fogline_simulation::Description;
use prost::Message;

use crate::Watcher;

/// How often the owner is asked where its group is. It also reports each move unasked.
pub const LOCATE_PERIOD: Duration = Duration::from_millis(500);
/// A stream that has been silent for this long is asked for afresh.
const RESTART_AFTER: Duration = Duration::from_secs(3);
/// How long a stream that keeps coming may take to send every object once.
const FIRST_SYNC_LIMIT: Duration = Duration::from_secs(60);

/// What lets a session watch a group: the owner's session, and the group's key. The SDK calls it a pass.
#[derive(Debug, Clone)]
pub struct WatchToken {
    session: String,
    key: String,
}

impl WatchToken {
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        match text.split_once('.') {
            Some((session, key)) if session.parse::<Name>().is_ok() && key.parse::<Name>().is_ok() => {
                Ok(Self { session: session.into(), key: key.into() })
            }
            _ => Err(Malformed::new("that is not a pass, as `Session::pass` gives one")),
        }
    }

    /// The ticket that attaches `lease` to the group's owner or to its workers.
    pub fn ticket(&self, lease: u32, end: End) -> Ticket {
        let show = Show { session: self.session.clone(), key: self.key.clone(), end: end.into() };
        Ticket { lease, purpose: Some(Purpose::Show(show)), ..Ticket::default() }
    }
}

/// A datagram that a watcher is sent.
#[derive(Debug)]
pub enum WatchPacket {
    /// For [`Watcher::receive`].
    Stream(Bytes),
    /// The owner's answer: what the group is, and where its one or two authorities are.
    Location(Whereabouts),
}

impl WatchPacket {
    /// A location starts with a zero byte, which no protobuf message does. One that is malformed gives `None`.
    pub fn parse(datagram: Bytes) -> Option<Self> {
        let Some(answer) = datagram.strip_prefix(&[0]) else { return Some(Self::Stream(datagram)) };
        let mut location =
            Whereabouts::decode(answer).ok().filter(|location| TICK_HZ.contains(&location.tick_hz))?;
        location.authorities.truncate(2);
        Some(Self::Location(location))
    }
}

/// Says when a watch has waited for its stream for long enough.
#[derive(Debug)]
pub struct RestartTimer {
    began: Instant,
}

impl RestartTimer {
    pub fn new(now: Instant) -> Self {
        Self { began: now }
    }

    /// Restarts the watcher, if there is one, when nothing useful has come for too long. Returns whether that time has
    /// come, and then the caller must attach new leases, so that it is served as a new watcher.
    pub fn poll<D: Description>(&mut self, now: Instant, watcher: Option<&mut Watcher<D>>) -> bool {
        let is_syncing = now < self.began + FIRST_SYNC_LIMIT;
        let last_heard = watcher
            .as_ref()
            .and_then(|watcher| watcher.last_heard().or(watcher.last_heard_any().filter(|_| is_syncing)));
        if now < last_heard.map_or(self.began, |at| at.max(self.began)) + RESTART_AFTER {
            return false;
        }
        self.began = now;
        if let Some(watcher) = watcher {
            watcher.restart();
        }
        true
    }
}
