//! A gateway's end of a WebTransport session.
//!
//! The library's own takes a task and 27 kB of queues for each connection, for streams that this protocol never opens.
//! With one session and one stream, HTTP/3 comes down to a few frames at the start.

use std::io;

use bytes::{Buf, BufMut, Bytes};
use quinn_proto::coding::Codec;
use tokio::io::AsyncReadExt;
use tokio_util::either::Either;
use wtransport::{
    VarInt,
    proto::{
        frame::Frame,
        headers::Headers,
        session::{SessionRequest, SessionResponse},
        settings::Settings,
    },
    quinn::{self, RecvStream, SendStream},
};

use crate::{Connection, ControlStream, PATH, control::control_from_streams};

const CONTROL_STREAM: u8 = 0x00;
const HEADERS_FRAME: u64 = 0x01;
const WEBTRANSPORT_STREAM: u64 = 0x41;
const MAX_FRAME_BYTES: u64 = 4_096;

#[derive(Debug)]
pub struct WebTransportSession {
    pub(crate) quic: quinn::Connection,
    /// What each of its datagrams starts with.
    prefix: quinn::VarInt,
    /// To close either would end the session.
    _streams: (SendStream, (SendStream, RecvStream)),
}

impl WebTransportSession {
    pub(crate) fn send_datagram(&self, payload: &[u8]) {
        let mut datagram = Vec::with_capacity(payload.len() + 1);
        self.prefix.encode(&mut datagram);
        datagram.put_slice(payload);
        _ = self.quic.send_datagram(datagram.into());
    }

    pub(crate) async fn receive_datagram(&self) -> Option<Bytes> {
        loop {
            let mut datagram = self.quic.read_datagram().await.ok()?;
            if quinn::VarInt::decode(&mut datagram) == Ok(self.prefix) {
                return Some(datagram);
            }
        }
    }

    pub fn max_datagram_size(&self) -> Option<usize> {
        self.quic.max_datagram_size()?.checked_sub(1)
    }
}

async fn read_varint(stream: &mut RecvStream) -> io::Result<u64> {
    let mut bytes = [stream.read_u8().await?; 8];
    let length = 1 << (bytes[0] >> 6);
    AsyncReadExt::read_exact(stream, &mut bytes[1..length]).await?;
    bytes[0] &= 0x3f;
    Ok((&bytes[..]).get_uint(length))
}

/// Frames of other kinds may come first.
async fn read_request(stream: &mut RecvStream) -> Option<SessionRequest> {
    loop {
        let (kind, length) = (read_varint(stream).await.ok()?, read_varint(stream).await.ok()?);
        let mut payload = vec![0; (length <= MAX_FRAME_BYTES).then_some(length as usize)?];
        stream.read_exact(&mut payload).await.ok()?;
        if kind == HEADERS_FRAME {
            return Headers::with_frame(&Frame::new_headers(payload.into())).ok()?.try_into().ok();
        }
    }
}

async fn write(stream: &mut SendStream, mut before: Vec<u8>, frame: Frame<'_>) -> Option<()> {
    frame.write(&mut before).ok()?;
    stream.write_all(&before).await.ok()
}

/// `None` if the other end does not ask for a session at [`PATH`] and open a stream in it. It waits for ever.
pub async fn accept<Out, In>(quic: quinn::Connection) -> Option<ControlStream<Out, In>> {
    let settings = Settings::builder().enable_connect_protocol().enable_webtransport().enable_h3_datagrams();
    let settings = settings.webtransport_max_sessions(VarInt::from_u32(1)).build();
    let mut own = quic.open_uni().await.ok()?;
    write(&mut own, vec![CONTROL_STREAM], settings.generate_frame()).await?;

    let mut connect = quic.accept_bi().await.ok()?;
    if read_request(&mut connect.1).await?.path() != PATH {
        write(&mut connect.0, Vec::new(), SessionResponse::not_found().headers().generate_frame()).await?;
        connect.0.finish().ok()?;
        _ = connect.0.stopped().await;
        return None;
    }
    write(&mut connect.0, Vec::new(), SessionResponse::ok().headers().generate_frame()).await?;

    let (id, (send, mut receive)) = (u64::from(connect.0.id()), quic.accept_bi().await.ok()?);
    let head = [read_varint(&mut receive).await.ok()?, read_varint(&mut receive).await.ok()?];
    let prefix = quinn::VarInt::from_u64(id / 4).ok().filter(|_| head == [WEBTRANSPORT_STREAM, id])?;
    let (writer, reader) = control_from_streams(Either::Right(send), Either::Right(receive));
    Some(ControlStream {
        connection: Connection::QuicServer(
            WebTransportSession { quic, prefix, _streams: (own, connect) }.into(),
        ),
        writer,
        reader,
    })
}
