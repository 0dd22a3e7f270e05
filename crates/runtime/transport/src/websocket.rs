//! The protocol on a WebSocket. Each message is binary, and its first byte marks it as a control message or a datagram.

use std::{
    collections::VecDeque,
    io,
    marker::PhantomData,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::limits::{MAX_CONTROL_BYTES, MAX_DATAGRAM_BYTES};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Notify, mpsc},
    time::timeout,
};
pub use tokio_tungstenite::tungstenite::{Error, handshake::derive_accept_key};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Connection, ControlError, ControlReader, ControlStream, ControlWriter, IDLE_TIMEOUT_MS, PathStats,
    control::{self, ControlSource},
};

const CONTROL: u8 = 0;
const DATAGRAM: u8 = 1;
/// The most messages that are held for a slow reader. Past this, TCP holds up the sender.
const UNREAD_MESSAGES: usize = 32;
const UNSENT_CONTROL_MESSAGES: usize = 64;
/// The most datagrams that are written between two checks for a control message.
const BURST: usize = 32;
/// A quiet end is pinged after this long. Even a browser page in the background answers a ping.
const PING_AFTER: Duration = Duration::from_millis(IDLE_TIMEOUT_MS as u64 / 2);
const MEASURING_PERIOD: Duration = Duration::from_secs(1);

/// What one message holds.
#[derive(Debug, PartialEq)]
pub enum Payload {
    Control(Bytes),
    Datagram(Bytes),
    /// A kind from a later release, or a datagram that QUIC would not have carried.
    Ignored,
}

pub fn unpack(message: &Bytes) -> Result<Payload, ControlError> {
    Ok(match *message.first().ok_or(ControlError::InvalidFrame)? {
        CONTROL => Payload::Control(message.slice(1..)),
        DATAGRAM if message.len() <= 1 + MAX_DATAGRAM_BYTES => Payload::Datagram(message.slice(1..)),
        _ => Payload::Ignored,
    })
}

fn pack(kind: u8, payload: &[u8]) -> Message {
    Message::binary([&[kind], payload].concat())
}

#[derive(Debug, Default)]
struct State {
    unsent: VecDeque<Bytes>,
    wants_ping: bool,
    /// When the last ping was asked for, and whether it is yet to be answered.
    pinged: Option<(Instant, bool)>,
    stats: PathStats,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    wake_writer: Notify,
}

impl Shared {
    fn ping(&self) {
        let mut state = self.state.lock();
        if state
            .pinged
            .is_none_or(|(then, is_unanswered)| !is_unanswered && then.elapsed() >= MEASURING_PERIOD)
        {
            state.wants_ping = true;
            state.pinged = Some((Instant::now(), true));
            self.wake_writer.notify_one();
        }
    }

    fn on_pong(&self) {
        let state = &mut *self.state.lock();
        if let Some((then, is_unanswered @ true)) = &mut state.pinged {
            let old = state.stats.rtt;
            let new = then.elapsed();
            state.stats.rtt = if old.is_zero() { new } else { (3 * old + new) / 4 };
            *is_unanswered = false;
        }
    }
}

/// Sends and receives a WebSocket's datagrams. The WebSocket closes when this is dropped.
#[derive(Debug)]
pub struct Socket {
    pub(crate) remote_address: SocketAddr,
    shared: Arc<Shared>,
    max_unsent: usize,
    datagrams: tokio::sync::Mutex<mpsc::Receiver<Bytes>>,
    _pump: AbortOnDropHandle<()>,
}

impl Socket {
    pub(crate) fn send_datagram(&self, datagram: Bytes) {
        let mut state = self.shared.state.lock();
        if state.unsent.len() >= self.max_unsent {
            state.unsent.pop_front();
        }
        state.unsent.push_back(datagram);
        self.shared.wake_writer.notify_one();
    }

    pub(crate) fn unsent_bytes(&self) -> usize {
        self.shared.state.lock().unsent.iter().map(Bytes::len).sum()
    }

