//! The gateway's HTTP API.

use std::collections::BTreeSet;

use fogline_sdk::Credentials;
use fogline_testkit::stack::{KEY, OTHER_KEY};
use serde_json::Value;

use crate::{dev, player::Player, services};

/// Checks that every error is a problem document.
pub fn call(method: &str, url: &str, key: Option<&str>, body: &str) -> (u16, Value) {
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = key
        .into_iter()
        .fold(request, |request, key| request.header("Authorization", format!("Bearer {key}")));
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut response = agent.run(request.body(body).unwrap()).unwrap();
    let status = response.status();
    let body = if status == 204 { Value::Null } else { response.body_mut().read_json().unwrap() };
    if !status.is_success() {
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        assert_eq!(body["status"], status.as_u16());
        assert_eq!(response.headers().contains_key("retry-after"), [429, 503].contains(&status.as_u16()));
    }
    (status.as_u16(), body)
}

/// A body that the route with this path accepts.
pub fn sound_body(path: &str) -> &'static str {
    match path.rsplit('/').next().unwrap() {
        "levels" | "level" => "height 1\nwidth 1\nmap\n.",
        "paths" => r#"{"problems": []}"#,
        "reports" => r#"{"fps": 60}"#,
        "commands" => r#"{"commands": [{"spawn": {"body": {"shape": {"sphere": 1}}}}]}"#,
        _ => "",
    }
}

pub fn new_world(gateway: &str, key: &str) -> String {
    call("POST", &format!("{gateway}/v1/worlds"), Some(key), "{}").1["world"].as_str().unwrap().into()
}

pub fn credentials(gateway: &str, body: &str) -> Credentials {
    serde_json::from_value(call("POST", &format!("{gateway}/v1/sessions"), Some(KEY), body).1).unwrap()
}

pub fn renew(gateway: &str, session: &str, key: &str) -> (u16, Value) {
    call("POST", &format!("{gateway}/v1/sessions/{session}/token"), Some(key), "")
}

#[test]
fn each_bad_request_gets_a_problem_that_names_the_cause() {
    let stack = dev(&[]);
    let session = format!("/v1/sessions/{}", credentials(&stack.url(), "\u{feff}{}\r\n").session);
    let (token, huge) = (format!("{session}/token"), " ".repeat(65 << 10));
    for (method, path, key, body, status, cause) in [
        ("POST", "/v1/sessions", None, "{}", 401, "Authorization: Bearer"),
        ("POST", "/v1/sessions", Some("wrong"), "{}", 401, "no game has this API key"),
        ("POST", "/v1/sessions", Some(KEY), "{", 400, "EOF"),
        ("POST", "/v1/sessions", Some(KEY), r#"{"ttl": 5}"#, 400, "unknown field `ttl`"),
        ("POST", "/v1/sessions", Some(KEY), r#"{"ttl_s": 0}"#, 400, "from 1 to 86400"),
        ("POST", "/v1/sessions", Some(KEY), r#"{"ttl_s": -1}"#, 400, "ttl_s must be"),
        ("POST", "/v1/sessions", Some(KEY), "[5]", 400, "expected a map"),
        ("POST", "/v1/sessions", Some(KEY), &huge, 413, "over 65536 bytes"),
        ("POST", &token, Some(OTHER_KEY), "", 404, "does not belong to the game other"),
        ("GET", &session, Some(OTHER_KEY), "", 404, "does not belong to the game other"),
        ("GET", "/v1/sessions/a.%3E%ff", Some(KEY), "", 404, "does not belong"),
        ("PUT", "/v1/sessions", Some(KEY), "", 405, "does not take this method"),
        ("GET", "/v1/sessions?limit=0", Some(KEY), "", 400, "from 1 to 1000"),
        ("GET", "/v1/sessions?prefx=a", Some(KEY), "", 400, "unknown field `prefx`"),
        ("GET", &format!("{session}/objects"), Some(KEY), "", 400, "missing field `group`"),
        ("GET", &format!("{session}/objects?group=a"), Some(KEY), "", 404, "not connected"),
        ("GET", "/nothing", None, "", 404, "no such route"),
    ] {
        let (got, problem) = call(method, &(stack.url() + path), key, body);
        assert!(
            got == status && problem["detail"].as_str().unwrap().contains(cause),
            "{method} {path}: {problem}"
        );
    }
}

fn fields<'a>(document: &'a Value, schema: &'a Value) -> BTreeSet<&'a String> {
    let named = schema["$ref"].as_str().and_then(|name| document.pointer(&name[1..]));
    let parts = named.into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
    let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    parts.flat_map(|part| fields(document, part)).chain(own).collect()
}

#[test]
fn the_openapi_document_describes_what_is_served() {
    let stack = dev(&["--public-addr", "play.example:443", "--enable-worlds"]);
    let (_, document) = call("GET", &(stack.url() + "/openapi.json"), None, "");
    let (status, made) = call("POST", &(stack.url() + "/v1/sessions"), Some(KEY), "{}");
    assert_eq!((status, &made["url"]), (201, &Value::from("https://play.example:443/v1/connect")));
    let (_, level) = call("POST", &(stack.url() + "/v1/levels"), Some(KEY), sound_body("levels"));
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 16);
    let operations =
        paths.iter().flat_map(|(path, all)| all.as_object().unwrap().iter().map(move |one| (path, one)));
    // That one needs a game, and has a test of its own.
    for (path, (method, operation)) in operations.filter(|(path, _)| !path.ends_with("{session}/objects")) {
        let url = stack.url() + &path.replace("{session}", &credentials(&stack.url(), "").session);
        let url = url.replace("{world}", &new_world(&stack.url(), KEY));
        let (status, body) = call(
            &method.to_uppercase(),
            &url.replace("{level}", level["level"].as_str().unwrap()),
            Some(KEY),
            sound_body(path),
        );
        if status == 204 {
            assert!(operation["responses"]["204"].is_object(), "{path}");
            continue;
        }
        let schema = &operation["responses"][status.to_string()]["content"]["application/json"]["schema"];
        let given = BTreeSet::from_iter(body.as_object().unwrap().keys());
        assert!(status < 300 && fields(&document, schema) == given, "{path}: {body}");
    }
}

#[test]
fn a_sessions_report_and_decision_are_read_back_through_redis() {
    let Some(mut stack) = services() else { return };
    let mut player = Player::offloaded(stack.access());
    let url = format!("{}/v1/sessions/{}", stack.url(), player.session.connection().unwrap().session);
    let read = || call("GET", &url, Some(KEY), "");
    player.until("a report", |_| read().1["report"]["groups"][0]["placement"] == "cloud");
    let (_, status) = read();
    assert_eq!(
        (&status["report"]["groups"][0]["objects"], &status["decision"]["site"]),
        (&2.into(), &"hub".into())
    );
    assert!(stack.metric("ingest", "fogline_reports_total{outcome=\"accepted\"}").unwrap() >= 1.0);
    stack.server("decision").kill();
    let (_, status) = read();
    assert!(
        status["report"].is_object()
            && status["unavailable"][0].as_str().unwrap().contains("decision engine")
    );
    stack.server("redis").kill();
    assert_eq!(read().0, 503);
}
