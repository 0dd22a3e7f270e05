//! Showing the console where a group's objects are on screen.

use std::time::Duration;

use fogline_protocol::{
    control::{Glance, Glimpse},
    limits::MAX_GLIMPSED,
};

use crate::{mover::Surroundings, net::Order, session::Groups};

/// However many are watching, the game answers no more often than this, and sends about 0.5 Mbit/s at most.
const PERIOD: Duration = Duration::from_millis(100);
const TIME_PER_OBJECT: Duration = Duration::from_micros(125);
const MAX_WAITING: usize = 8;
/// Each coordinate then takes at most four bytes.
const FURTHEST_CM: f32 = 1e8;

#[derive(Debug)]
pub(crate) struct LiveView {
    is_allowed: bool,
    waiting: Vec<Glance>,
    next_at: Duration,
}

impl LiveView {
    pub(crate) fn new(is_allowed: bool) -> Self {
        Self { is_allowed, waiting: Vec::new(), next_at: Duration::ZERO }
    }

    pub(crate) fn frame(
        &mut self,
        glances: impl IntoIterator<Item = Glance>,
        groups: &Groups,
        around: &Surroundings<'_>,
    ) {
        self.waiting.extend(glances.into_iter().take(MAX_WAITING.saturating_sub(self.waiting.len())));
        if self.waiting.is_empty() || around.frames.now() < self.next_at {
            return;
        }
        let Glance { request, group } = self.waiting.remove(0);
        let refuse = |refusal: &str| Glimpse { refusal: refusal.into(), ..Glimpse::default() };
        let glimpse = match groups.values().find(|own| own.mover.config.name == group) {
            _ if !self.is_allowed => refuse("the game has turned the live view off"),
            _ if around.telemetry.hints.describe().is_metered => refuse("the game is on a metered link"),
            None => refuse("the game has no such group"),
            Some(group) => {
                let (owner, placement) = (group.content.owner(), &group.mover.placement);
                let (tier, site, objects) =
                    (placement.tier().into(), placement.site().into(), owner.objects());
                let show_key = group.mover.show_key().unwrap_or_default().into();
                let mut glimpse =
                    Glimpse { tier, site, objects: objects as u32, show_key, ..Glimpse::default() };
                for motion in owner.shown().step_by(objects.div_ceil(MAX_GLIMPSED).max(1)).take(MAX_GLIMPSED)
                {
                    let position = motion.pose.position.to_array();
                    glimpse.positions_cm.extend(
                        position
                            .map(|metres| (metres * 100.0).round().clamp(-FURTHEST_CM, FURTHEST_CM) as i32),
                    );
                    glimpse.is_awake.push(!motion.is_at_rest());
                }
                glimpse
            }
        };
        self.next_at = around.frames.now() + PERIOD.max(TIME_PER_OBJECT * glimpse.is_awake.len() as u32);
        around.net.order(&None, Order::Glimpse(Glimpse { request, ..glimpse }));
    }
}
