//! Showing the console where a group's objects are on screen.

use std::time::Duration;

use fogline_protocol::{
    control::{Glance, Glimpse},
    limits::MAX_INSPECTED_OBJECTS,
};

use crate::{net::NetCommand, placement::SessionContext, session::Groups};

/// The least time between answers, however many consoles are watching.
const PERIOD: Duration = Duration::from_millis(100);
/// An answer with many objects delays the next by this much for each, which keeps to about 0.5 Mbit/s at most.
const TIME_PER_OBJECT: Duration = Duration::from_micros(125);
const MAX_WAITING: usize = 8;
/// Positions are clamped to this, so that each coordinate takes at most four bytes.
const FURTHEST_CM: f32 = 1e8;

/// Queues the console's requests to inspect a group, and answers them at a limited rate.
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
        inspect_requests: impl IntoIterator<Item = Glance>,
        groups: &Groups,
        context: &SessionContext<'_>,
    ) {
        self.waiting
            .extend(inspect_requests.into_iter().take(MAX_WAITING.saturating_sub(self.waiting.len())));
        if self.waiting.is_empty() || context.frames.now() < self.next_at {
            return;
        }
        let Glance { request, group } = self.waiting.remove(0);
        let refuse = |refusal: &str| Glimpse { refusal: refusal.into(), ..Glimpse::default() };
        let inspect_response = match groups.values().find(|own| own.controller.config.name == group) {
            _ if !self.is_allowed => refuse("the game has turned the live view off"),
            _ if context.telemetry.hints.describe().is_metered => refuse("the game is on a metered link"),
            None => refuse("the game has no such group"),
            Some(group) => {
                let owner = group.content.owner();
                let placement = &group.controller.placement;
                let tier = placement.tier().into();
                let site = placement.site().into();
                let objects = owner.objects();
                let show_key = group.controller.show_key().unwrap_or_default().into();
                let mut inspect_response =
                    Glimpse { tier, site, objects: objects as u32, show_key, ..Glimpse::default() };
                for motion in owner
                    .shown()
                    .step_by(objects.div_ceil(MAX_INSPECTED_OBJECTS).max(1))
                    .take(MAX_INSPECTED_OBJECTS)
                {
                    let position = motion.pose.position.to_array();
                    inspect_response.positions_cm.extend(
                        position
                            .map(|metres| (metres * 100.0).round().clamp(-FURTHEST_CM, FURTHEST_CM) as i32),
                    );
                    inspect_response.is_awake.push(!motion.is_at_rest());
                }
                inspect_response
            }
        };
        self.next_at =
            context.frames.now() + PERIOD.max(TIME_PER_OBJECT * inspect_response.is_awake.len() as u32);
        context.net.command(&None, NetCommand::Glimpse(Glimpse { request, ..inspect_response }));
    }
}
