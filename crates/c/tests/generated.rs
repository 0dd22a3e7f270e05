//! The C header follows from this crate, and the C# bindings from the header. `make generate` rewrites both.

#![allow(clippy::unwrap_used, missing_docs)]

use std::{fmt::Write, path::Path};

use ring::digest::{SHA256, digest};

fn check_generated(path: &str, wanted: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    if std::env::var_os("FOGLINE_GENERATE").is_some() {
        std::fs::write(&path, wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == wanted,
        "{} is out of date: run `make generate`",
        path.display()
    );
}

fn pascal(name: &str) -> String {
    name.split('_').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_lowercase()]).collect()
}

/// A type of C's, as C# has it. A struct that holds a `bool` is not blittable, so every pointer is untyped.
fn csharp_type(of: &str, is_field: bool) -> String {
    match of {
        _ if of.contains('*') => "void*",
        "uint64_t" | "FoglineHandle" => "ulong",
        "FoglineId" => "ObjectId",
        "uint32_t" => "uint",
        "uint16_t" => "ushort",
        "uint8_t" => "byte",
        "int32_t" => "int",
        "size_t" => "UIntPtr",
        "bool" if !is_field => "byte",
        "FoglineFetch" | "FoglineLog" => "IntPtr",
        other => other.trim_start_matches("Fogline"),
    }
    .into()
}

/// The type and the name.
fn declaration(text: &str) -> (&str, &str) {
    let (of, name) = text.trim().split_at(text.trim().rfind([' ', '*']).unwrap() + 1);
    (of.trim(), name)
}

/// What C's comments call by C's names, C#'s call by its own.
fn summary(comment: &mut Vec<&str>, indent: &str) -> String {
    let text = std::mem::take(comment).join(" ").replace('<', "&lt;");
    let name = |(at, part): (usize, &str)| match at % 2 {
        1 if part.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') => {
            format!("<c>{}</c>", pascal(part.trim_start_matches("fogline_")))
        }
        _ => part.into(),
    };
    let text: String = text.split('`').enumerate().map(name).collect();
    if text.is_empty() { text } else { format!("{indent}/// <summary>{text}</summary>\n") }
}

/// These the package has types of its own for, since they hold pointers or callbacks.
const HIDDEN: [&str; 7] = ["ComponentConfig", "Config", "Connection", "Event", "Goal", "NavOptions", "Path"];

