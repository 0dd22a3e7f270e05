//! Two channels over an emulated link, in virtual time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_protocol::{Epoch, lease::note::Body, limits::MAX_PACKET_BYTES};
use fogline_replication::{Channel, Conditions, Emulator};

fn part(index: usize) -> Body {
    Body::Part(vec![index as u8; 50_000].into())
}

/// Sends 2 MB. Returns the bits a second, and the sender's round trip at the end.
fn transfer(conditions: Conditions) -> (f64, Duration) {
    let (start, parts) = (Instant::now(), 40);
    let [mut sender, mut receiver] = [(); 2].map(|()| Channel::new(Epoch(2), MAX_PACKET_BYTES, start));
    let [mut out, mut back] = [1, 2].map(|seed| Emulator::new(conditions, seed));
    (0..parts).for_each(|index| sender.send(part(index)));
    let (mut now, mut arrived) = (start, 0);
    while arrived < parts {
        now += Duration::from_millis(1);
        assert!(now < start + Duration::from_secs(120), "only {arrived} parts arrived");
        for (channel, outgoing) in [(&mut sender, &mut out), (&mut receiver, &mut back)] {
            while let Some(packet) = channel.poll_packet(now) {
                assert!(packet.len() <= MAX_PACKET_BYTES);
                outgoing.send(now, packet);
            }
        }
        for (channel, incoming) in [(&mut sender, &mut back), (&mut receiver, &mut out)] {
            std::iter::from_fn(|| incoming.receive(now))
                .for_each(|(at, packet)| _ = channel.receive(at, packet));
        }
        while let Some(note) = receiver.next_message().unwrap() {
            assert!(note == part(arrived), "part {arrived} is wrong");
            arrived += 1;
        }
    }
    (16e6 / (now - start).as_secs_f64(), sender.stats().rtt.unwrap())
}

#[test]
fn random_loss_on_a_long_link_is_not_taken_for_congestion() {
    let [delay, jitter] = [150, 10].map(Duration::from_millis);
    let (rate, _) =
        transfer(Conditions { delay, jitter, loss: 0.15, duplication: 0.05, ..Conditions::default() });
    assert!(rate > 1e6, "{rate} bit/s");
}

#[test]
fn a_narrow_link_is_filled_but_its_queue_is_not() {
    let delay = Duration::from_millis(20);
    let (rate, rtt) = transfer(Conditions { delay, bits_per_second: Some(1e6), ..Conditions::default() });
    assert!(rate > 0.7e6 && rtt < Duration::from_millis(200), "{rate} bit/s, {rtt:?}");
}

#[test]
fn a_packet_of_another_epoch_or_cut_short_delivers_nothing() {
    let now = Instant::now();
    let packet = |epoch| {
        let mut sender = Channel::new(Epoch(epoch), MAX_PACKET_BYTES, now);
        sender.send(Body::Part(Bytes::from_static(b"whole")));
        sender.poll_packet(now).unwrap()
    };
    let heard = |packet: Bytes| {
        let mut receiver = Channel::new(Epoch(2), MAX_PACKET_BYTES, now);
        receiver.receive(now, packet);
        receiver.next_message().unwrap().is_some()
    };
    assert!(heard(packet(2)) && !heard(packet(1)));
    assert!((0..packet(2).len()).all(|length| !heard(packet(2).slice(..length))));
}

#[test]
fn an_end_that_gets_no_answer_says_little_and_recovers_with_the_link() {
    let (start, conditions) =
        (Instant::now(), Conditions { delay: Duration::from_millis(20), ..Conditions::default() });
    let [mut a, mut b] = [(); 2].map(|()| Channel::new(Epoch(2), MAX_PACKET_BYTES, start));
    let [mut out, mut back] = [1, 2].map(|seed| Emulator::new(conditions, seed));
    let mut seconds = 0..;
    let sent = [0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0].map(|loss| {
        let (second, before) = (start + Duration::from_secs(seconds.next().unwrap()), a.stats().packets_sent);
        out.conditions.loss = loss;
        for now in (0..1_000).map(|ms| second + Duration::from_millis(ms)) {
            a.poll_packet(now).into_iter().for_each(|packet| out.send(now, packet));
            b.poll_packet(now).into_iter().for_each(|packet| back.send(now, packet));
            out.receive(now).into_iter().for_each(|(at, packet)| _ = b.receive(at, packet));
            back.receive(now).into_iter().for_each(|(at, packet)| _ = a.receive(at, packet));
        }
        a.stats().packets_sent - before
    });
    assert_eq!([sent[0], sent[2], sent[4], sent[6]], [25, 5, 5, 25]);
}
