//! The console's files. They hold no data: the page asks for a key, and reads the API with it.

use axum::{
    Router,
    http::header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    },
    response::Redirect,
    routing::get,
};

/// Nothing from elsewhere, and no way for text to become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! scripts {
    ($($name:literal),+) => {
        [$((concat!($name, ".js"), "text/javascript; charset=utf-8", include_str!(concat!("../../console/", $name, ".js")))),+]
    };
}

pub(super) fn router() -> Router {
    let others = [
        ("", "text/html; charset=utf-8", include_str!("../../console/index.html")),
        ("style.css", "text/css; charset=utf-8", include_str!("../../console/style.css")),
        ("icon.svg", "image/svg+xml", include_str!("../../console/icon.svg")),
    ];
    let files =
        scripts!("api", "decisions", "dom", "main", "objects", "overview", "session", "timeline", "world")
            .into_iter()
            .chain(others);
    // Relative, so that they hold behind a proxy that adds a prefix.
    let redirect = || get(async || Redirect::temporary("console/"));
    files.fold(
        Router::new().route("/", redirect()).route("/console", redirect()),
        |router, (name, kind, text)| {
            let headers = [
                (CONTENT_TYPE, kind),
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (REFERRER_POLICY, "no-referrer"),
                (CACHE_CONTROL, "no-cache"),
            ];
            router.route(&format!("/console/{name}"), get((headers, text)))
        },
    )
}
