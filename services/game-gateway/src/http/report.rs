//! A report as JSON, which a game server posts and anyone with the game's key can read back.

use fogline_protocol::{
    bus::Telemetry,
    control::{self, DeviceKind, Network, Tier},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

fn sixty<T: From<u8>>() -> T {
    60.into()
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    /// When the gateway got it.
    #[serde(default)]
    #[schema(read_only)]
    unix_ms: u64,
    /// How it came: `quic`, `websocket` or `http`.
    #[serde(default)]
    #[schema(read_only)]
    transport: String,
    /// If it is given, it must be the session in the path.
    #[serde(default, skip_serializing)]
    session: String,
    /// The mean of the last 3 s. For a dedicated server, its tick rate.
    fps: f32,
    #[serde(default = "sixty")]
    #[schema(default = 60)]
    target_fps: f32,
    /// It needs help under this. By default, nine tenths of its target.
    min_fps: Option<f32>,
    /// The longest frame of the last second.
    worst_frame_ms: Option<f32>,
    /// The mean part of a frame that was not spent waiting for the frame cap.
    busy_ms: Option<f32>,
    /// The mean CPU time of a frame.
    cpu_ms: Option<f32>,
    /// The steps by which it has lowered its level of detail.
    #[serde(default)]
    lod: u32,
    #[serde(default)]
    suspended: bool,
    /// It runs another session's group.
    #[serde(default)]
    helping: bool,
    /// The round trip to its own gateway. It stands for the link to that site, if `links` has none.
    #[serde(default)]
    rtt_ms: f32,
    #[serde(default)]
    device: Device,
    #[serde(default)]
    links: Vec<Link>,
    #[serde(default)]
    groups: Vec<Group>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Device {
    /// `pc`, `laptop`, `mobile`, `console`, `server` or `unknown`.
    #[schema(value_type = String)]
    kind: DeviceKind,
    /// `wired`, `wifi`, `cellular` or `unknown`.
    #[schema(value_type = String)]
    network: Network,
    cpu_percent: Option<f32>,
    gpu_percent: Option<f32>,
    memory_percent: Option<f32>,
    bandwidth_cap_kbps: Option<u32>,
    metered: bool,
    on_battery: bool,
    hot: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Link {
    site: String,
    rtt_ms: f32,
    #[serde(default)]
    jitter_ms: f32,
    /// In one direction.
    #[serde(default)]
    loss_percent: f32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Group {
    name: String,
    /// `physics`, `ai` or `graphics`.
    kind: String,
    /// The lowest goes first.
    #[serde(default)]
    priority: i32,
    objects: u32,
    /// Those that are not at rest. By default, all.
    awake: Option<u32>,
    #[serde(default = "sixty")]
    #[schema(default = 60)]
    tick_hz: u32,
    /// What it takes to step the group in real time, where it runs now. 0 if that is not known.
    #[serde(default)]
    cores: f32,
    gpu_percent: Option<f32>,
    /// `local`, or the tier of its site.
    #[serde(default)]
    #[schema(value_type = String)]
    placement: Tier,
    /// Null while it runs in the game.
    site: Option<String>,
    #[serde(default)]
    allows_peers: bool,
    /// The objects that it is held to, while the game sheds load.
    allowance: Option<u32>,
    /// Why it runs where it does, as a word to match on, such as `too-light`. Empty if the game has not said.
    #[serde(default)]
    cause: String,
    /// The same, for people.
    #[serde(default)]
    reason: String,
}

/// Builds a struct by copying the listed fields of `$from`, whose names match. The other fields are given in braces.
macro_rules! carry {
    ($from:ident: $($same:ident),+ => $($to:ident)::+ { $($other:tt)* }) => {
        $($to)::+ { $($same: $from.$same,)+ $($other)* }
    };
}

impl From<Report> for control::Report {
    fn from(report: Report) -> Self {
        let device = report.device;
        let device = carry!(device: cpu_percent, gpu_percent, memory_percent, bandwidth_cap_kbps => control::Device {
            kind: device.kind.into(), network: device.network.into(),
            is_metered: device.metered, is_on_battery: device.on_battery, is_hot: device.hot,
        });
        let links = report
            .links
            .into_iter()
            .map(|link| carry!(link: site, rtt_ms, jitter_ms, loss_percent => control::Link {}));
        let groups = report.groups.into_iter().map(|group| {
            carry!(group: name, kind, priority, objects, tick_hz, cores, gpu_percent, allows_peers, allowance, cause, reason => control::Group {
                awake: group.awake.unwrap_or(group.objects), tier: group.placement.into(), site: group.site.unwrap_or_default(),
                revision: 0,
            })
        });
        carry!(report: session, fps, target_fps, min_fps, worst_frame_ms, busy_ms, cpu_ms, lod, rtt_ms => Self {
            is_suspended: report.suspended, is_helping: report.helping,
            device: Some(device), links: links.collect(), groups: groups.collect(), moves: Vec::new(), fps_gain: None,
        })
    }
}

impl From<Telemetry> for Report {
    fn from(Telemetry { report, unix_ms, transport, .. }: Telemetry) -> Self {
        let report = report.unwrap_or_default();
        let device = report.device.unwrap_or_default();
        let device = carry!(device: cpu_percent, gpu_percent, memory_percent, bandwidth_cap_kbps => Device {
            kind: device.kind(), network: device.network(),
            metered: device.is_metered, on_battery: device.is_on_battery, hot: device.is_hot,
        });
        let links = report
            .links
            .into_iter()
            .map(|link| carry!(link: site, rtt_ms, jitter_ms, loss_percent => Link {}));
        let groups = report.groups.into_iter().map(|group| {
            let placement = group.tier();
            carry!(group: name, kind, priority, objects, tick_hz, cores, gpu_percent, allows_peers, allowance, cause, reason => Group {
                awake: Some(group.awake), placement, site: Some(group.site).filter(|site| !site.is_empty()),
            })
        });
        carry!(report: session, fps, target_fps, min_fps, worst_frame_ms, busy_ms, cpu_ms, lod, rtt_ms => Self {
            unix_ms, transport, suspended: report.is_suspended, helping: report.is_helping,
            device, links: links.collect(), groups: groups.collect(),
        })
    }
}
