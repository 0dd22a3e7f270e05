//! Validation of the reports and requests that games send.

use fogline_protocol::{
    control::{Ask, Device, Group, Link, Move, Report},
    limits::{MAX_GROUP_NAME_BYTES, MAX_GROUPS, MAX_LINKS, MAX_MOVES, MAX_REASON_BYTES},
};

/// A graphics group may hold far more than a simulated one.
const MAX_OBJECTS: f32 = 1e9;

/// A figure that is not in its range.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{name} is {}, outside {least} to {most}", shortened(*.value))]
pub struct OutOfRange {
    name: String,
    value: f32,
    least: f32,
    most: f32,
}

/// Writes a huge number with an exponent.
fn shortened(value: f32) -> String {
    if value.abs() < 1e12 { value.to_string() } else { format!("{value:e}") }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum InvalidReport {
    #[error(transparent)]
    OutOfRange(#[from] OutOfRange),
    #[error("the report is for another session")]
    OtherSession,
    #[error("two groups have one name")]
    DuplicateName,
}

/// Checks that a figure is in range. An absent figure passes, and NaN does not.
pub fn within(name: &str, value: impl Into<Option<f32>>, least: f32, most: f32) -> Result<(), OutOfRange> {
    match value.into() {
        Some(value) if !(least..=most).contains(&value) => {
            Err(OutOfRange { name: name.into(), value, least, most })
        }
        _ => Ok(()),
    }
}

fn check_name(what: &str, name: &str, least: usize) -> Result<(), OutOfRange> {
    within(what, name.len() as f32, least as f32, MAX_GROUP_NAME_BYTES as f32)
        .map_err(|error| OutOfRange { name: format!("the length of {what}"), ..error })
}

pub fn check_device(device: &Device) -> Result<(), OutOfRange> {
    within("cpu_percent", device.cpu_percent, 0.0, 100.0)?;
    within("gpu_percent", device.gpu_percent, 0.0, 100.0)?;
    within("memory_percent", device.memory_percent, 0.0, 100.0)
}

pub fn check_link(link: &Link) -> Result<(), OutOfRange> {
    check_name("a link's site", &link.site, 1)?;
    within("rtt_ms", link.rtt_ms, 0.0, 6e4)?;
    within("jitter_ms", link.jitter_ms, 0.0, 6e4)?;
    within("loss_percent", link.loss_percent, 0.0, 100.0)
}

pub fn check_group(group: &Group) -> Result<(), OutOfRange> {
    check_name("a group's name", &group.name, 1)?;
    check_name("a group's kind", &group.kind, 1)?;
    check_name("a group's site", &group.site, 0)?;
    check_name("a group's cause", &group.cause, 0)?;
    within("the bytes of a group's reason", group.reason.len() as f32, 0.0, MAX_REASON_BYTES as f32)?;
    within("objects", group.objects as f32, 0.0, MAX_OBJECTS)?;
    within("awake", group.awake as f32, 0.0, group.objects as f32)?;
    within("tick_hz", group.tick_hz as f32, 0.0, 1e3)?;
    within("cores", group.cores, 0.0, 1e6)?;
    within("a group's gpu_percent", group.gpu_percent, 0.0, 100.0)
}

fn check_move(moved: &Move) -> Result<(), OutOfRange> {
    check_name("a moved group's name", &moved.group, 1)?;
    check_name("a move's site", &moved.site, 0)?;
    within("the length of a move's reason", moved.reason.len() as f32, 0.0, MAX_REASON_BYTES as f32)?;
    within("took_ms", moved.took_ms, 0.0, 3.6e6)
}

/// Checks a report that came from `session`.
pub fn check(report: &Report, session: &str) -> Result<(), InvalidReport> {
    if !report.session.is_empty() && report.session != session {
        return Err(InvalidReport::OtherSession);
    }
    within("fps", report.fps, 0.0, 1e5)?;
    within("target_fps", report.target_fps, 1.0, 1e3)?;
    within("min_fps", report.min_fps, 0.0, 1e3)?;
    within("rtt_ms", report.rtt_ms, 0.0, 6e4)?;
    within("worst_frame_ms", report.worst_frame_ms, 0.0, 3.6e6)?;
    within("busy_ms", report.busy_ms, 0.0, 3.6e6)?;
    within("cpu_ms", report.cpu_ms, 0.0, 3.6e6)?;
    within("lod", report.lod as f32, 0.0, 255.0)?;
    within("the number of groups", report.groups.len() as f32, 0.0, MAX_GROUPS as f32)?;
    within("the number of links", report.links.len() as f32, 0.0, MAX_LINKS as f32)?;
    if report
        .groups
        .iter()
        .enumerate()
        .any(|(at, group)| report.groups[..at].iter().any(|other| other.name == group.name))
    {
        return Err(InvalidReport::DuplicateName);
    }
    within("the number of moves", report.moves.len() as f32, 0.0, MAX_MOVES as f32)?;
    within("fps_before", report.fps_gain.map(|fps_gain| fps_gain.fps_before), 0.0, 1e5)?;
    within("fps_after", report.fps_gain.map(|fps_gain| fps_gain.fps_after), 0.0, 1e5)?;
    report.moves.iter().try_for_each(check_move)?;
    report.device.iter().try_for_each(check_device)?;
    report.links.iter().try_for_each(check_link)?;
    Ok(report.groups.iter().try_for_each(check_group)?)
}

/// Checks a request for help that came from `session`.
pub fn check_ask(ask: &Ask, session: &str) -> Result<(), InvalidReport> {
    within("fps", ask.fps, 0.0, 1e5)?;
    within("the number of ejected sites", ask.ejected.len() as f32, 0.0, MAX_LINKS as f32)?;
    check_name("the only site that will do", &ask.only_at, 0)?;
    for ejection in &ask.ejected {
        check_name("an ejected site", &ejection.site, 0)?;
        within("the length of a reason", ejection.reason.len() as f32, 0.0, 800.0)?;
    }
    ask.group.iter().try_for_each(check_group)?;
    ask.report.iter().try_for_each(|report| check(report, session))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_figure_of_a_report_is_checked() {
        let group = Group { name: "a".into(), kind: "ai".into(), objects: 2, ..Group::default() };
        let links = vec![Link { site: "hub".into(), ..Link::default() }];
        let device = Some(Device::default());
        let moves = vec![Move { group: "a".into(), ..Move::default() }];
        let good = Report {
            fps: 30.0,
            target_fps: 60.0,
            groups: vec![group],
            links,
            device,
            moves,
            ..Report::default()
        };
        type Set = fn(&mut Report, f32);
        let figures: [Set; 18] = [
            |report, value| report.moves[0].took_ms = value,
            |report, value| report.fps_gain.get_or_insert_default().fps_before = value,
            |report, value| report.fps_gain.get_or_insert_default().fps_after = value,
            |report, value| report.fps = value,
            |report, value| report.target_fps = value,
            |report, value| report.min_fps = Some(value),
            |report, value| report.rtt_ms = value,
            |report, value| report.worst_frame_ms = Some(value),
            |report, value| report.busy_ms = Some(value),
            |report, value| report.cpu_ms = Some(value),
            |report, value| report.device.as_mut().unwrap().cpu_percent = Some(value),
            |report, value| report.device.as_mut().unwrap().gpu_percent = Some(value),
            |report, value| report.device.as_mut().unwrap().memory_percent = Some(value),
            |report, value| report.links[0].rtt_ms = value,
            |report, value| report.links[0].jitter_ms = value,
            |report, value| report.links[0].loss_percent = value,
            |report, value| report.groups[0].cores = value,
            |report, value| report.groups[0].gpu_percent = Some(value),
        ];
        for (index, set) in figures.into_iter().enumerate() {
            for value in [50.0, f32::NAN, f32::INFINITY, -1.0, 1e7] {
                let mut report = good.clone();
                set(&mut report, value);
                assert_eq!(check(&report, "ours").is_ok(), value == 50.0, "figure {index} at {value}");
            }
        }
        let of = |session: &str| check(&Report { session: session.into(), ..good.clone() }, "ours");
        assert_eq!((of("ours"), of("theirs")), (Ok(()), Err(InvalidReport::OtherSession)));
    }
}
