//! The file that `fogline decide` reads: sites, clients, and the links between them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use fogline_policy::{
    Profile,
    placement::{CandidateSite, SiteCapacity, SiteIndex},
    report::{check, check_device, check_link, within},
};
use fogline_protocol::{
    GroupKind,
    bus::PeerStatus,
    control::{self, Device, DeviceKind, Report, Tier},
};
use serde::Deserialize;
use serde_json::Value;

/// The fields whose values are Fogline's own keywords, which may be in any case.
const KEYWORD_FIELDS: [&str; 6] = ["strategy", "genre", "tier", "device", "kind", "priority"];
/// The fields whose values the user chooses. They keep their case, and may be given as numbers.
const ID_FIELDS: [&str; 4] = ["id", "client", "site", "name"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Site {
    id: String,
    tier: Tier,
    slots: u32,
    #[serde(default)]
    used_slots: u32,
    fps: Option<f32>,
    cpu_percent: Option<f32>,
    gpu_percent: Option<f32>,
    memory_percent: Option<f32>,
    #[serde(default)]
    device: DeviceKind,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Client {
    id: String,
    fps: f32,
    target_fps: Option<f32>,
    min_fps: Option<f32>,
    cpu_percent: Option<f32>,
    gpu_percent: Option<f32>,
    memory_percent: Option<f32>,
    #[serde(default)]
    device: DeviceKind,
    bandwidth_cap_kbps: Option<u32>,
    #[serde(default)]
    metered: bool,
    #[serde(default)]
    helping: bool,
    #[serde(default)]
    groups: Vec<Group>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    name: String,
    kind: String,
    count: u32,
    #[serde(default)]
    priority: Value,
    #[serde(default)]
    cores: f32,
    /// The site that runs the group now, if it has left the game.
    site: Option<String>,
    allows_peers: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Link {
    client: String,
    site: String,
    rtt_ms: f32,
    #[serde(default)]
    jitter_ms: f32,
    #[serde(default)]
    loss_percent: f32,
}

/// A parsed file, in the types that the decision engine's policy takes.
#[derive(Debug)]
pub(super) struct Situation {
    pub(super) profile: Profile,
    pub(super) sites: SiteIndex,
    pub(super) clients: BTreeMap<String, Report>,
}

/// Puts keys and Fogline's own keywords in lower case, and takes `3.0` for 3 and a number for an id.
fn normalise(value: Value, key: &str) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| {
                let key = key.to_ascii_lowercase();
                let value = normalise(value, &key);
                (key, value)
            });
            Value::Object(fields.collect())
        }
        Value::Array(items) => items.into_iter().map(|item| normalise(item, "")).collect(),
        Value::String(word) if KEYWORD_FIELDS.contains(&key) => word.trim().to_ascii_lowercase().into(),
        Value::Number(number)
            if number.is_f64() && number.as_f64().is_some_and(|float| f64::from(float as i32) == float) =>
        {
            normalise(number.as_f64().map(|float| float as i32).into(), key)
        }
        Value::Number(number) if ID_FIELDS.contains(&key) => number.to_string().into(),
        other => other,
    }
}

fn rows<T: serde::de::DeserializeOwned>(file: &mut Value, name: &str) -> Result<Vec<T>> {
    let rows = file.as_object_mut().and_then(|fields| fields.remove(name));
    let rows = rows
        .with_context(|| format!("it has no `{name}`: give an object with `sites`, `clients` and `links`"))?;
    serde_path_to_error::deserialize(rows)
        .map_err(|error| anyhow!("{name}{}: {}", error.path(), error.inner()))
}

impl Site {
    fn candidate(self) -> Result<CandidateSite> {
        let Self { cpu_percent, gpu_percent, memory_percent, .. } = self;
        let device = Device {
            kind: self.device.into(),
            cpu_percent,
            gpu_percent,
            memory_percent,
            ..Device::default()
        };
        check_device(&device)?;
        within("fps", self.fps, 0.0, 1e5)?;
        within("used_slots", self.used_slots as f32, 0.0, self.slots as f32)?;
        ensure!(self.tier != Tier::Unspecified, "its tier must be cloud, edge or peer");
        Ok(CandidateSite {
            is_cordoned: false,
            site: control::Site { name: self.id, tier: self.tier.into(), ..Default::default() },
            capacity: SiteCapacity::Slots { total: self.slots, used: self.used_slots },
            peer_status: PeerStatus { device: Some(device), fps: self.fps, ..PeerStatus::default() },
        })
    }
}

