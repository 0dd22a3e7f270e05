//! The Horizontal Pod Autoscaler, as the Kubernetes documentation gives its algorithm and its defaults.

use std::collections::VecDeque;

pub(super) const TARGET: f32 = 0.8;
pub(super) const PERIOD_S: usize = 15;
const TOLERANCE: f32 = 0.1;
/// The autoscaler scales down only as far as its highest recommendation in this time.
const STABILISATION_S: usize = 300;

#[derive(Debug, Default)]
pub(super) struct Hpa {
    recommended: VecDeque<u32>,
}

impl Hpa {
    /// Returns the replicas to run, when `ready` of the `pods` are ready and `used` workers' worth of them is busy.
    pub(super) fn sync(&mut self, used: f32, ready: u32, pods: u32) -> u32 {
        let of_ready = used / ready as f32 / TARGET;
        // On the way up, pods that are not ready count as idle.
        let (ratio, counted) =
            if of_ready > 1.0 { (used / pods as f32 / TARGET, pods) } else { (of_ready, ready) };
        let is_steady = (ratio - 1.0).abs() <= TOLERANCE || (ratio > 1.0) != (of_ready > 1.0);
        let wanted = if is_steady { pods } else { ((ratio * counted as f32).ceil() as u32).max(1) };
        self.recommended.push_front(wanted);
        self.recommended.truncate(STABILISATION_S / PERIOD_S);
        let lately = self.recommended.iter().copied().max().unwrap_or(wanted);
        wanted.max(lately.min(pods)).min((2 * pods).max(pods + 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_documented_rules() {
        let first = |used, ready, pods| Hpa::default().sync(used, ready, pods);
        assert_eq!([first(87.0, 100, 100), first(90.0, 100, 100), first(100.0, 100, 100)], [100, 113, 125]);
        assert_eq!([first(100.0, 100, 125), first(40.0, 100, 100)], [125, 50]);
        let mut hpa = Hpa::default();
        hpa.sync(80.0, 100, 100);
        assert_eq!((1..).find(|_| hpa.sync(40.0, 100, 100) < 100), Some(300 / 15));
    }
}
