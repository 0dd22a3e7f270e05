//! What a game wants of the state that a worker sends it.

use std::time::Duration;

use fogline_protocol::{
    lease::{View, view::Policy},
    setters,
};

use crate::{Error, Vec3, config::check_range};

/// When a worker sends an object. Under every policy, an object that a command has touched, or that has come to rest,
/// is sent at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Updates {
    /// When dead reckoning would be off by the tolerance. It takes by far the least bandwidth.
    #[default]
    ByDistance,
    /// Whenever the object has changed, up to about 30 times a second.
    OnChange,
    /// Once in each period, from 1 ms to a minute, whether or not the object has changed.
    Periodic(Duration),
}

/// How a group is streamed while it is on a worker. See [`Session::set_stream`](crate::Session::set_stream).
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Stream {
    /// When an object is sent.
    pub updates: Updates,
    /// How far from its place an object may be shown, from 0.002 to 10 m. By default, 0.03.
    pub tolerance: f32,
    /// The most bandwidth that the stream may take, from 64 kbit/s up. To fit it, or a narrower link, the objects with
    /// the worst errors are sent first and the tolerance grows. By default, only the link limits the stream.
    pub budget_kbps: Option<u32>,
    /// The point of interest, such as the camera, and a radius. Beyond that the tolerance grows with distance, so that
    /// an error looks the same size wherever it is. By default, none.
    pub focus: Option<(Vec3, f32)>,
}

impl Default for Stream {
    fn default() -> Self {
        Self { updates: Updates::default(), tolerance: 0.03, budget_kbps: None, focus: None }
    }
}

impl Stream {
    setters! { updates: Updates, tolerance: f32, budget_kbps: Option<u32>, focus: Option<(Vec3, f32)> }

    pub(crate) fn view(&self) -> Result<View, Error> {
        check_range("a stream's tolerance", self.tolerance, 0.002, 10.0)?;
        if let Some(kbps) = self.budget_kbps {
            check_range("a stream's budget_kbps", kbps as f32, 64.0, 1e9)?;
        }
        let (policy, period) = match self.updates {
            Updates::ByDistance => (Policy::ByDistance, Duration::ZERO),
            Updates::OnChange => (Policy::OnChange, Duration::ZERO),
            Updates::Periodic(period) => {
                check_range("a stream's period in seconds", period.as_secs_f32(), 0.001, 60.0)?;
                (Policy::Periodic, period)
            }
        };
        if let Some((point, radius)) = self.focus {
            for coordinate in point.to_array() {
                check_range("a focus's position", coordinate, -1e6, 1e6)?;
            }
            check_range("a focus's radius", radius, 0.001, 1e6)?;
        }
        Ok(View {
            policy: policy.into(),
            period_ms: (period.as_secs_f64() * 1e3).round() as u32,
            tolerance_mm: (self.tolerance * 1e3).round() as u32,
            budget_kbps: self.budget_kbps.unwrap_or(0),
            focus: self
                .focus
                .into_iter()
                .flat_map(|(point, radius)| point.extend(radius).to_array())
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_came_from_a_float_keeps_its_last_millisecond() {
        let stream = Stream::default().updates(Updates::Periodic(Duration::from_secs_f32(0.03)));
        assert_eq!(stream.view().ok().map(|view| view.period_ms), Some(30));
    }
}