    pub(crate) async fn receive_datagram(&self) -> Option<Bytes> {
        self.datagrams.lock().await.recv().await
    }

    /// The round trip is measured only while somebody asks for it.
    pub(crate) fn stats(&self) -> PathStats {
        self.shared.ping();
        self.shared.state.lock().stats
    }
}

/// The queue of control messages that wait to be written to a WebSocket.
#[derive(Debug)]
pub(crate) struct ControlSink(mpsc::Sender<Message>);

impl ControlSink {
    pub(crate) async fn send(&self, message: &[u8]) -> Result<(), ControlError> {
        self.0.send(pack(CONTROL, message)).await.map_err(|_| ControlError::Closed)
    }

    /// Sends a close and waits for the answer, which comes once the other end has read all that came before.
    pub(crate) async fn finish(self) {
        _ = self.0.send(Message::Close(None)).await;
        self.0.closed().await;
    }
}

/// Uses small buffers, because the library's default of 128 KiB each would take 5 GB for 20,000 games.
fn config() -> Option<WebSocketConfig> {
    let config = WebSocketConfig::default();
    let most = Some(1 + MAX_CONTROL_BYTES);
    Some(config.read_buffer_size(2_048).write_buffer_size(8_192).max_message_size(most).max_frame_size(most))
}

/// A byte stream that can carry a WebSocket.
pub trait Io: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Io for T {}

/// Starts the server's end on a connection whose HTTP upgrade has been answered. If it cannot send datagrams fast
/// enough, it keeps only the latest `max_unsent`.
pub async fn accept<Out, In>(io: impl Io, from: SocketAddr, max_unsent: usize) -> ControlStream<Out, In> {
    start(
        WebSocketStream::from_raw_socket(io, Role::Server, config()).await,
        from,
        max_unsent,
        Duration::ZERO,
    )
}

/// Starts the client's end by requesting `url` over `io`, which is already connected to its host.
pub async fn connect<Out, In>(
    io: impl Io,
    url: &str,
    to: SocketAddr,
) -> Result<ControlStream<Out, In>, Error> {
    let began = Instant::now();
    let (stream, _) = tokio_tungstenite::client_async_with_config(url, io, config()).await?;
    Ok(start(stream, to, crate::DATAGRAM_BUFFER_BYTES / MAX_DATAGRAM_BYTES, began.elapsed()))
}

fn start<Out, In>(
    stream: WebSocketStream<impl Io>,
    remote_address: SocketAddr,
    max_unsent: usize,
    rtt: Duration,
) -> ControlStream<Out, In> {
    let (control_sink, unsent) = mpsc::channel(UNSENT_CONTROL_MESSAGES);
    let (to_reader, messages) = mpsc::channel(UNREAD_MESSAGES);
    let (arrived, datagrams) = mpsc::channel(UNREAD_MESSAGES);
    let shared = Arc::<Shared>::default();
    let (sink, mut frames) = stream.split();
    shared.state.lock().stats.rtt = rtt;
    let pump_shared = shared.clone();
    let pump = tokio::spawn(async move {
        let mut writing = std::pin::pin!(write(sink, unsent, &pump_shared));
        tokio::select! {
            fault = read(&mut frames, &to_reader, &arrived, &pump_shared) => {
                let is_remote_fault = matches!(fault, ControlError::TooLong | ControlError::InvalidFrame);
                // If the other end broke the protocol, keep writing so that it can be sent the reason.
                if to_reader.send(Err(fault)).await.is_ok() && is_remote_fault {
                    _ = writing.await;
                }
            }
            _ = &mut writing => {}
        }
    });
    let socket = Socket {
        remote_address,
        shared,
        max_unsent,
        datagrams: datagrams.into(),
        _pump: AbortOnDropHandle::new(pump),
    };
    ControlStream {
        connection: Connection::WebSocket(socket.into()),
        writer: ControlWriter(control::ControlSink::Socket(ControlSink(control_sink)), PhantomData),
        reader: ControlReader(ControlSource::Socket(messages), PhantomData),
    }
}

