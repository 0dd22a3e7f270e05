//! Line plots, as SVG.

use std::fmt::{self, Write};

/// The plot's left, top, width and height.
const AREA: [f64; 4] = [56.0, 12.0, 700.0, 220.0];
/// Okabe and Ito's palette, which people with any colour vision tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9", "#009e73", "#000"];

/// At most nine round numbers from 0 to `length`.
pub fn ticks(length: f64) -> impl Iterator<Item = f64> {
    let power = 10_f64.powf((length / 8.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0].map(|times| times * power).into_iter().find(|step| length / step <= 8.0);
    (0..=8).map(move |index| f64::from(index) * step.unwrap_or(length)).filter(move |tick| *tick <= length)
}

/// One line of a plot, with a value for each second.
#[derive(Debug)]
pub struct Line {
    pub name: &'static str,
    pub values: Vec<f64>,
    /// Whether this is the baseline that the other lines are compared with. It is drawn in grey dashes.
    pub is_control: bool,
}

/// Appends a plot of `lines` to `out`. `band` is a named range of values, which is shaded.
pub fn draw(out: &mut String, unit: &str, lines: &[Line], band: Option<(&str, [f64; 2])>) -> fmt::Result {
    let [left, top, width, height] = AREA;
    let seconds = lines.iter().map(|line| line.values.len()).fold(1, usize::max) as f64;
    let values = lines.iter().flat_map(|line| &line.values).copied();
    let ceiling = 1.1 * values.chain(band.map(|(_, [_, high])| high)).fold(1.0, f64::max);
    let x = |at: f64| left + width * at / seconds;
    let y = |value: f64| top + height * (1.0 - value / ceiling);
    let right = left + width;
    let bottom = top + height;
    writeln!(
        out,
        r##"<svg viewBox="0 0 920 260" font-size="13" fill="#333" role="img" aria-label="{unit}, second by second">"##
    )?;
    if let Some((name, [low, high])) = band {
        let from = y(high);
        let tall = y(low) - y(high);
        writeln!(
            out,
            r##"<rect x="{left}" y="{from:.1}" width="{width}" height="{tall:.1}" fill="#f3ecd2"/>"##
        )?;
        writeln!(out, r#"<text x="{}" y="{:.1}">{name}</text>"#, left + 6.0, from + 14.0)?;
    }
    for value in ticks(ceiling) {
        let at = y(value);
        writeln!(out, r##"<path d="M{left} {at:.1}H{right}" stroke="#ddd"/>"##)?;
        writeln!(
            out,
            r#"<text x="{}" y="{:.1}" text-anchor="end">{}</text>"#,
            left - 6.0,
            at + 4.0,
            value as f32
        )?;
    }
    for at in ticks(seconds) {
        writeln!(
            out,
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{} s</text>"#,
            x(at),
            bottom + 20.0,
            at as f32
        )?;
    }
    writeln!(out, r#"<text x="{}" y="{}" font-weight="bold">{unit}</text>"#, right + 16.0, top + 10.0)?;
    for ((line, colour), row) in lines.iter().zip(COLOURS.iter().cycle()).zip(1..) {
        let points =
            line.values.iter().zip(1..).map(|(value, at)| format!("{:.1},{:.1} ", x(at.into()), y(*value)));
        let pen = if line.is_control {
            r##"stroke="#888" stroke-dasharray="5 3""##.into()
        } else {
            format!(r#"stroke="{colour}""#)
        };
        let at = top + 10.0 + 20.0 * f64::from(row);
        writeln!(
            out,
            r#"<g fill="none" stroke-width="2" {pen}><polyline points="{}"/>"#,
            points.collect::<String>()
        )?;
        writeln!(
            out,
            r#"<path d="M{} {}h20"/></g><text x="{}" y="{at}">{}</text>"#,
            right + 16.0,
            at - 4.0,
            right + 42.0,
            line.name
        )?;
    }
    writeln!(out, "</svg>")
}
