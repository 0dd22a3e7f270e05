//! The best assignment of sessions to sites, by successive shortest paths: the most served, and then the least delay.

/// The last step of the cheapest way to get one more session into a site.
#[derive(Clone, Copy)]
struct Step {
    /// What the whole way adds to the sum of round trips.
    cost: f64,
    /// The city whose session enters the site.
    city: usize,
    /// The site that the session leaves, or `None` if it was waiting.
    from: Option<usize>,
}

/// Returns the number of sessions served and the sum of their round trips.
/// `rtts_ms[city][site]` is `None` where that site cannot serve that city.
pub(super) fn optimum(rtts_ms: &[Vec<Option<f64>>], sessions: &[u32], slots: &[u32]) -> (u32, f64) {
    let mut waiting = sessions.to_vec();
    let mut free = slots.to_vec();
    let mut placed = vec![vec![0_u32; slots.len()]; sessions.len()];
    let mut served = 0;
    let mut total_ms = 0.0;
    loop {
        let mut best: Vec<Option<Step>> = vec![None; slots.len()];
        let mut has_improved = true;
        while std::mem::take(&mut has_improved) {
            for (city, rtts) in rtts_ms.iter().enumerate() {
                let moves = (0..slots.len())
                    .filter(|site| placed[city][*site] > 0)
                    .filter_map(|site| Some((best[site]?.cost - rtts[site]?, Some(site))));
                let starts = moves.chain((waiting[city] > 0).then_some((0.0, None)));
                let Some((cost, from)) = starts.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
                for (site, rtt) in rtts.iter().enumerate().filter_map(|(site, rtt)| Some((site, (*rtt)?))) {
                    if best[site].is_none_or(|known| cost + rtt < known.cost - 1e-9) {
                        best[site] = Some(Step { cost: cost + rtt, city, from });
                        has_improved = true;
                    }
                }
            }
        }
        let open =
            (0..slots.len()).filter(|site| free[*site] > 0).filter_map(|site| Some((best[site]?.cost, site)));
        let Some((cost, end)) = open.min_by(|a, b| a.0.total_cmp(&b.0)) else { return (served, total_ms) };
        let path = std::iter::successors(Some(end), |site| best[*site]?.from);
        let path: Vec<_> =
            path.filter_map(|site| best[site].map(|step| (step.city, step.from, site))).collect();
        let count = path
            .iter()
            .map(|&(city, from, _)| from.map_or(waiting[city], |from| placed[city][from]))
            .fold(free[end], u32::min);
        for (city, from, to) in path {
            *from.map_or(&mut waiting[city], |from| &mut placed[city][from]) -= count;
            placed[city][to] += count;
        }
        free[end] -= count;
        served += count;
        total_ms += cost * f64::from(count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every site, and none, for each session.
    fn exhaustive(rtts_ms: &[Vec<Option<f64>>], sessions: &[usize], free: &mut [u32]) -> (u32, f64) {
        let [city, rest @ ..] = sessions else { return (0, 0.0) };
        let mut best = exhaustive(rtts_ms, rest, free);
        for site in 0..free.len() {
            let Some(rtt) = rtts_ms[*city][site].filter(|_| free[site] > 0) else { continue };
            free[site] -= 1;
            let (served, total) = exhaustive(rtts_ms, rest, free);
            free[site] += 1;
            best =
                if (served + 1, -total - rtt) > (best.0, -best.1) { (served + 1, total + rtt) } else { best };
        }
        best
    }

    #[test]
    fn it_is_as_good_as_trying_everything() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rtt = || Some(f64::from(random.u8(0..140))).filter(|rtt| *rtt <= 100.0);
            let rtts: Vec<Vec<_>> = (0..4).map(|_| (0..3).map(|_| rtt()).collect()).collect();
            let arrivals = [(); 7].map(|()| random.usize(0..4));
            let mut slots = [(); 3].map(|()| random.u32(0..4));
            let sessions =
                [0, 1, 2, 3].map(|city| arrivals.iter().filter(|other| **other == city).count() as u32);
            assert_eq!(
                optimum(&rtts, &sessions, &slots),
                exhaustive(&rtts, &arrivals, &mut slots),
                "seed {seed}"
            );
        }
    }
}
