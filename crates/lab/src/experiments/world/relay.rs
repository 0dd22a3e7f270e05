//! A UDP relay on loopback that holds each packet back, for one socket with many connections.

use std::{
    collections::VecDeque,
    io,
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

use fogline_platform::CancellationToken;

use crate::client::SOCKET_BUFFER_BYTES;

/// Packets are taken in batches this far apart, which costs far less than waking for each. A packet waits for half of it at each end of its delay.
const STRIDE: Duration = Duration::from_millis(1);

/// Returns the address that leads to `target`, `delay` later each way, until `stop`.
pub(super) fn start(target: SocketAddr, delay: Duration, stop: CancellationToken) -> io::Result<SocketAddr> {
    let bind = || {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
        socket.set_nonblocking(true).map(|()| socket)
    };
    let sockets = [bind()?, bind()?];
    let address = sockets[0].local_addr()?;
    std::thread::Builder::new().name("relay".into()).spawn(move || {
        let (mut ends, mut queues, mut buffer) =
            ([address, target], [VecDeque::new(), VecDeque::new()], [0; 2_048]);
        while !stop.is_cancelled() {
            for (from, to) in [(0, 1), (1, 0)] {
                while let Ok((length, sender)) = sockets[from].recv_from(&mut buffer) {
                    ends[from] = sender;
                    queues[to].push_back((Instant::now() + delay - STRIDE, buffer[..length].to_vec()));
                }
                while let Some((_, packet)) = queues[to].pop_front_if(|(due, _)| *due <= Instant::now()) {
                    _ = sockets[to].send_to(&packet, ends[to]);
                }
            }
            std::thread::sleep(STRIDE);
        }
    })?;
    Ok(address)
}
