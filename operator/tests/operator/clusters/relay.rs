//! A far-away gateway: a UDP relay that delays each datagram by the link emulator.

use std::{
    collections::HashMap,
    fs::File,
    net::{SocketAddr, UdpSocket},
    os::fd::AsFd,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_replication::{Conditions, Emulator};
use rustix::thread::move_into_link_name_space;

/// One game's socket towards the gateway, and its link in each direction.
struct Flow(UdpSocket, [Emulator; 2]);

fn bind(address: impl std::net::ToSocketAddrs) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

/// It relays in the namespace of the file `network`, until what is returned has been dropped.
pub fn start(network: String, [listen, gateway]: [SocketAddr; 2], one_way: Duration) -> Sender<()> {
    let (hold, held) = mpsc::channel();
    std::thread::spawn(move || {
        move_into_link_name_space(File::open(network).unwrap().as_fd(), None).unwrap();
        let (front, mut flows, mut buffer) = (bind(listen), HashMap::new(), [0; 2_048]);
        let link = || Emulator::new(Conditions { delay: one_way, ..Conditions::default() }, 1);
        while held.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout) {
            let now = Instant::now();
            while let Ok((length, game)) = front.recv_from(&mut buffer) {
                let Flow(_, [out, _]) =
                    flows.entry(game).or_insert_with(|| Flow(bind((listen.ip(), 0)), [link(), link()]));
                out.send(now, Bytes::copy_from_slice(&buffer[..length]));
            }
            for (game, Flow(socket, [out, back])) in &mut flows {
                while let Ok(length) = socket.recv(&mut buffer) {
                    back.send(now, Bytes::copy_from_slice(&buffer[..length]));
                }
                std::iter::from_fn(|| out.receive(now))
                    .for_each(|(_, datagram)| _ = socket.send_to(&datagram, gateway));
                std::iter::from_fn(|| back.receive(now))
                    .for_each(|(_, datagram)| _ = front.send_to(&datagram, game));
            }
        }
    });
    hold
}
