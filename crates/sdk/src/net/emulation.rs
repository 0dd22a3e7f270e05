//! Sends a session's QUIC packets round by an emulated link, which all its connections share.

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

use super::{dial::any_address, or_never};
use crate::EmulatedLink;

/// IPv4's and UDP's.
const HEADER_BYTES: usize = 28;

/// The socket that it leaves by, where it goes, and its bytes.
type Packet = (Arc<UdpSocket>, SocketAddr, Bytes);

/// It has a thread of its own, so that what it costs can be told from what the game does.
#[derive(Debug, Clone)]
pub(super) struct Emulation {
    /// Each with whether it is from the game.
    packets: mpsc::UnboundedSender<(bool, Packet)>,
    runtime: Handle,
}

impl Emulation {
    pub(super) fn start(link: &EmulatedLink) -> io::Result<Self> {
        let (sender, mut packets) = mpsc::unbounded_channel::<(bool, Packet)>();
        let (mut emulators, cpu_us) = (link.emulators(Instant::now()), link.cpu_us.clone());
        let carry = async move {
            let mut counted_us = 0;
            loop {
                let next = emulators.iter().filter_map(Emulator::next_arrival).min();
                tokio::select! {
                    packet = packets.recv() => match packet {
                        Some((is_up, packet)) => emulators[usize::from(is_up)].send_sized(Instant::now(), packet.2.len() + HEADER_BYTES, packet),
                        None => return,
                    },
                    () = or_never(next.map(|at| tokio::time::sleep_until(at.into()))) => {}
                }
                for emulator in &mut emulators {
                    while let Some((_, (socket, to, bytes))) = emulator.receive(Instant::now()) {
                        _ = socket.send_to(&bytes, to).await;
                    }
                }
                let used_us = crate::session::thread_cpu().as_micros() as u64;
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
        let _own = self.runtime.enter();
        let bind = |address: SocketAddr| {
            let socket = std::net::UdpSocket::bind(address)?;
            socket.set_nonblocking(true).and_then(|()| UdpSocket::from_std(socket)).map(Arc::new)
        };
        let (near, far) = (bind((Ipv4Addr::LOCALHOST, 0).into())?, bind(any_address(target))?);
        let (address, link, mut tasks) = (near.local_addr()?, self.packets.clone(), JoinSet::new());
        tasks.spawn(async move {
            let (mut game, mut up, mut down) = (None, [0; 2_048], [0; 2_048]);
            loop {
                _ = tokio::select! {
                    Ok((length, from)) = near.recv_from(&mut up) => {
                        game = Some(from);
                        link.send((true, (far.clone(), target, Bytes::copy_from_slice(&up[..length]))))
                    }
                    Ok((length, _)) = far.recv_from(&mut down), if game.is_some() => {
                        link.send((false, (near.clone(), game.unwrap_or(address), Bytes::copy_from_slice(&down[..length]))))
                    }
                    else => return,
                };
            }
        });
        Ok((address, tasks))
    }
}
