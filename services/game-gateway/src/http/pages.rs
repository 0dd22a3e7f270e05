//! Serves the files of the console and of the thin client.
//!
//! The files hold no data: a page is given a key or a token, and calls the API with it.

use axum::{
    Router,
    http::header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    },
    response::Redirect,
    routing::get,
};

/// The content security policy. It allows nothing from other origins, and no way for text to become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; \
                      form-action 'none'; require-trusted-types-for 'script'";

/// The name, the type and the text of each file of a page.
macro_rules! files {
    ($folder:literal: $($script:literal),+) => {
        [
            ("", "text/html; charset=utf-8", include_str!(concat!("../../", $folder, "/index.html"))),
            ("style.css", "text/css; charset=utf-8", include_str!(concat!("../../", $folder, "/style.css"))),
            ("icon.svg", "image/svg+xml", include_str!("../../console/icon.svg")),
            $((concat!($script, ".js"), "text/javascript; charset=utf-8", include_str!(concat!("../../", $folder, "/", $script, ".js")))),+
        ]
    };
}

/// Redirects to a folder by a relative URL, which still works behind a proxy that adds a prefix.
fn redirect(to: &str) -> axum::routing::MethodRouter {
    get(Redirect::temporary(&format!("{to}/")))
}

fn page(folder: &str, policy: &str, files: &[(&str, &str, &'static str)]) -> Router {
    files.iter().fold(
        Router::new().route(&format!("/{folder}"), redirect(folder)),
        |router, (name, kind, text)| {
            let headers = [
                (CONTENT_TYPE, *kind),
                (CONTENT_SECURITY_POLICY, &format!("{POLICY}; {policy}")),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (REFERRER_POLICY, "no-referrer"),
                (CACHE_CONTROL, "no-cache"),
            ];
            router.route(
                &format!("/{folder}/{name}"),
                get((headers.map(|(name, value)| (name, value.to_owned())), *text)),
            )
        },
    )
}

pub(super) fn router() -> Router {
    let console = files!("console": "api", "decisions", "dom", "freshness", "main", "objects", "overview", "session", "timeline", "world");
    let view = files!("view": "camera", "client", "connection", "controls", "generated/codecs", "lease", "main", "painter", "sockets", "stage", "wire");
    (Router::new().route("/", redirect("console")))
        .merge(page("console", "connect-src 'self'; frame-ancestors 'none'", &console))
        // A game's own site may frame the thin client, whose WebTransport address can be another origin.
        .merge(page("view", "connect-src 'self' https:", &view))
}
