//! Routes a session's QUIC packets through an emulated link, which all its connections share.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use bytes::Bytes;
use fogline_replication::Emulator;
use tokio::{
    net::UdpSocket,
    runtime::{Builder, Handle},
    sync::mpsc,
    task::JoinSet,
};

use super::{SystemClock, dial::any_address, or_never};
use crate::{EmulatedLink, net::Clock};

/// The size of a packet's IPv4 and UDP headers.
const HEADER_BYTES: usize = 28;

/// A packet that is crossing the emulated link.
#[derive(Debug, Clone)]
struct Packet {
    /// The socket that the packet leaves by.
    socket: Arc<UdpSocket>,
    to: SocketAddr,
    bytes: Bytes,
}

/// A running emulated link. It has a thread of its own, so that its CPU time can be told apart from the game's.
#[derive(Debug, Clone)]
pub(super) struct Emulation {
    /// The packets to carry, each with whether it comes from the game.
    packets: mpsc::UnboundedSender<(bool, Packet)>,
    runtime: Handle,
}

impl Emulation {
    pub(super) fn start(link: &EmulatedLink) -> io::Result<Self> {
        let (sender, mut packets) = mpsc::unbounded_channel::<(bool, Packet)>();
        let mut emulators = link.emulators(Instant::now());
        let cpu_us = link.cpu_us.clone();
        let carry = async move {
            let mut counted_us = 0;
            loop {
                let next = emulators.iter().filter_map(Emulator::next_arrival).min();
                tokio::select! {
                    packet = packets.recv() => match packet {
                        Some((is_up, packet)) => emulators[usize::from(is_up)].send_sized(Instant::now(), packet.bytes.len() + HEADER_BYTES, packet),
                        None => return,
                    },
                    () = or_never(next.map(|at| tokio::time::sleep_until(at.into()))) => {}
                }
                for emulator in &mut emulators {
                    while let Some((_, Packet { socket, to, bytes })) = emulator.receive(Instant::now()) {
                        _ = socket.send_to(&bytes, to).await;
                    }
                }
                let used_us = SystemClock.thread_cpu().as_micros() as u64;
                cpu_us
                    .fetch_add(used_us.saturating_sub(std::mem::replace(&mut counted_us, used_us)), Relaxed);
            }
        };
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let emulation = Self { packets: sender, runtime: runtime.handle().clone() };
        std::thread::Builder::new().name("fogline-link".into()).spawn(move || runtime.block_on(carry))?;
        Ok(emulation)
    }

    /// An address on loopback that leads to `target`, for as long as the tasks are kept.
    pub(super) fn to(&self, target: SocketAddr) -> io::Result<(SocketAddr, JoinSet<()>)> {
        let _runtime = self.runtime.enter();
        let bind = |address: SocketAddr| {
            let socket = std::net::UdpSocket::bind(address)?;
            socket.set_nonblocking(true).and_then(|()| UdpSocket::from_std(socket)).map(Arc::new)
        };
        let near = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let far = bind(any_address(target))?;
        let address = near.local_addr()?;
        let link = self.packets.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut game = None;
            let mut up = [0; 2_048];
            let mut down = [0; 2_048];
            loop {
                _ = tokio::select! {
                    Ok((length, from)) = near.recv_from(&mut up) => {
                        game = Some(from);
                        let bytes = Bytes::copy_from_slice(&up[..length]);
                        link.send((true, Packet { socket: far.clone(), to: target, bytes }))
                    }
                    Ok((length, _)) = far.recv_from(&mut down), if game.is_some() => {
                        let bytes = Bytes::copy_from_slice(&down[..length]);
                        link.send((false, Packet { socket: near.clone(), to: game.unwrap_or(address), bytes }))
                    }
                    else => return,
                };
            }
        });
        Ok((address, tasks))
    }
}
