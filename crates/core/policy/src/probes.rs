//! A link's round trip, jitter and loss, from numbered datagrams that the other end sends back.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_protocol::control::Link;

/// Loss is counted over this many probes.
const LOSS_WINDOW: usize = 60;
/// The round trip is the lower quartile of this many probes, so that a stall does not count.
const RTT_WINDOW: usize = 9;
/// This many losses in a row are an outage, which counts as one.
const OUTAGE: usize = 3;
const LOST_AFTER: Duration = Duration::from_secs(2);
/// A new connection is probed at every chance for this long.
const BURST: Duration = Duration::from_secs(4);
const ACTIVE_PERIOD: Duration = Duration::from_millis(450);
/// An idle connection is probed this often, in the packet of a report.
const IDLE_PERIOD: Duration = Duration::from_millis(2_900);

/// What a connection is being used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// It has a lease, or may soon, so its loss must be noticed quickly.
    Active,
    /// It carries only reports, and one is being sent now.
    Reporting,
    /// It carries only reports, and nothing has been heard on it since this time.
    Idle(Instant),
}

/// When to probe a connection. Most games need no help at any one time, and their probes are most of a gateway's packets.
#[derive(Debug, Clone, Copy)]
pub struct ProbeSchedule {
    began: Instant,
    sent: Instant,
}

impl ProbeSchedule {
    /// An idle connection that has been silent for this long is probed, even with no report.
    pub const IDLE_SILENCE: Duration = Duration::from_millis(1_200);
    /// A connection stays active for this long after its last request or lease.
    pub const ACTIVE_MEMORY: Duration = Duration::from_secs(5);

    pub fn new(now: Instant) -> Self {
        Self { began: now, sent: now }
    }

    /// Whether a probe is due. If so, it counts as sent.
    pub fn take_turn(&mut self, now: Instant, activity: Activity) -> bool {
        let due_at = match activity {
            _ if now < self.began + BURST => now,
            Activity::Active => self.sent + ACTIVE_PERIOD,
            Activity::Reporting => self.sent + IDLE_PERIOD,
            Activity::Idle(last_heard) => (last_heard + Self::IDLE_SILENCE).max(self.sent + ACTIVE_PERIOD),
        };
        if now >= due_at {
            self.sent = now;
        }
        now >= due_at
    }
}

/// The recent probes of one link.
#[derive(Debug, Default)]
pub struct Probes {
    sent: u32,
    unanswered: VecDeque<(u32, Instant)>,
    /// Round trips in milliseconds, oldest first. `None` is a loss.
    rtts_ms: VecDeque<Option<f32>>,
    jitter_ms: f32,
}

impl Probes {
    /// The number of a probe that is sent at `now`.
    pub fn send(&mut self, now: Instant) -> u32 {
        while self.unanswered.pop_front_if(|(_, sent)| now >= *sent + LOST_AFTER).is_some() {
            self.record(None);
        }
        self.sent = self.sent.wrapping_add(1);
        self.unanswered.push_back((self.sent, now));
        self.sent
    }

    /// When a probe was sent, if it has yet to be answered.
    pub fn sent_at(&self, number: u32) -> Option<Instant> {
        self.unanswered.iter().find(|(sent, _)| *sent == number).map(|(_, at)| *at)
    }

    /// Records a probe's echo. Any probe that it has overtaken counts as lost, since a game would have no use for it.
    pub fn on_message(&mut self, now: Instant, number: u32) {
        let Some(overtaken) = self.unanswered.iter().position(|(sent, _)| *sent == number) else { return };
        let rtt_ms = now.saturating_duration_since(self.unanswered[overtaken].1).as_secs_f32() * 1e3;
        self.unanswered.drain(..=overtaken);
        // RTP's estimator, but with a plain mean until it has its sixteen samples.
        let answered = self.rtts_ms.iter().flatten();
        if let Some(last) = answered.clone().next_back() {
            self.jitter_ms += ((rtt_ms - last).abs() - self.jitter_ms) / answered.count().min(16) as f32;
        }
        for _ in 0..overtaken {
            self.record(None);
        }
        self.record(Some(rtt_ms));
    }

    fn record(&mut self, outcome: Option<f32>) {
        self.rtts_ms.drain(..self.rtts_ms.len().saturating_sub(LOSS_WINDOW - 1));
        self.rtts_ms.push_back(outcome);
    }

