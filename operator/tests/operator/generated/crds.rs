//! The CRDs, and a table of each one's fields.

use fogline_operator::resources::{EdgeSite, Game, WorkerPool};
use kube::CustomResourceExt;
use serde_json::{Value, json};

const QUANTITY: &str = r"^[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";
const ROOT: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// Calls `change` on a schema, and on each within it.
pub fn walk(schema: &mut Value, change: &impl Fn(&mut serde_json::Map<String, Value>)) {
    let Some(fields) = schema.as_object_mut() else { return };
    change(fields);
    for (key, inner) in fields {
        match (key.as_str(), inner) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|inner| walk(inner, change))
            }
            ("items" | "additionalProperties", inner) => walk(inner, change),
            _ => {}
        }
    }
}

pub fn spec(crd: &Value) -> &Value {
    &crd.pointer(ROOT).unwrap()["properties"]["spec"]
}

pub fn all() -> [Value; 3] {
    [WorkerPool::crd(), EdgeSite::crd(), Game::crd()].map(|crd| {
        let mut crd = json!(crd);
        let root = crd.pointer_mut(ROOT).unwrap();
        walk(root, &|schema| {
            // An absent field is the only way to say nothing, and Kubernetes knows no unsigned formats.
            schema.retain(|key, value| !(key == "nullable" || key == "default" && value.is_null() || key == "format" && value == "uint32"));
            schema.get_mut("default").and_then(Value::as_object_mut).into_iter().for_each(|default| default.retain(|_, value| !value.is_null()));
        });
        // Kubernetes's own descriptions are ten times the size of the rest.
        for borrowed in ["/properties/spec/properties/template/properties/spec", "/properties/status/properties/conditions/items"] {
            root.pointer_mut(borrowed).into_iter().for_each(|schema| walk(schema, &|schema| _ = schema.remove("description")));
        }
        if let Some(pod) = root.pointer_mut("/properties/spec/properties/template/properties/spec") {
            pod.as_object_mut().unwrap().remove("required");
            walk(pod, &|schema| {
                let amounts = schema.get_mut("additionalProperties").filter(|each| each["x-kubernetes-int-or-string"] == true);
                amounts.into_iter().for_each(|each| each["pattern"] = QUANTITY.into());
            });
        }
        // A name goes into subjects, labels and other objects' names.
        root["properties"]["metadata"] = json!({ "type": "object", "properties": { "name": { "type": "string", "pattern": "^[a-z0-9-]{1,40}$" } } });
        if root["properties"]["spec"]["required"].is_null() {
            root["properties"]["spec"]["default"] = json!({});
            root.as_object_mut().unwrap().remove("required");
        }
        crd
    })
}

fn rows(path: &str, schema: &Value, table: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}{name}");
        if field["properties"].is_object() && name != "template" {
            rows(&format!("{path}."), field, table);
            continue;
        }
        let mut takes = match field["enum"].as_array() {
            Some(words) => words
                .iter()
                .filter_map(Value::as_str)
                .map(|word| format!("`{word}`"))
                .collect::<Vec<_>>()
                .join(", "),
            None => field["type"].as_str().unwrap().into(),
        };
        if let [Some(least), Some(most)] = ["minimum", "maximum"].map(|bound| field[bound].as_f64()) {
            takes += &format!(", {least} to {most}");
        }
        let default =
            if field["default"].is_null() { String::new() } else { format!("`{}`", field["default"]) };
        *table +=
            &format!("| `{path}` | {takes} | {default} | {} |\n", field["description"].as_str().unwrap());
    }
}

pub fn reference(crd: &Value) -> String {
    let (kind, about) =
        (crd["spec"]["names"]["kind"].as_str().unwrap(), spec(crd)["description"].as_str().unwrap());
    let mut table = format!("\n## {kind}\n\n{about}\n\n| `spec` | Takes | Default | |\n|---|---|---|---|\n");
    rows("", spec(crd), &mut table);
    table
}
