//! The services under k6, Schemathesis and more work than they can do.

use std::process::Command;

use fogline_sdk::{Body, Shape};
use fogline_testkit::{
    servers::{or_skip, tool},
    stack::KEY,
};

use crate::{dev, player::Player, repository, services};

/// Whether it succeeded, and all that it said.
fn outcome(command: &mut Command) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let output = command.env("NO_PROXY", "127.0.0.1").current_dir(folder.path()).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn k6(verb: &[&str], script: &str, gateway: &str) -> Option<(bool, String)> {
    let mut k6 = Command::new(or_skip(tool("k6"))?);
    k6.args(verb).arg(repository(&format!("load-tests/{script}.js"))).env("K6_NO_USAGE_REPORT", "true");
    Some(outcome(k6.env("FOGLINE_GATEWAY", gateway).env("FOGLINE_API_KEY", KEY)))
}

#[test]
fn the_smoke_test_passes_and_fails_when_a_service_is_down() {
    let Some(mut stack) = services() else { return };
    let Some((has_passed, said)) = k6(&["run", "--quiet", "--address="], "smoke", &stack.url()) else {
        return;
    };
    assert!(has_passed, "{said}");
    stack.server("physics-worker").kill();
    let (has_passed, said) =
        k6(&["run", "--quiet", "--address=", "--env=TIME_SCALE=0.1"], "smoke", &stack.url()).unwrap();
    assert!(!has_passed && said.contains("thresholds on metrics 'errors"), "{said}");
    for script in ["ramp", "spike", "soak"] {
        let (is_sound, said) = k6(&["inspect"], script, "").unwrap();
        assert!(is_sound && said.contains("wrong_answers"), "{said}");
    }
}

#[test]
fn schemathesis_finds_no_5xx_and_no_reply_that_differs_from_the_document() {
    let Some(schemathesis) = or_skip(tool("schemathesis")) else { return };
    let (stack, folder) = (dev(&["--enable-worlds"]), tempfile::tempdir().unwrap());
    // Without real ids, every route that has one would only ever answer 404.
    let mut player = crate::player::Player::offloaded(stack.access());
    let session = player.session.connection().unwrap().session;
    let level = crate::http::call(
        "POST",
        &(stack.url() + "/v1/levels"),
        Some(KEY),
        "height 1\nwidth 2\nmap\n..",
    )
    .1["level"]
        .take();
    let config = folder.path().join("schemathesis.toml");
    let [world, doomed] = [(); 2].map(|()| crate::http::new_world(&stack.url(), KEY));
    let doomed_session = crate::http::credentials(&stack.url(), "").session;
    let parameters = format!(
        r#"[parameters]
        "path.session" = {session:?}
        "path.level" = {level}
        "path.world" = {world:?}
        "query.group" = "test"
        "query.wait_ms" = 0
        [[operations]]
        include-method = "DELETE"
        parameters = {{ "path.world" = {doomed:?}, "path.session" = {doomed_session:?} }}"#
    );
    std::fs::write(&config, parameters).unwrap();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,\
                  response_schema_conformance,ignored_auth,unsupported_method";
    let examples = std::env::var("FOGLINE_EXAMPLES").unwrap_or("15".into());
    let mut command = Command::new(schemathesis);
    command.arg("--config-file").arg(config).args([
        "run",
        &(stack.url() + "/openapi.json"),
        "--checks",
        checks,
        "--seed=1",
    ]);
    command.args([
        "--phases=coverage,fuzzing",
        "--max-examples",
        &examples,
        "--header",
        &format!("Authorization: Bearer {KEY}"),
    ]);
    let (has_passed, said) = std::thread::scope(|scope| {
        let job = scope.spawn(|| outcome(&mut command));
        while !job.is_finished() {
            player.frame();
        }
        job.join().unwrap()
    });
    assert!(has_passed && said.contains("Tested: 20"), "{said}");
    assert_eq!(stack.metric("dev", "fogline_gateway_http_requests_total{code=\"5xx\"}"), Some(0.0));
}

#[test]
fn a_worker_that_cannot_keep_up_shows_late_steps() {
    let stack = dev(&[]);
    let mut player = Player::offloaded(stack.access());
    let mut spawned = 0;
    player.until("late steps", |player| {
        for _ in 0..20 {
            let [x, y, z] = [spawned % 20, spawned / 400, spawned / 20 % 20].map(|at| 1.01 * at as f32);
            player.physics().spawn(Body::dynamic(Shape::cube(1.0)).at([x - 100.0, y + 1.0, z])).unwrap();
            spawned += 1;
        }
        stack.metric("dev", "fogline_site_late_ratio") > Some(0.05)
    });
}
