//! What a game can tell the SDK of its device.

use fogline_protocol::{control, setters};

/// What a session runs on. A mobile never helps other players.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DeviceKind {
    Pc,
    Laptop,
    Mobile,
    Console,
    Server,
}

/// How a device is connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Network {
    Wired,
    Wifi,
    Cellular,
}

/// Facts about the device that the SDK cannot find out for itself. A device that is metered, on battery or hot helps no
/// other player.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hints {
    /// The kind of device. If it is not given, a build for Android or iOS counts as a mobile.
    pub device: Option<DeviceKind>,
    /// The kind of network. It is only reported, and decides nothing, because the links themselves are measured.
    pub network: Option<Network>,
    /// No group is offloaded if the streams would then be expected to take more than this.
    pub bandwidth_cap_kbps: Option<u32>,
    /// Traffic costs the player money, so a group is offloaded only under half the target FPS.
    pub is_metered: bool,
    /// The device is on battery, so offloaded groups stay on their workers, to save energy.
    pub is_on_battery: bool,
    /// The device is near its thermal limit, so offloaded groups stay on their workers.
    pub is_hot: bool,
}

impl Hints {
    setters! {
        device: Option<DeviceKind>,
        network: Option<Network>,
        bandwidth_cap_kbps: Option<u32>,
        is_metered: bool,
        is_on_battery: bool,
        is_hot: bool,
    }

    pub(crate) fn describe(self) -> control::Device {
        let Self { device, network, bandwidth_cap_kbps, is_metered, is_on_battery, is_hot } = self;
        let kind = match device {
            Some(DeviceKind::Pc) => control::DeviceKind::Pc,
            Some(DeviceKind::Laptop) => control::DeviceKind::Laptop,
            Some(DeviceKind::Mobile) => control::DeviceKind::Mobile,
            Some(DeviceKind::Console) => control::DeviceKind::Console,
            Some(DeviceKind::Server) => control::DeviceKind::Server,
            None if cfg!(any(target_os = "android", target_os = "ios")) => control::DeviceKind::Mobile,
            None => control::DeviceKind::Unknown,
        };
        let network = match network {
            Some(Network::Wired) => control::Network::Wired,
            Some(Network::Wifi) => control::Network::Wifi,
            Some(Network::Cellular) => control::Network::Cellular,
            None => control::Network::Unknown,
        };
        control::Device {
            kind: kind.into(),
            network: network.into(),
            bandwidth_cap_kbps,
            is_metered,
            is_on_battery,
            is_hot,
            ..Default::default()
        }
    }
}
