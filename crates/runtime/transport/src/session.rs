//! A gateway's end of a WebTransport session.
//!
//! The library's session takes a task and 27 kB of queues for each connection, for streams that this protocol never
//! opens. With one session and one stream, HTTP/3 comes down to a few frames at the start.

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
/// The setting by which later drafts of WebTransport say how many sessions a connection may have. Safari looks for it.
const WT_MAX_SESSIONS: u32 = 0x14e9_cd29;
const MAX_FRAME_BYTES: u64 = 4_096;

#[derive(Debug)]
pub struct WebTransportSession {
    pub(crate) quic: quinn::Connection,
    /// The prefix that HTTP/3 puts on each of the session's datagrams.
    prefix: quinn::VarInt,
    /// The HTTP/3 control stream and the CONNECT stream. They are kept because closing either would end the session.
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

/// Reads the CONNECT request, skipping any frames of other kinds that come first.
async fn read_request(stream: &mut RecvStream) -> Option<SessionRequest> {
    loop {
        let kind = read_varint(stream).await.ok()?;
        let length = read_varint(stream).await.ok()?;
        if length > MAX_FRAME_BYTES {
            return None;
        }
        let mut payload = vec![0; length as usize];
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

/// Accepts a session, with no timeout. Returns `None` if the other end does not ask for a session at [`PATH`] and open
/// a stream in it. The session comes with the request that asked for it.
pub async fn accept<Out, In>(quic: quinn::Connection) -> Option<(ControlStream<Out, In>, SessionRequest)> {
    let settings = Settings::builder().enable_connect_protocol().enable_webtransport().enable_h3_datagrams();
    let settings = settings.webtransport_max_sessions(VarInt::from_u32(1)).build();
    let mut own = quic.open_uni().await.ok()?;
    let mut settings = settings.generate_frame().payload().to_vec();
    for number in [WT_MAX_SESSIONS, 1] {
        quinn::VarInt::from_u32(number).encode(&mut settings);
    }
    write(&mut own, vec![CONTROL_STREAM], Frame::new_settings(settings.into())).await?;

    let mut connect = quic.accept_bi().await.ok()?;
    let (response, request) = &mut connect;
    let request = read_request(request).await?;
    if request.path().split('?').next() != Some(PATH) {
        write(response, Vec::new(), SessionResponse::not_found().headers().generate_frame()).await?;
        response.finish().ok()?;
        _ = response.stopped().await;
        return None;
    }
    write(response, Vec::new(), SessionResponse::ok().headers().generate_frame()).await?;

    let id = u64::from(response.id());
    let (send, mut receive) = quic.accept_bi().await.ok()?;
    let head = [read_varint(&mut receive).await.ok()?, read_varint(&mut receive).await.ok()?];
    let prefix = quinn::VarInt::from_u64(id / 4).ok().filter(|_| head == [WEBTRANSPORT_STREAM, id])?;
    let (writer, reader) = control_from_streams(Either::Right(send), Either::Right(receive));
    let connection =
        Connection::QuicServer(WebTransportSession { quic, prefix, _streams: (own, connect) }.into());
    Some((ControlStream { connection, writer, reader }, request))
}
