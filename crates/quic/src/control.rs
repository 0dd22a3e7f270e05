//! The control stream: protobuf messages, each after its length as four bytes, big-endian.

use std::{io, marker::PhantomData};

use fogline_protocol::limits::MAX_CONTROL_BYTES;
use futures_util::{SinkExt, StreamExt};
use prost::Message;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec, LengthDelimitedCodecError};
use wtransport::{RecvStream, SendStream};

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("the connection was closed")]
    Closed,
    #[error("the connection was lost: {0}")]
    Lost(io::Error),
    #[error("a control message is over {MAX_CONTROL_BYTES} bytes")]
    TooLong,
    #[error("a control message is malformed: {0}")]
    Malformed(#[from] prost::DecodeError),
}

impl From<io::Error> for ControlError {
    fn from(error: io::Error) -> Self {
        let is_too_long = error.get_ref().is_some_and(|inner| inner.is::<LengthDelimitedCodecError>());
        if is_too_long { Self::TooLong } else { Self::Lost(error) }
    }
}

#[derive(Debug)]
pub struct ControlWriter<M>(FramedWrite<SendStream, LengthDelimitedCodec>, PhantomData<fn(M)>);

#[derive(Debug)]
pub struct ControlReader<M>(FramedRead<RecvStream, LengthDelimitedCodec>, PhantomData<fn() -> M>);

pub fn control<Out, In>(
    (send, receive): (SendStream, RecvStream),
) -> (ControlWriter<Out>, ControlReader<In>) {
    let codec = || LengthDelimitedCodec::builder().max_frame_length(MAX_CONTROL_BYTES).new_codec();
    (
        ControlWriter(FramedWrite::new(send, codec()), PhantomData),
        ControlReader(FramedRead::new(receive, codec()), PhantomData),
    )
}

impl<M: Message> ControlWriter<M> {
    pub async fn send(&mut self, message: M) -> Result<(), ControlError> {
        Ok(self.0.send(bytes::Bytes::from(message.encode_to_vec())).await?)
    }

    /// Ends the stream, and waits until the other end has all of it. Closing a connection does not.
    pub async fn finish(self) {
        _ = self.0.into_inner().finish().await;
    }
}

impl<M: Message + Default> ControlReader<M> {
    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<M, ControlError> {
        Ok(M::decode(self.0.next().await.ok_or(ControlError::Closed)??)?)
    }
}
