//! Files of path problems: Moving AI scenarios, and the `pf` lines of Recast's test cases.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fogline_protocol::limits::MAX_ASSET_BYTES;
use fogline_sdk::Vec3;

const ROW: &str = "a row needs a bucket, a map, its width and height, the start's x and y, the goal's x and y, and a length";
const PF: &str = "`pf` needs the start's x, y and z and the goal's, with `.` for decimals";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Problem {
    pub from: Vec3,
    pub to: Vec3,
    /// The length of the best path from cell to cell, in eight directions, where the file gives it.
    pub optimum: Option<f32>,
}

pub fn read(path: &Path) -> Result<Vec<Problem>> {
    crate::files::read(path)
        .and_then(|file| parse(&file))
        .with_context(|| format!("cannot read the scenario {}", path.display()))
}

/// Splits a line at spaces and semicolons. Commas may be decimal commas, so they split it only if that is not enough.
fn fields(line: &str) -> Vec<&str> {
    let split = |has_commas: bool| -> Vec<_> {
        let fields =
            line.split(|letter: char| letter.is_whitespace() || letter == ';' || has_commas && letter == ',');
        fields.map(|field| field.trim_matches('"')).filter(|field| !field.is_empty()).collect()
    };
    let fields = split(false);
    if fields.len() >= 7 && !fields[0].contains(',') { fields } else { split(true) }
}

pub fn parse(file: &[u8]) -> Result<Vec<Problem>> {
    ensure!(file.len() <= MAX_ASSET_BYTES, "it is too large: the limit is {} MiB", MAX_ASSET_BYTES >> 20);
    let text = encoding_rs::UTF_8.decode(file).0;
    let mut problems = Vec::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let fields = fields(line);
        let numbers = fields.iter().filter(|field| field.parse::<f32>().is_ok()).count();
        let problem = match fields.first().map(|word| word.to_ascii_lowercase()).as_deref() {
            None | Some("version" | "s" | "f" | "rc") => continue,
            Some(word) if word.starts_with('#') => continue,
            Some("pf") => pf(&fields[1..]).ok_or(PF),
            // A line of text before the first problem is a title, or the names of the columns.
            Some(word) if problems.is_empty() && numbers < 4 && word.parse::<u32>().is_err() => continue,
            Some(_) => row(&fields).ok_or(ROW),
        };
        match problem {
            Ok(problem) => problems.push(problem),
            Err(expected) => bail!(
                "line {number}, {:?}, is broken: {expected}",
                line.trim().chars().take(60).collect::<String>()
            ),
        }
    }
    ensure!(!problems.is_empty(), "it has no problems: give the rows of a Moving AI scenario, or `pf` lines");
    Ok(problems)
}

fn pf(fields: &[&str]) -> Option<Problem> {
    // The start and the goal take six fields, and at most two flags follow them.
    let ends: Vec<f32> = fields
        .get(..6)
        .filter(|_| fields.len() <= 8)?
        .iter()
        .map(|field| field.parse().ok())
        .collect::<Option<_>>()?;
    Some(Problem { from: Vec3::from_slice(&ends), to: Vec3::from_slice(&ends[3..]), optimum: None })
}

/// Parses a row of a Moving AI scenario. It is read from its end, since a map's name may have spaces.
fn row(fields: &[&str]) -> Option<Problem> {
    let (_, [whole @ .., optimum]) = fields.split_last_chunk::<7>().filter(|(first, _)| first.len() >= 2)?;
    let whole: Vec<i32> = whole.iter().map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let centre = |at: usize| Vec3::new(whole[at] as f32 + 0.5, 0.0, whole[at + 1] as f32 + 0.5);
    Some(Problem { from: centre(2), to: centre(4), optimum: Some(optimum.replace(',', ".").parse().ok()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "version 1\n0\tmaps/a.map\t9\t9\t1\t2\t3\t4\t2.5\n1\tmaps/a.map\t9\t9\t5\t6\t7\t8\t3\n";

    #[test]
    fn a_scenario_reads_the_same_however_it_was_saved() {
        let clean = parse(CLEAN.as_bytes()).unwrap();
        assert_eq!(
            clean[0],
            Problem { from: Vec3::new(1.5, 0.0, 2.5), to: Vec3::new(3.5, 0.0, 4.5), optimum: Some(2.5) }
        );
        for saved in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n\r\n")),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace('\t', "  ").replace("a.map", "my level 2.map").to_uppercase(),
            CLEAN.replace('\t', ","),
            CLEAN.replace('\t', ", "),
            CLEAN.replace('\t', ";").replace("2.5", "2,5"),
            CLEAN.replace("version 1", "Problems of 2026\nbucket map w h sx sy gx gy length"),
        ] {
            assert_eq!(parse(saved.as_bytes()).unwrap(), clean, "{saved:?}");
        }
    }

    #[test]
    fn only_the_path_lines_of_a_test_case_are_problems() {
        let problems =
            parse(b"s Solo Mesh\nf a.obj\nrc 0 0 0 1 1 1 0x3 0x0\npf  1 -2.5 3  4 5 6  0x3 0x0").unwrap();
        assert_eq!(
            problems,
            [Problem { from: Vec3::new(1.0, -2.5, 3.0), to: Vec3::new(4.0, 5.0, 6.0), optimum: None }]
        );
    }

    #[test]
    fn a_broken_line_is_named_and_never_skipped() {
        let error = |text: &str| parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error(&CLEAN.replace("\t6\t", "\t")).starts_with("line 3,"));
        assert!(error(&CLEAN.replace("\t2\t3\t4\t2.5", "")).starts_with("line 2,"));
        assert!(error(&format!("{CLEAN}the end")).starts_with("line 4,"));
        assert!(error("pf 1,5 2,5 3,5 4,5 5,5 6,5").contains("`.` for decimals"));
        assert!(error("version 1\n").contains("no problems"));
    }
}
