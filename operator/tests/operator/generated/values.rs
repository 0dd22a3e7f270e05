//! The schema and the reference of the chart's values. Each value is on one line of `values.yaml`, under its description.

use serde_json::{Value, json};

use super::crds::{spec, walk};

pub struct Entry {
    path: Vec<String>,
    about: String,
    /// As it is written.
    default: String,
    /// More of its schema as JSON, or the name of a schema.
    hint: String,
}

pub fn read(yaml: &str) -> Vec<Entry> {
    let (mut entries, mut path, mut about) = (Vec::new(), Vec::new(), "");
    for line in yaml.lines().filter(|line| !line.is_empty()) {
        if let Some(comment) = line.trim_start().strip_prefix("# ") {
            about = comment;
            continue;
        }
        let (key, rest) = line.split_once(':').unwrap();
        let (default, hint) = rest.split_once(" # ").unwrap_or((rest, ""));
        path.truncate((key.len() - key.trim_start().len()) / 2);
        path.push(key.trim_start().to_owned());
        if !default.is_empty() {
            assert!(!about.is_empty(), "{path:?} has no description");
            entries.push(Entry {
                path: path.clone(),
                about: std::mem::take(&mut about).into(),
                default: default.trim().into(),
                hint: hint.into(),
            });
        }
    }
    entries
}

/// A CRD's schema as JSON Schema, which refuses fields that it does not know.
fn strict(mut schema: Value) -> Value {
    walk(&mut schema, &|schema| {
        if schema.contains_key("x-kubernetes-int-or-string") {
            schema.insert("type".into(), json!(["string", "number"]));
        } else if schema.get("type") == Some(&json!("number")) {
            // `--set` gives a fraction as a string, which the chart converts.
            schema.extend([
                ("type".into(), json!(["number", "string"])),
                ("pattern".into(), json!(r"^[0-9]*\.?[0-9]+$")),
            ]);
        } else if schema.contains_key("properties") {
            schema.insert("additionalProperties".into(), false.into());
        }
        schema.retain(|key, _| {
            !key.starts_with("x-") && !["default", "description", "format"].contains(&key.as_str())
        });
    });
    schema
}

pub fn schema(entries: &[Entry], crds: &[Value]) -> Value {
    let (object, strings) = (
        json!({ "type": "object", "additionalProperties": false }),
        json!({ "type": "object", "additionalProperties": { "type": "string" } }),
    );
    let mut root = object.clone();
    (root["$schema"], root["properties"]["global"]) =
        ("http://json-schema.org/draft-07/schema#".into(), json!({ "type": "object" }));
    for crd in crds {
        let mut own = strict(spec(crd).clone());
        (own["type"], own["properties"]["labels"]) = (json!(["object", "null"]), strings.clone());
        root["definitions"][crd["spec"]["names"]["kind"].as_str().unwrap()] = own;
    }
    let mut settings = schemars::generate::SchemaSettings::draft07();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut service = strict(
        settings.into_generator().into_root_schema_for::<k8s_openapi::api::core::v1::ServiceSpec>().into(),
    );
    service["properties"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["ports", "selector", "type"].contains(&key.as_str()));
    root["definitions"]["io.k8s.ServiceSpec"] = service;
    let pod = "#/definitions/WorkerPool/properties/template/properties/spec/properties";
    for Entry { path, default, hint, .. } in entries {
        let own = match hint.as_str() {
            "strings" => strings.clone(),
            "ServiceSpec" => json!({ "$ref": "#/definitions/io.k8s.ServiceSpec" }),
            "resources" => json!({ "$ref": format!("{pod}/containers/items/properties/resources") }),
            "WorkerPool" | "Game" | "EdgeSite" => json!({
                "type": "object",
                "propertyNames": { "pattern": "^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$" },
                "additionalProperties": { "$ref": format!("#/definitions/{hint}") },
            }),
            field if field.starts_with(char::is_lowercase) => json!({ "$ref": format!("{pod}/{field}") }),
            more => {
                let mut own = match serde_saphyr::from_str(default).unwrap() {
                    Value::Bool(_) => json!({ "type": "boolean" }),
                    Value::Number(_) => json!({ "type": "integer", "minimum": 0 }),
                    Value::Array(_) => json!({ "type": "array" }),
                    _ => json!({ "type": "string" }),
                };
                let more = if more.is_empty() {
                    Default::default()
                } else {
                    serde_json::from_str::<serde_json::Map<_, _>>(more).unwrap()
                };
                own.as_object_mut().unwrap().extend(more);
                own
            }
        };
        let place = path.iter().fold(&mut root, |parent, key| {
            let child = &mut parent["properties"][key];
            *child = if child.is_null() { object.clone() } else { child.take() };
            child
        });
        *place = own;
    }
    root
}

pub fn reference(entries: &[Entry]) -> String {
    let rows = entries.iter().map(|Entry { path, about, default, .. }| {
        format!("| `{}` | `{default}` | {about} |\n", path.join("."))
    });
    "| Value | Default | |\n|---|---|---|\n".to_owned() + &rows.collect::<String>()
}
