//! The files that follow from the resources' types and from `values.yaml`. `make generate` rewrites them.

mod crds;
mod values;

use serde_json::Value;

use crate::repository;

/// JSON for a person to read, but for the schemas that Kubernetes has given, which take a line each.
fn pretty(value: &Value, indent: usize) -> String {
    let (short, pad) = (value.to_string(), " ".repeat(indent));
    let lines: Vec<_> = match value {
        _ if short.len() < 100 => return short,
        Value::Object(fields) => (fields.iter())
            .map(|(key, value)| match key == "template" || key.starts_with("io.k8s.") {
                true => format!("{key:?}: {value}"),
                false => format!("{key:?}: {}", pretty(value, indent + 2)),
            })
            .collect(),
        Value::Array(items) => items.iter().map(|item| pretty(item, indent + 2)).collect(),
        _ => return short,
    };
    format!(
        "{}\n{pad}  {}\n{pad}{}",
        &short[..1],
        lines.join(&format!(",\n{pad}  ")),
        &short[short.len() - 1..]
    )
}

fn keep(path: &str, text: &str) {
    if std::env::var_os("FOGLINE_GENERATE").is_some() {
        std::fs::write(repository(path), text).unwrap();
    }
    assert!(
        std::fs::read_to_string(repository(path)).unwrap() == text,
        "{path} is out of date: run `make generate`"
    );
}

#[test]
fn the_crds_the_values_schema_and_the_reference_are_up_to_date() {
    let crds = crds::all();
    for crd in &crds {
        keep(
            &format!("charts/fogline/files/{}.json", crd["spec"]["names"]["plural"].as_str().unwrap()),
            &(pretty(crd, 0) + "\n"),
        );
    }
    let entries = values::read(&std::fs::read_to_string(repository("charts/fogline/values.yaml")).unwrap());
    keep("charts/fogline/values.schema.json", &(pretty(&values::schema(&entries, &crds), 0) + "\n"));
    let resources: String = crds.iter().map(crds::reference).collect();
    let preface = "# Reference: values and resources\n\n[Kubernetes](kubernetes.md) says how to use these. `make generate` writes this page.\n";
    keep(
        "docs/reference.md",
        &format!("{preface}\n## Chart values\n\n{}{resources}", values::reference(&entries)),
    );
}
