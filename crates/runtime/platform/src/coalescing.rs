//! Lets a service that gets many small packets take them in batches, as interrupt coalescing does for a network card.
//!
//! Waking a thread costs more than relaying a packet, here and in the NATS server that the packet wakes next. So while
//! packets are frequent, a thread that has run out of work naps until the next beat, which all threads share. A quiet
//! service never naps. The state is the process's, as its runtime is.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// The time between beats, which is the most that coalescing delays a packet by.
const PERIOD: Duration = Duration::from_millis(5);
/// Below this rate, a nap would seldom save a wake-up.
const MIN_PACKETS_PER_SECOND: f32 = 400.0;
const WINDOW: Duration = Duration::from_millis(250);

/// The time over which packets are being counted, and what the last such count has shown.
#[derive(Debug)]
struct Window {
    began: Instant,
    is_busy: bool,
}

static PACKETS: AtomicU32 = AtomicU32::new(0);
static CURRENT: Mutex<Option<Window>> = Mutex::new(None);

/// Counts a packet or a report from a game, or one for a game.
pub fn count_packet() {
    PACKETS.fetch_add(1, Relaxed);
}

impl Window {
    /// How long a thread that runs out of work at `now` is to nap.
    fn nap(&mut self, now: Instant, packets: &AtomicU32) -> Duration {
        let length = now.saturating_duration_since(self.began);
        let past_beat = Duration::from_nanos((length.as_nanos() % PERIOD.as_nanos()) as u64);
        if length >= WINDOW {
            self.is_busy = packets.swap(0, Relaxed) as f32 / length.as_secs_f32() >= MIN_PACKETS_PER_SECOND;
            self.began = now - past_beat;
        }
        if self.is_busy { PERIOD - past_beat } else { Duration::ZERO }
    }
}

/// The hook for the runtime's `on_thread_park`.
pub fn nap_if_busy() {
    let now = Instant::now();
    let nap = CURRENT.lock().get_or_insert(Window { began: now, is_busy: false }).nap(now, &PACKETS);
    std::thread::sleep(nap);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_nap_to_the_same_beat_only_while_packets_are_frequent() {
        let began = Instant::now();
        let mut window = Window { began, is_busy: false };
        let mut nap_ms = |at_ms, packets: u32| {
            window.nap(began + Duration::from_millis(at_ms), &packets.into()).as_millis()
        };
        assert_eq!([nap_ms(1, 9_999), nap_ms(251, 50)], [0, 0]);
        assert_eq!([nap_ms(501, 200), nap_ms(503, 0), nap_ms(514, 0)], [4, 2, 1]);
        assert_eq!(nap_ms(1_501, 200), 0);
    }
}
