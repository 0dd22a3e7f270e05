// A browser's two ways to a gateway, which both carry control messages and datagrams as bytes. `@fogline/sdk` has this file too.

/**
 * No listener is called from within a call to its socket, or once that has been closed.
 * @typedef {{opened(): void, control(message: Uint8Array): void, datagram(datagram: Uint8Array): void, closed(reason: string): void}} SocketListener
 */
/** @typedef {{control(message: Uint8Array): void, datagram(datagram: Uint8Array): void, close(): void}} Socket */

const QUEUED_DATAGRAMS = 512;
const LENGTH_BYTES = 4;
/** How long a closing session has to deliver its last control messages. */
const LINGER_MS = 500;
/** A WebSocket drops datagrams, as a network would, while this much waits to be sent. */
const MAX_UNSENT_BYTES = 1 << 20;
const CONTROL = 0;
const DATAGRAM = 1;
const ignore = () => {};

/** @param {ArrayLike<number>} first @param {Uint8Array} second */
export function join(first, second) {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

/** @param {ReadableStream<Uint8Array>} stream @param {(bytes: Uint8Array) => void} take */
async function drain(stream, take) {
  for (const reader = stream.getReader(); ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    take(value);
  }
}

/** Cuts a stream into the messages that each follow their length. @param {(message: Uint8Array) => void} take */
function messageReader(take) {
  let unread = new Uint8Array();
  return (/** @type {Uint8Array} */ bytes) => {
    unread = join(unread, bytes);
    while (unread.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + new DataView(unread.buffer, unread.byteOffset).getUint32(0);
      if (unread.length < end) return;
      take(unread.subarray(LENGTH_BYTES, end));
      unread = unread.subarray(end);
    }
  };
}

/** @param {string} url @param {Uint8Array<ArrayBuffer>[]} certificateHashes @param {SocketListener} listener @returns {Socket} */
export function openWebTransport(url, certificateHashes, listener) {
  /** @type {WebTransport | undefined} */
  let transport;
  /** @type {WritableStreamDefaultWriter | undefined} */
  let control;
  /** @type {WritableStreamDefaultWriter | undefined} */
  let datagrams;
  let isClosed = false;

  const run = async () => {
    const serverCertificateHashes = certificateHashes.map((value) => ({ algorithm: "sha-256", value }));
    transport = new WebTransport(url, certificateHashes.length > 0 ? { serverCertificateHashes } : {});
    transport.closed.catch(ignore);
    await transport.ready;
    const stream = await transport.createBidirectionalStream();
    // Safari has only the newer form of the datagram API, and Chromium the older.
    const duplex = /** @type {WebTransportDatagramDuplexStream & {createWritable?(): WritableStream}} */ (transport.datagrams);
    const queues = ["incomingHighWaterMark", "outgoingHighWaterMark", "incomingMaxBufferedDatagrams", "outgoingMaxBufferedDatagrams"];
    for (const queue of queues.filter((name) => name in duplex)) Reflect.set(duplex, queue, QUEUED_DATAGRAMS);
    datagrams = (duplex.createWritable?.() ?? duplex.writable).getWriter();
    control = stream.writable.getWriter();
    if (isClosed) return;
    listener.opened();
    // The control stream is read to its end, since a gateway says there why it closes.
    drain(duplex.readable, (datagram) => isClosed || listener.datagram(datagram)).catch(ignore);
    await drain(stream.readable, messageReader((message) => isClosed || listener.control(message)));
  };
  const close = () => {
    if (isClosed) return;
    isClosed = true;
    control?.close().catch(ignore);
    setTimeout(() => transport?.close(), control ? LINGER_MS : 0);
  };
  const end = (/** @type {unknown} */ cause) => {
    if (!isClosed) listener.closed(`${url}: ${cause instanceof Error ? cause.message : "the connection was closed"}`);
    close();
  };
  run().then(end, end);
  return {
    control(message) {
      const framed = join(new Uint8Array(LENGTH_BYTES), message);
      new DataView(framed.buffer).setUint32(0, message.length);
      control?.write(framed).catch(ignore);
    },
    datagram: (datagram) => void datagrams?.write(datagram).catch(ignore),
    close,
  };
}

/** @param {string} url @param {SocketListener} listener @returns {Socket} */
export function openWebSocket(url, listener) {
  /** @type {WebSocket | undefined} */
  let socket;
  let isClosed = false;
  const end = (/** @type {string} */ reason) => void (isClosed || listener.closed(`${url}: ${reason}`));
  try {
    socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => isClosed || listener.opened();
    socket.onclose = () => end("the connection was refused or closed");
    socket.onmessage = ({ data }) => {
      const bytes = new Uint8Array(data);
      if (!isClosed && bytes[0] === CONTROL) listener.control(bytes.subarray(1));
      if (!isClosed && bytes[0] === DATAGRAM) listener.datagram(bytes.subarray(1));
    };
  } catch (error) {
    queueMicrotask(() => end(String(error)));
  }
  const write = (/** @type {number} */ kind, /** @type {Uint8Array} */ bytes) => {
    const isDropped = kind === DATAGRAM && (socket?.bufferedAmount ?? 0) > MAX_UNSENT_BYTES;
    if (socket && socket.readyState === socket.OPEN && !isDropped) socket.send(join([kind], bytes));
  };
  return {
    control: (message) => write(CONTROL, message),
    datagram: (datagram) => write(DATAGRAM, datagram),
    close() {
      isClosed = true;
      socket?.close();
    },
  };
}