    /// The link as measured, or `None` until a probe has come back.
    pub fn link(&self, site: &str) -> Option<Link> {
        let mut recent: Vec<_> = self.rtts_ms.iter().rev().flatten().copied().take(RTT_WINDOW).collect();
        recent.sort_by(f32::total_cmp);
        // A single loss is ignored, since among so few probes it may be bad luck.
        let rtts_ms: Vec<_> = self.rtts_ms.iter().collect();
        let runs = rtts_ms
            .split(|outcome| outcome.is_some())
            .map(|run| if run.len() < OUTAGE { run.len() } else { 1 });
        let lost = Some(runs.sum::<usize>()).filter(|lost| *lost > 1);
        let answered = rtts_ms.iter().copied().flatten().count();
        let both_ways = answered as f32 / (answered + lost.unwrap_or(0)) as f32;
        Some(Link {
            site: site.into(),
            rtt_ms: *recent.get(recent.len() / 4)?,
            jitter_ms: self.jitter_ms,
            loss_percent: 100.0 * (1.0 - both_ways.sqrt()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(rtt_ms: impl Fn(u64) -> Option<u64>) -> Option<Link> {
        let mut probes = Probes { sent: u32::MAX - 20, ..Probes::default() };
        let start = Instant::now();
        for index in 0..100 {
            let now = start + Duration::from_millis(100 * index);
            let number = probes.send(now);
            if let Some(ms) = rtt_ms(index) {
                probes.on_message(now + Duration::from_millis(ms), number);
            }
        }
        probes.link("hub")
    }

    #[test]
    fn it_finds_the_round_trip_the_jitter_and_the_loss_in_one_direction() {
        let wobbly = measure(|index| Some(40 + 10 * (index % 2))).unwrap();
        assert!(
            (40.0..=50.1).contains(&wobbly.rtt_ms) && (wobbly.jitter_ms - 10.0).abs() < 0.1,
            "{wobbly:?}"
        );
        let lossy = measure(|index| (index % 5 != 0).then_some(30)).unwrap();
        assert!((lossy.loss_percent - 10.56).abs() < 0.01 && lossy.jitter_ms < 0.01, "{lossy:?}");
        assert_eq!(measure(|index| (index != 90).then_some(30)).unwrap().loss_percent, 0.0);
        assert_eq!(measure(|_| None), None);
    }

    #[test]
    fn an_outage_and_the_queue_behind_it_do_not_make_a_link_bad() {
        let link = measure(|index| {
            (!(80..93).contains(&index)).then_some(if (93..98).contains(&index) { 900 } else { 30 })
        });
        assert_eq!(link.map(|link| (link.rtt_ms.round(), link.loss_percent)), Some((30.0, 0.0)));
    }

    #[test]
    fn an_idle_connection_is_probed_with_every_third_report_and_sooner_once_it_is_silent() {
        let began = Instant::now();
        let at = |tenths: u64| began + Duration::from_millis(100 * tenths);
        let probed_at = |activity: &dyn Fn(u64) -> Activity| -> Vec<u64> {
            let mut schedule = ProbeSchedule::new(began);
            assert!((0..40).all(|tenths| schedule.take_turn(at(tenths), activity(tenths))));
            (40..101).filter(|tenths| schedule.take_turn(at(*tenths), activity(*tenths))).collect()
        };
        let idle = |tenths: u64, heard: u64| {
            if tenths.is_multiple_of(10) { Activity::Reporting } else { Activity::Idle(at(heard)) }
        };
        assert_eq!(probed_at(&|_| Activity::Active).len(), 12);
        assert_eq!(probed_at(&|tenths| idle(tenths, tenths / 10 * 10)), [70, 100]);
        assert_eq!(probed_at(&|tenths| idle(tenths, tenths.min(80) / 10 * 10)), [70, 92, 97]);
    }

    #[test]
    fn a_probe_that_is_overtaken_is_lost() {
        let mut probes = Probes::default();
        let now = Instant::now();
        let numbers = [(); 4].map(|()| probes.send(now));
        for index in [2, 0, 1, 3] {
            probes.on_message(now, numbers[index]);
        }
        assert!((probes.link("hub").unwrap().loss_percent - 29.29).abs() < 0.01);
    }
}