/// Passes on incoming messages until no more can be read, and returns the reason.
async fn read(
    frames: &mut (impl Stream<Item = Result<Message, Error>> + Unpin),
    control: &mpsc::Sender<Result<Bytes, ControlError>>,
    datagrams: &mpsc::Sender<Bytes>,
    shared: &Shared,
) -> ControlError {
    let mut is_quiet = false;
    loop {
        let frame = match timeout(PING_AFTER, frames.next()).await {
            Ok(Some(Ok(frame))) => frame,
            Ok(Some(Err(Error::Capacity(_)))) => return ControlError::TooLong,
            Ok(Some(Err(error))) => return ControlError::Lost(io::Error::other(error)),
            Ok(None) => return ControlError::Closed,
            Err(_) if is_quiet => return ControlError::Lost(io::ErrorKind::TimedOut.into()),
            Err(_) => {
                is_quiet = true;
                shared.ping();
                continue;
            }
        };
        is_quiet = false;
        shared.state.lock().stats.received += 1;
        match frame {
            Message::Binary(message) => match unpack(&message) {
                Ok(Payload::Control(message)) => _ = control.send(Ok(message)).await,
                Ok(Payload::Datagram(datagram)) => {
                    shared.state.lock().stats.received_datagrams += 1;
                    _ = datagrams.send(datagram).await;
                }
                Ok(Payload::Ignored) => {}
                Err(fault) => return fault,
            },
            Message::Text(_) => return ControlError::InvalidFrame,
            Message::Pong(_) => shared.on_pong(),
            // The library answers these.
            Message::Ping(_) | Message::Close(_) | Message::Frame(_) => {}
        }
    }
}

/// Gives up on an end that has stopped reading, even if it goes on writing.
async fn with_write_timeout(write: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    timeout(2 * PING_AFTER, write).await.unwrap_or_else(|_| Err(Error::Io(io::ErrorKind::TimedOut.into())))
}

async fn write(
    mut sink: impl Sink<Message, Error = Error> + Unpin,
    mut control: mpsc::Receiver<Message>,
    shared: &Shared,
) -> Result<(), Error> {
    loop {
        tokio::select! {
            biased;
            Some(message) = control.recv() => {
                let is_last = message.is_close();
                with_write_timeout(sink.send(message)).await?;
                if is_last {
                    return std::future::pending().await;
                }
            }
            () = shared.wake_writer.notified() => {
                if std::mem::take(&mut shared.state.lock().wants_ping) {
                    with_write_timeout(sink.feed(Message::Ping(Bytes::new()))).await?;
                }
                for _ in 0..BURST {
                    let Some(datagram) = shared.state.lock().unsent.pop_front() else { break };
                    with_write_timeout(sink.feed(pack(DATAGRAM, &datagram))).await?;
                }
                with_write_timeout(sink.flush()).await?;
                if !shared.state.lock().unsent.is_empty() {
                    shared.wake_writer.notify_one();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fogline_protocol::control::Refusal;

    use super::*;

    #[tokio::test]
    async fn an_end_that_is_not_read_keeps_the_newest_datagrams_and_every_control_message() {
        let (near, far) = tokio::io::duplex(256);
        let address = SocketAddr::from(([127, 0, 0, 1], 1));
        let mut server = accept::<Refusal, Refusal>(near, address, 10).await;
        let stream = WebSocketStream::from_raw_socket(far, Role::Client, config()).await;
        let mut client = start::<Refusal, Refusal>(stream, address, 10, Duration::ZERO);
        for number in 0..100 {
            server.connection.send_datagram(vec![number; 1_000].into());
        }
        server.writer.send(Refusal { lease: 7, ..Refusal::default() }).await.unwrap();
        for number in 90..100 {
            assert_eq!(client.connection.receive_datagram().await.unwrap()[0], number);
        }
        assert_eq!(client.reader.next().await.unwrap().lease, 7);
        server.writer.finish().await;
        assert!(client.reader.next().await.is_err() && client.connection.receive_datagram().await.is_none());
    }
}