impl Group {
    fn into_control(self, tiers: &BTreeMap<String, i32>) -> Result<control::Group> {
        let Self { name, kind, count, cores, .. } = self;
        ensure!(
            matches!(
                GroupKind::from_name(&kind),
                Some(GroupKind::Ai | GroupKind::Physics | GroupKind::Graphics)
            ),
            "the kind of {name:?} is {kind:?}, not ai, physics or graphics"
        );
        let priority = match &self.priority {
            Value::Null => Some(0),
            Value::String(word) => {
                [("low", 0), ("high", 1)].iter().find(|(known, _)| known == word).map(|(_, rank)| *rank)
            }
            number => number.as_i64().and_then(|rank| rank.try_into().ok()),
        };
        let tier = |site: &String| {
            tiers.get(site).copied().with_context(|| format!("{name:?} is at {site:?}, which is no site"))
        };
        Ok(control::Group {
            priority: priority
                .with_context(|| format!("the priority of {name:?} must be low, high or a whole number"))?,
            tier: self.site.as_ref().map(tier).transpose()?.unwrap_or_default(),
            site: self.site.unwrap_or_default(),
            allows_peers: self.allows_peers.unwrap_or(true),
            objects: count,
            awake: count,
            name,
            kind,
            cores,
            ..Default::default()
        })
    }
}

impl Client {
    fn report(self, tiers: &BTreeMap<String, i32>) -> Result<Report> {
        let Self {
            cpu_percent, gpu_percent, memory_percent, bandwidth_cap_kbps, metered: is_metered, ..
        } = self;
        let groups: Vec<_> =
            self.groups.into_iter().map(|group| group.into_control(tiers)).collect::<Result<_>>()?;
        let kind = self.device.into();
        let report = Report {
            fps: self.fps,
            target_fps: self.target_fps.unwrap_or(60.0),
            min_fps: self.min_fps,
            is_helping: self.helping,
            device: Some(Device {
                kind,
                cpu_percent,
                gpu_percent,
                memory_percent,
                bandwidth_cap_kbps,
                is_metered,
                ..Device::default()
            }),
            groups,
            ..Report::default()
        };
        check(&report, "")?;
        Ok(report)
    }
}

pub(super) fn parse(text: &str) -> Result<Situation> {
    let mut file = normalise(serde_json::from_str(text).context("it is not JSON")?, "");
    let site_rows: Vec<Site> = rows(&mut file, "sites")?;
    let client_rows: Vec<Client> = rows(&mut file, "clients")?;
    let links: Vec<Link> = rows(&mut file, "links")?;
    // A file that lists peers means them to be used.
    if let Some(rest) = file.as_object_mut() {
        rest.entry("peers").or_insert(true.into());
    }
    let profile: Profile = serde_path_to_error::deserialize(file)?;
    profile.check()?;

    let mut sites = Vec::<CandidateSite>::new();
    let mut tiers = BTreeMap::new();
    let mut clients = BTreeMap::new();
    for site in site_rows {
        let id = site.id.clone();
        ensure!(tiers.insert(id.clone(), site.tier.into()).is_none(), "there are two sites called {id:?}");
        sites.push(site.candidate().map_err(|fault| anyhow!("site {id:?}: {fault}"))?);
    }
    for client in client_rows {
        let id = client.id.clone();
        let report = client.report(&tiers).with_context(|| format!("client {id:?}"))?;
        ensure!(clients.insert(id.clone(), report).is_none(), "there are two clients called {id:?}");
    }
    let mut seen = BTreeSet::new();
    for Link { client, site, rtt_ms, jitter_ms, loss_percent } in links {
        let which = format!("the link from {client:?} to {site:?}");
        let Some(report) = clients.get_mut(&client) else { bail!("{which}: there is no such client") };
        ensure!(tiers.contains_key(&site), "{which}: there is no such site");
        ensure!(seen.insert((client, site.clone())), "{which} is given twice");
        let link = control::Link { site, rtt_ms, jitter_ms, loss_percent };
        check_link(&link).map_err(|fault| anyhow!("{which}: {fault}"))?;
        report.links.push(link);
    }
    sites.sort_by(|a, b| a.site.name.cmp(&b.site.name));
    Ok(Situation { profile, sites: sites.into_iter().collect(), clients })
}
