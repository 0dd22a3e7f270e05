//! A capture's frame rate over time, with the stretches in which it would have wanted help.

use std::io::{self, Write};

use super::{Moment, Request, capture::Capture};
use crate::plot::ticks;

/// The plot's left, top, width and height.
const AREA: [f64; 4] = [56.0, 60.0, 920.0, 320.0];

pub(super) fn draw(
    out: &mut impl Write,
    capture: &Capture,
    min_fps: f32,
    moments: &[Moment],
    requests: &[Request],
) -> io::Result<()> {
    let [left, top, width, height] = AREA;
    let seconds = moments.last().map_or(0.0, |last| last.at_s).max(1e-3);
    let highest = moments
        .iter()
        .filter_map(|moment| moment.mean_fps)
        .fold(min_fps.max(capture.mean_fps as f32), f32::max);
    let ceiling = 1.25 * f64::from(highest);
    let x = |at_s: f64| left + width * at_s / seconds;
    let y = |fps: f32| top + height * (1.0 - (f64::from(fps) / ceiling).min(1.0));
    let name = fogline_protocol::one_line(capture.app.as_deref().unwrap_or(capture.tool));
    let name = name
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{fffe}', '\u{ffff}'], "");
    let right = left + width;
    let bottom = top + height;
    let mean = capture.mean_fps;
    let count = requests.len();
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="1000" height="424" font-family="sans-serif" font-size="13" fill="#333">"##
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        out,
        r#"<text x="{left}" y="24" font-size="17">{name}: mean {mean:.1} FPS. Requests for help: {count}</text>"#
    )?;
    let legend = [
        ("#8fb3d4", "frame rate".into()),
        ("#14467a", "mean of 3 s".into()),
        ("#c0392b", format!("help is asked for under {min_fps}")),
    ];
    for ((colour, label), at) in legend.into_iter().zip([0.0, 110.0, 230.0].map(|offset| left + offset)) {
        writeln!(
            out,
            r#"<rect x="{at}" y="40" width="16" height="4" fill="{colour}"/><text x="{}" y="47">{label}</text>"#,
            at + 22.0
        )?;
    }
    for Request { at_s, until_s, lowest_fps } in requests {
        let from = x(*at_s);
        let wide = (x(*until_s) - x(*at_s)).max(1.5);
        let title = format!("<title>{at_s:.1} s to {until_s:.1} s, down to {lowest_fps:.1} FPS</title>");
        writeln!(
            out,
            r##"<rect x="{from:.1}" y="{top}" width="{wide:.1}" height="{height}" fill="#f6d3cf">{title}</rect>"##
        )?;
    }
    for fps in ticks(ceiling).map(|fps| fps as f32) {
        let at = y(fps);
        writeln!(
            out,
            r##"<path d="M{left} {at:.1}H{right}" stroke="#ddd"/><text x="{}" y="{:.1}" text-anchor="end">{fps}</text>"##,
            left - 6.0,
            at + 4.0
        )?;
    }
    for at_s in ticks(seconds) {
        writeln!(
            out,
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{} s</text>"#,
            x(at_s),
            bottom + 20.0,
            at_s as f32
        )?;
    }
    writeln!(
        out,
        r#"<text transform="translate(16 {}) rotate(-90)" text-anchor="middle">FPS</text>"#,
        top + height / 2.0
    )?;

    // A long capture has many frames to a pixel, so each pixel gets its first, lowest, highest and last.
    let line = |value: fn(&Moment) -> Option<f32>| {
        let mut path = String::new();
        for run in moments.split(|moment| value(moment).is_none()) {
            for (pixel, pen) in run
                .chunk_by(|a, b| x(a.at_s) as u32 == x(b.at_s) as u32)
                .zip(['M'].into_iter().chain(std::iter::repeat('L')))
            {
                let values = pixel.iter().filter_map(value);
                let ends = [
                    values.clone().next(),
                    values.clone().reduce(f32::min),
                    values.clone().reduce(f32::max),
                    values.clone().next_back(),
                ];
                path.push(pen);
                path.extend(
                    ends.into_iter().flatten().map(|fps| format!("{:.1} {:.1} ", x(pixel[0].at_s), y(fps))),
                );
            }
        }
        path
    };
    writeln!(
        out,
        r##"<g fill="none" stroke-linejoin="round"><path d="{}" stroke="#8fb3d4"/>"##,
        line(|moment| moment.fps)
    )?;
    writeln!(out, r##"<path d="{}" stroke="#14467a" stroke-width="2"/>"##, line(|moment| moment.mean_fps))?;
    writeln!(
        out,
        r##"<path d="M{left} {:.1}H{right}" stroke="#c0392b" stroke-dasharray="6 4"/></g></svg>"##,
        y(min_fps)
    )?;
    out.flush()
}
