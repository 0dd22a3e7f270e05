//! Runs every bot on one thread and one socket, behind a delay. The bots share the machine with the site, so they must
//! cost little.

use std::{
    collections::VecDeque,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc,
        mpsc::{Receiver, TryRecvError},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use bytes::BytesMut;
use fogline_sdk::Credentials;
use fogline_testkit::client::{SOCKET_BUFFER_BYTES, pinned_tls};
use parking_lot::Mutex;
use quinn_proto::{ClientConfig, DatagramEvent, Endpoint, crypto::rustls::QuicClientConfig};

use super::bot::{Bot, BotSpec, Tally};

/// The socket is read this often, which costs far less than waking for each packet.
const STRIDE: Duration = Duration::from_millis(1);

pub(super) struct Swarm {
    socket: UdpSocket,
    gateway: SocketAddr,
    /// The delay in each direction. An incoming packet waits half a stride more, on average.
    delay: Duration,
    endpoint: Endpoint,
    config: ClientConfig,
    /// The bots, indexed by their connections' handles.
    bots: Vec<Bot>,
    /// When each bot next has something to do.
    wakes: Vec<Instant>,
    /// The packets that are being delayed, each with when it is due.
    outgoing: VecDeque<(Instant, Vec<u8>)>,
    incoming: VecDeque<(Instant, BytesMut)>,
    /// When the socket was last read.
    read: Instant,
    tally: Arc<Mutex<Tally>>,
}

impl Swarm {
    pub(super) fn new(
        credentials: &Credentials,
        round_trip: Duration,
        tally: Arc<Mutex<Tally>>,
    ) -> Result<Self> {
        let (tls, gateway) = pinned_tls(credentials)?;
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
        socket.connect(gateway)?;
        socket.set_nonblocking(true)?;
        let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
        config.transport_config(fogline_transport::transport().into());
        let endpoint = Endpoint::new(Arc::default(), None, false, None);
        Ok(Self {
            socket,
            gateway,
            delay: round_trip / 2,
            endpoint,
            config,
            bots: Vec::new(),
            wakes: Vec::new(),
            outgoing: VecDeque::new(),
            incoming: VecDeque::new(),
            read: Instant::now(),
            tally,
        })
    }

    /// Runs the bots until the sender of `recruits` is dropped, or a bot fails.
    pub(super) fn run(mut self, recruits: &Receiver<BotSpec>) -> Result<()> {
        loop {
            match recruits.try_recv() {
                Ok(bot_spec) => {
                    let (_, quic) = self.endpoint.connect(
                        Instant::now(),
                        self.config.clone(),
                        self.gateway,
                        "localhost",
                    )?;
                    self.bots.push(Bot::new(quic, bot_spec));
                    self.wakes.push(Instant::now());
                }
                Err(TryRecvError::Disconnected) => return Ok(()),
                Err(TryRecvError::Empty) => {}
            }
            self.exchange();
            while let Some((_, packet)) = self.incoming.pop_front_if(|(due, _)| *due <= Instant::now()) {
                let now = Instant::now();
                let answer = &mut Vec::new();
                if let Some(DatagramEvent::ConnectionEvent(handle, event)) =
                    self.endpoint.handle(now, self.gateway, None, None, packet, answer)
                {
                    self.bots[handle.0].quic.handle_event(event);
                    self.serve(handle.0)?;
                }
            }
            let now = Instant::now();
            for index in 0..self.bots.len() {
                if self.wakes[index] <= now {
                    self.serve(index)?;
                }
            }
            std::thread::sleep(STRIDE);
        }
    }

    fn serve(&mut self, index: usize) -> Result<()> {
        let bot = &mut self.bots[index];
        let now = Instant::now();
        bot.act(now, &self.tally)?;
        while let Some(event) = bot.quic.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(quinn_proto::ConnectionHandle(index), event) {
                bot.quic.handle_event(answer);
            }
        }
        let mut packet = Vec::new();
        while bot.quic.poll_transmit(now, 1, &mut packet).is_some() {
            self.outgoing.push_back((now + self.delay, std::mem::take(&mut packet)));
        }
        self.wakes[index] = bot.wake();
        self.exchange();
        Ok(())
    }

    /// Sends the packets that are due, and reads the socket. It is also called between bots, since a network does not
    /// wait.
    fn exchange(&mut self) {
        while let Some((_, packet)) = self.outgoing.pop_front_if(|(due, _)| *due <= Instant::now()) {
            _ = self.socket.send(&packet);
        }
        if self.read.elapsed() >= STRIDE {
            let mut buffer = [0; 2_048];
            while let Ok(length) = self.socket.recv(&mut buffer) {
                self.incoming.push_back((Instant::now() + self.delay - STRIDE, buffer[..length].into()));
            }
            self.read = Instant::now();
        }
    }
}
