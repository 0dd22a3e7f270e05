//! Lending this machine to the game's other players.

use std::net::SocketAddr;

use fogline_policy::PeerHostingPolicy;
use fogline_protocol::control::DeviceKind;

use crate::{
    Error, Event, LogLevel, Placement, config::check_range, net::Net, placement::SessionContext,
    session::Groups,
};

/// The terms on which a session [helps others](crate::Session::help_others).
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Help {
    pub(crate) cpu_budget: f32,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_dedicated: bool,
}

impl Help {
    /// Makes terms on which other players' groups never take more than `cpu_budget` cores (0.01 to 64) between them.
    /// Their packets go through the gateway, so no port is opened and nobody learns this machine's address.
    pub fn new(cpu_budget: f32) -> Self {
        Self { cpu_budget, listen: None, is_dedicated: false }
    }

    /// Also accepts games directly, on this UDP address, which is quicker for those that can reach it. They are sent
    /// its port, with the host that the gateway sees.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { listen: Some(address), ..self }
    }

    /// Marks a process that plays no game. It helps whatever its frame rate, if it calls `frame` a few times a second.
    pub fn dedicated(self) -> Self {
        Self { is_dedicated: true, ..self }
    }
}

/// Decides in each frame whether this machine is free to run other players' groups.
#[derive(Debug, Default)]
pub(crate) struct PeerHosting {
    terms: Option<Help>,
    policy: PeerHostingPolicy,
    /// How many of other players' groups it ran in the last frame.
    guests: usize,
    allows_peers: Option<bool>,
}

impl PeerHosting {
    pub(crate) fn is_offered(&self) -> bool {
        self.terms.is_some()
    }

    pub(crate) fn set(&mut self, help: Option<Help>, net: &Net) -> Result<(), Error> {
        if help != self.terms {
            if let Some(help) = help {
                check_range("cpu_budget", help.cpu_budget, 0.01, 64.0)?;
            }
            self.terms = None;
            net.driver.start_peer(help).map_err(Error::Listen)?;
            self.terms = help;
        }
        Ok(())
    }

    pub(crate) fn frame(&mut self, groups: &Groups, context: &mut SessionContext<'_>) {
        let SessionContext { net, frames, events, telemetry, prober, .. } = context;
        telemetry.is_dedicated = self.terms.is_some_and(|terms| terms.is_dedicated);
        if self.terms.is_none() && self.guests == 0 {
            return;
        }
        if std::mem::replace(&mut self.allows_peers, prober.allows_peers) != Some(false)
            && prober.allows_peers == Some(false)
        {
            events.log(LogLevel::Warn, "the game has not enabled peers, so nobody is helped");
        }
        let device = telemetry.device(frames);
        let is_dedicated = telemetry.is_dedicated;
        let is_constrained =
            device.is_hot || device.is_on_battery || device.is_metered || device.kind() == DeviceKind::Mobile;
        let mut controllers = groups.values().map(|group| &group.controller);
        let needs_help = telemetry.is_shedding
            || controllers.any(|group| group.placement != Placement::Local || group.overrun.fps().is_some());
        let is_free =
            prober.allows_peers == Some(true) && !is_constrained && !needs_help && !telemetry.is_suspended;
        let is_open = if is_dedicated {
            is_free
        } else {
            self.policy.allows(frames, telemetry.fps_goal(), is_free, self.guests > 0)
        };
        let guests =
            net.driver.set_helping(is_open.then(|| (device, (!is_dedicated).then(|| frames.fps().min(1e5)))));
        if guests != std::mem::replace(&mut self.guests, guests) {
            events.emit(Event::Helping { groups: guests });
            // The game must measure its frame rate without those groups before it asks for help itself.
            if !is_open {
                frames.mark_change();
                telemetry.has_changed = true;
            }
        }
        telemetry.is_helping = guests > 0;
    }
}
