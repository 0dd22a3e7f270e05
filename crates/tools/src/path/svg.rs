//! A level's walkable ground and some paths, drawn from above.

use std::io::{self, Write};

use fogline_navigation::raster::bounds;
use fogline_protocol::paths::{PathAnswer, PathQuestion};
use fogline_sdk::{NavMesh, Vec3};

const PIXELS: f32 = 1_000.0;

/// Higher floors are drawn over lower ones, and lighter. Each area has a hue of its own. Ground that `radius` keeps paths off is drawn in grey.
pub(super) fn draw(
    out: &mut impl Write,
    mesh: &NavMesh,
    radius: f32,
    solved: &[(PathQuestion, PathAnswer)],
) -> io::Result<()> {
    let ground = mesh.surfaces(0.0);
    let [low, high] = bounds(ground.iter().flat_map(|surface| surface.corners));
    let pixel = (high.x - low.x).max(high.z - low.z) / (PIXELS - 20.0);
    let corner = low - 10.0 * pixel;
    let size = high - low + 20.0 * pixel;
    let width = size.x / pixel;
    let height = size.z / pixel;
    let view = format!("{} {} {} {}", corner.x, corner.z, size.x, size.z);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="{view}">"#
    )?;
    writeln!(
        out,
        r##"<rect x="{}" y="{}" width="{}" height="{}" fill="#20242b"/>"##,
        corner.x, corner.z, size.x, size.z
    )?;

    let usable = if radius > 0.0 { mesh.surfaces(radius) } else { Vec::new() };
    let level = |corners: &[Vec3; 4]| corners.iter().map(|corner| corner.y).sum::<f32>() / 4.0;
    let tinted = ground.iter().map(|surface| (surface, if radius > 0.0 { 0.0 } else { 1.0 }));
    let mut quads: Vec<_> = tinted.chain(usable.iter().map(|surface| (surface, 1.0))).collect();
    quads.sort_by(|(a, a_tint), (b, b_tint)| {
        (level(&a.corners) + *a_tint).total_cmp(&(level(&b.corners) + *b_tint))
    });
    writeln!(out, r#"<g shape-rendering="crispEdges">"#)?;
    for (surface, tint) in quads {
        let corners = surface.corners;
        let hue = (210 + 137 * u32::from(surface.area.0)) % 360;
        let size = corners[2] - corners[0];
        let light = 60.0 + 30.0 * (level(&corners) - low.y) / (high.y - low.y).max(1.0);
        let x = corners[0].x;
        let z = corners[0].z;
        let fill = format!("hsl({hue},{:.0}%,{:.0}%)", 30.0 * tint, light - 20.0 * (1.0 - tint));
        writeln!(
            out,
            r#"<rect x="{x}" y="{z}" width="{}" height="{}" fill="{fill}"/>"#,
            size.x + pixel / 4.0,
            size.z + pixel / 4.0
        )?;
    }
    writeln!(out, r#"</g><g fill="none" stroke-width="{}" stroke-linejoin="round">"#, 1.5 * pixel)?;
    for ((question, answer), number) in solved.iter().zip(1..) {
        let dot = |at: Vec3, fill: &str| {
            format!(r#"<circle cx="{}" cy="{}" r="{}" fill="{fill}"/>"#, at.x, at.z, 3.0 * pixel)
        };
        let colour = format!("hsl({},85%,40%)", 30 + number * 47 % 290);
        let (title, shapes) = match answer {
            PathAnswer::Found { points, .. } => {
                let points: Vec<_> = points.iter().copied().map(Vec3::from).collect();
                let line: String = points.iter().map(|point| format!("{},{} ", point.x, point.z)).collect();
                let ends = dot(points[0], "white") + &dot(points[points.len() - 1], &colour);
                (format!("{:.2} m", super::length(&points)), format!(r#"<polyline points="{line}"/>{ends}"#))
            }
            PathAnswer::Failed { .. } => {
                let ends = match *question {
                    PathQuestion::Path { from, to } | PathQuestion::Ray { from, to } => [from, to],
                    PathQuestion::RandomPoint { from, .. } => [from, from],
                };
                let ends = ends.into_iter().map(Vec3::from).filter(|end| end.is_finite());
                ("no path".into(), ends.map(|end| dot(end, "red")).collect())
            }
        };
        writeln!(
            out,
            r#"<g stroke="{}"><title>{number}: {title}</title>{shapes}</g>"#,
            if matches!(answer, PathAnswer::Found { .. }) { &colour } else { "red" }
        )?;
    }
    writeln!(out, "</g></svg>")?;
    out.flush()
}
