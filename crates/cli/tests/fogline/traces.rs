//! Traces, at a real OTLP receiver, and the logs that carry their ids.

use std::{collections::HashMap, net::TcpListener, process::Command};

use fogline_testkit::{
    servers::{Server, free_address, or_skip, tool, wait_for},
    stack::{KEY, Stack},
};
use serde_json::Value;

use crate::{
    http::{call, credentials},
    player::Player,
    program,
};

/// Has oteltest's receiver print each span that it gets.
const RECEIVER: &str = r#"
import json, logging, sys, time
from oteltest.sink import GrpcSink, HttpSink, PrintHandler
class Lines(PrintHandler):
    def handle_trace(self, request, headers):
        for batch in request.resource_spans:
            resource = {item.key: item.value.string_value for item in batch.resource.attributes}
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                ids = dict(trace=span.trace_id.hex(), id=span.span_id.hex(), parent=span.parent_span_id.hex())
                sys.stdout.write(json.dumps(resource | ids | dict(name=span.name, status=span.status.code)) + "\n")
sink = (GrpcSink if sys.argv[1] == "grpc" else HttpSink)(Lines(), logging.getLogger(), port=int(sys.argv[2]))
sink.start()
time.sleep(600)
"#;

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn traced(endpoint: &str, protocol: &str) -> Option<Stack> {
    let variables = format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT={endpoint} OTEL_EXPORTER_OTLP_PROTOCOL={protocol} OTEL_BSP_SCHEDULE_DELAY=50 \
         OTEL_RESOURCE_ATTRIBUTES=stage=test FOGLINE_LOG_FORMAT=json NO_PROXY=127.0.0.1"
    );
    or_skip(Stack::services_in(program(), variables.split(' ').map(String::from).collect()))
}

#[test]
fn one_trace_follows_a_request_for_help_from_gateway_to_worker_and_the_logs_have_its_id() {
    let Some(python) = or_skip(tool("otelsink")).map(|sink| sink.with_file_name("python")) else { return };
    for protocol in ["http/protobuf", "grpc"] {
        let address = free_address().unwrap();
        let receiver =
            Server::start(&python, &["-uc", RECEIVER, protocol, &address.port().to_string()], address)
                .unwrap();
        let Some(mut stack) = traced(&receiver.url("http"), protocol) else { return };
        let mut player = Player::offloaded(stack.access());
        let url = format!("{}/v1/sessions/{}", stack.url(), player.session.connection().unwrap().session);
        let trace = call("GET", &url, Some(KEY), "").1["decision"]["trace_id"].take();
        let spans = || {
            json_lines(&receiver.log())
                .into_iter()
                .filter(|span| span["trace"] == trace)
                .map(|span| (span["id"].clone(), span))
        };
        player.until("seven spans", |_| spans().count() == 7);

        let spans: HashMap<_, _> = spans().collect();
        assert!(spans.values().all(|span| span["stage"] == "test" && span["status"] == 0), "{spans:#?}");
        let leaf = spans.values().find(|span| span["name"] == "hand over");
        let chain: Vec<_> = std::iter::successors(leaf, |span| spans.get(&span["parent"])).collect();
        let names = chain.iter().rev().map(|span| {
            format!("{} {}", span["service.name"], span["name"]).replace("fogline-", "").replace('"', "")
        });
        assert_eq!(
            names.collect::<Vec<_>>().join(", "),
            "gateway ask, gateway send help, decision decide, gateway open, gateway send admit, physics-worker admit, physics-worker hand over"
        );
        for (service, message) in
            [("decision", "decided"), ("gateway", "opened a lease"), ("physics-worker", "took over a group")]
        {
            let log = stack.server(service).log();
            let lines = json_lines(&log);
            assert!(
                lines.len() == log.lines().count()
                    && lines.iter().any(|line| line["message"] == message && line["trace_id"] == trace),
                "{log}"
            );
        }
    }
}

#[test]
fn a_receiver_that_never_answers_holds_up_no_decision_and_no_shutdown() {
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let Some(mut stack) = traced(&format!("http://{}", deaf.local_addr().unwrap()), "http/protobuf") else {
        return;
    };
    let (session, trace) = (credentials(&stack.url(), "").session, "0af7651916cd43dd8448eb211c80319c");
    let report =
        ureq::post(format!("{}/v1/sessions/{session}/reports", stack.url())).config().proxy(None).build();
    let report = report
        .header("Authorization", format!("Bearer {KEY}"))
        .header("traceparent", format!("00-{trace}-b7ad6b7169203331-01"));
    assert_eq!(
        report.send(r#"{"fps": 9}"#).unwrap().body_mut().read_json::<Value>().unwrap()["decision"]["trace_id"],
        trace
    );
    drop(Player::offloaded(stack.access()));
    stack.server("decision").terminate().unwrap();
    assert!(wait_for("the engine to end", || stack.server("decision").exit()).unwrap().success());
    wait_for("a warning", || stack.server("gateway").log().contains("cannot export traces").then_some(()))
        .unwrap();
}

#[test]
fn a_bad_otel_variable_is_named_before_anything_starts() {
    for (name, value) in
        [("PROTOCOL", "http/json"), ("TRACES_ENDPOINT", "collector:4318"), ("CERTIFICATE", "missing.pem")]
    {
        let name = format!("OTEL_EXPORTER_OTLP_{name}");
        let mut ingest = Command::new(program());
        let output = ingest
            .args(["ingest", "--redis=bad"])
            .env("OTEL_TRACES_EXPORTER", "otlp")
            .env(&name, value)
            .output()
            .unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(&name),
            "{output:?}"
        );
    }
}