fn bindings(header: &str) -> String {
    let (mut types, mut functions, mut comment, mut body, mut head) =
        (String::new(), String::new(), Vec::new(), String::new(), String::new());
    let (mut lines, mut prefix) =
        (header.split_once("#include <stdint.h>").unwrap().1.lines().map(str::trim), None::<String>);
    while let Some(line) = lines.next() {
        if let Some(text) = line.strip_prefix("//") {
            comment.push(text.trim());
        } else if let Some(name) = line.strip_prefix("enum Fogline") {
            let (name, base) = (name.trim_end_matches(" {"), if name == "Result" { "int" } else { "uint" });
            writeln!(types, "{}    public enum {name} : {base}\n    {{", summary(&mut comment, "    "))
                .unwrap();
            prefix = Some(format!("Fogline{name}"));
        } else if let Some(enumerator) = line.strip_prefix("FOGLINE_").zip(prefix.as_ref()) {
            let (name, value) = enumerator
                .0
                .trim_end_matches(',')
                .split_once(" = ")
                .map_or((enumerator.0.trim_end_matches(','), None), |(name, value)| (name, Some(value)));
            let name = &pascal(name)[enumerator.1.len() - "Fogline".len()..];
            writeln!(
                types,
                "{}        {name}{},",
                summary(&mut comment, "        "),
                value.map_or(String::new(), |value| format!(" = {value}"))
            )
            .unwrap();
        } else if line == "};" && prefix.take().is_some() {
            types += "    }\n\n";
        } else if line == "typedef struct {" {
            head = summary(&mut comment, "    ");
        } else if let Some(name) = line.strip_prefix("} Fogline").map(|name| name.trim_end_matches(';')) {
            let (access, name) = if HIDDEN.contains(&name) {
                ("internal", format!("Raw{name}"))
            } else {
                ("public", name.into())
            };
            let (head, body) = (std::mem::take(&mut head), std::mem::take(&mut body));
            writeln!(types, "{head}    [StructLayout(LayoutKind.Sequential)]\n    {access} unsafe partial struct {name}\n    {{\n{body}    }}\n").unwrap();
        } else if !head.is_empty() {
            let (of, name) = declaration(line.trim_end_matches(';'));
            let is_raw = of.contains('*')
                || ["FoglineHandle", "size_t"].contains(&of)
                || name == "size"
                || name.starts_with("reserved");
            let (said, of, name) = (summary(&mut comment, "        "), csharp_type(of, true), pascal(name));
            let field = if is_raw {
                format!("        internal {of} Raw{name}")
            } else {
                format!("{said}        public {of} {name}")
            };
            writeln!(body, "{field};").unwrap();
        } else if line.contains("fogline_") {
            let mut whole = line.to_owned();
            while !whole.ends_with(';') {
                whole += lines.next().unwrap();
            }
            let (start, parameters) = whole.trim_end_matches(");").split_once('(').unwrap();
            let parameter = |(of, name)| format!("{} @{name}", csharp_type(of, false));
            let parameters: Vec<_> =
                parameters.split(',').filter(|it| *it != "void").map(declaration).map(parameter).collect();
            let (of, name) = declaration(start);
            writeln!(
                functions,
                "\n        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]"
            )
            .unwrap();
            writeln!(
                functions,
                "        internal static extern {} {name}({});",
                csharp_type(of, false),
                parameters.join(", ")
            )
            .unwrap();
            comment.clear();
        } else if line.is_empty() {
            comment.clear();
        }
    }
    format!(
        "// `make generate` writes this file from fogline.h.\n\nusing System;\nusing System.Runtime.InteropServices;\n\n\
         #pragma warning disable CS0649, CS1591\n\nnamespace Fogline\n{{\n{types}    internal static unsafe partial class Native\n    {{{functions}    }}\n}}\n"
    )
}

#[test]
fn the_header_and_the_bindings_are_up_to_date() {
    let (folder, mut header) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    let mut config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let version = ["MAJOR", "MINOR", "PATCH"].into_iter().zip(env!("CARGO_PKG_VERSION").split(['.', '-']));
    config.after_includes =
        Some(version.map(|(part, number)| format!("\n#define FOGLINE_VERSION_{part} {number}")).collect());
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut header);
    let header = String::from_utf8(header).unwrap();
    check_generated("sdk/c/include/fogline.h", &header);
    check_generated("sdk/csharp/Runtime/Native.cs", &bindings(&header));
}

/// Unity ignores whatever has no `.meta` file in a package that it has downloaded.
#[test]
fn unity_has_an_id_for_each_file_of_the_package_and_its_version_is_the_release() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sdk/csharp");
    let sources = std::fs::read_dir(package.join("Runtime")).unwrap();
    let sources = sources.map(|entry| format!("Runtime/{}", entry.unwrap().file_name().display()));
    for path in sources.chain(["Runtime".into(), "package.json".into()]).collect::<Vec<_>>() {
        if let Some(described) = path.strip_suffix(".meta") {
            assert!(package.join(described).exists(), "{path} is left over");
            continue;
        }
        let (id, folder) = (
            digest(&SHA256, format!("fogline/{path}").as_bytes()),
            if path == "Runtime" { "folderAsset: yes\n" } else { "" },
        );
        let id = u128::from_be_bytes(*id.as_ref().first_chunk().unwrap());
        check_generated(
            &format!("sdk/csharp/{path}.meta"),
            &format!("fileFormatVersion: 2\nguid: {id:032x}\n{folder}"),
        );
    }
    let manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(package.join("package.json")).unwrap()).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}
