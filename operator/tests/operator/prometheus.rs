//! The operator's query, on a real Prometheus that wants TLS and a password.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use fogline_operator::PrometheusSettings;
use fogline_platform::unix_ms;
use fogline_testkit::servers::{Server, free_address, or_skip, wait_for, write_certificates};

use crate::tool;

/// Of `secret`.
const BCRYPT: &str = "$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW";

/// Two ingest replicas' worth. Only the sites `good` and `idle` are sound.
fn exposition() -> String {
    let mut text = String::new();
    for replica in ["a", "b"] {
        let old = format!(" {}", unix_ms() - 120_000);
        for (site, used, time) in [
            ("good", "1.5", ""),
            ("idle", "0", ""),
            ("nan", "NaN", ""),
            ("huge", "+Inf", ""),
            ("stale", "1", &old),
            ("spoilt", "1", ""),
        ] {
            for (name, value) in [("used_cores", used), ("leases", "3"), ("late_ratio", "0.25")] {
                text += &format!(
                    "fogline_site_{name}{{replica=\"{replica}\",kind=\"ai\",site=\"{site}\"}} {value}{time}\n"
                );
            }
        }
        for (site, cores) in [("good", "0.5"), ("spoilt", "NaN")] {
            let labels = format!("replica=\"{replica}\",kind=\"ai\",at=\"none\",sites=\"{site}\"");
            for (name, value) in [("groups", "2"), ("cores", cores), ("fps_ratio", "0.5")] {
                text += &format!("fogline_demand_{name}{{{labels},site=\"added-by-thanos\"}} {value}\n");
            }
            text += &format!("fogline_demand_rtt_seconds{{{labels},site=\"{site}\"}} 0.125\n");
        }
    }
    text
}

#[test]
fn only_figures_that_are_fresh_and_finite_are_believed() {
    let Some(program) = or_skip(tool("prometheus")) else { return };
    let (folder, exporter, address) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap(), free_address().unwrap());
    let (file, target) = (|name: &str| folder.path().join(name), exporter.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in exporter.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{}", exposition());
        }
    });
    write_certificates(folder.path()).unwrap();
    let scrape = format!(
        "scrape_configs: [{{job_name: a, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}]"
    );
    let tls = "cert_file: tls.crt, key_file: tls.key, client_ca_file: ca.crt, client_auth_type: RequireAndVerifyClientCert";
    std::fs::write(file("config"), scrape).unwrap();
    std::fs::write(
        file("web"),
        format!("tls_server_config: {{{tls}}}\nbasic_auth_users: {{fogline: '{BCRYPT}'}}"),
    )
    .unwrap();
    let flags = [("config.file", "config"), ("web.config.file", "web"), ("storage.tsdb.path", "data")];
    let [a, b, c] = flags.map(|(flag, name)| format!("--{flag}={}", file(name).display()));
    let _server =
        Server::start(&program, &[&a, &b, &c, &format!("--web.listen-address={address}")], address).unwrap();
    let read = |password: &str, selector: &str, max_age_seconds| {
        let settings = PrometheusSettings {
            prometheus_url: Some(format!("https://fogline:{password}@{address}/")),
            prometheus_selector: selector.into(),
            prometheus_max_age_seconds: max_age_seconds,
            prometheus_ca: Some(file("ca.crt")),
            prometheus_cert: Some(file("tls.crt")),
            prometheus_key: Some(file("tls.key")),
            prometheus_token: None,
            prometheus_headers: vec!["X-Scope-OrgID=games".into()],
        };
        settings.check().unwrap().read().map_err(|error| error.to_string())
    };

    let snapshot = wait_for("a scrape", || {
        read("secret", "job=\"a\"", 60).ok().filter(|found| !found.cohorts.is_empty())
    })
    .unwrap();
    let readings: Vec<_> = snapshot
        .readings
        .iter()
        .map(|((_, site), it)| (site.as_str(), it.used_cores, it.groups, it.late))
        .collect();
    assert_eq!(readings, [("good", 1.5, 3.0, 0.25), ("idle", 0.0, 3.0, 0.25)]);
    let cohorts: Vec<_> =
        snapshot.cohorts.iter().map(|it| (it.at.as_str(), it.groups, it.cores, it.sites.clone())).collect();
    assert_eq!(cohorts, [("", 2.0, 0.5, vec![("good".into(), 125.0)])]);
    assert_eq!(read("s%65cret", "", 240).unwrap().readings.len(), 3);
    assert_eq!(read("secret", "job=\"other\"", 60), Ok(Default::default()));
    assert!(
        read("wrong", "", 60).unwrap_err().contains("401")
            && read("secret", "job=", 60).unwrap_err().contains("parse error")
    );
}
