//! Distributed traces. A span is one of the `tracing` crate's, and crosses processes as a W3C `traceparent` in the
//! message that it is about.
//!
//! Every span has ids, for logs and decisions to carry, whatever is logged and whether or not it is exported.

mod otlp;
mod providers;

use std::collections::HashMap;

use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
pub use providers::Traces;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The `tracing` target of the spans that belong to traces. Other spans only add fields to log lines.
pub const TRACE_TARGET: &str = "traces";

/// Starts a span of `service` under the `traceparent` in `parent`. The rest is as for [`tracing::info_span`].
///
/// If `parent` is empty or malformed, the span begins a new trace. It ends when it is dropped.
#[macro_export]
macro_rules! traced {
    (service: $service:expr, parent: $parent:expr, $name:literal $(, $($fields:tt)*)?) => {
        $crate::TraceSpan::under(
            tracing::info_span!(
                target: $crate::TRACE_TARGET,
                parent: None,
                $name,
                fogline.service = $service,
                $($($fields)*)?
            ),
            $parent,
        )
    };
}

/// What the services do with a span from [`traced!`].
pub trait TraceSpan {
    /// Makes the span a child of the one that `traceparent` names.
    #[must_use]
    fn under(self, traceparent: &str) -> Self;

    /// The W3C `traceparent` that names this span.
    fn traceparent(&self) -> String;

    /// Marks the span as failed.
    fn fail(&self, cause: impl ToString);
}

impl TraceSpan for Span {
    fn under(self, traceparent: &str) -> Self {
        let carrier = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        // This fails only in a process that has not started its log, and so has no traces.
        let _ = self.set_parent(parent);
        self
    }

    fn traceparent(&self) -> String {
        let context = self.context();
        let span = context.span();
        let ids = span.span_context();
        format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), u8::from(ids.is_sampled()))
    }

    fn fail(&self, cause: impl ToString) {
        self.set_status(Status::error(cause.to_string()));
    }
}

/// Extracts the trace's id from a value of [`TraceSpan::traceparent`].
pub fn trace_id(traceparent: &str) -> &str {
    traceparent.split('-').nth(1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    #[test]
    fn a_span_continues_a_good_parent_and_otherwise_begins_a_trace() {
        let subscriber = tracing_subscriber::registry().with(Traces::default().layer());
        let _subscribed = tracing::subscriber::set_default(subscriber);
        let id = "0af7651916cd43dd8448eb211c80319c";
        let parent = format!("00-{id}-b7ad6b7169203331-01");
        let child = traced!(service: "test", parent: &parent, "child").traceparent();
        assert!(trace_id(&child) == id && child.ends_with("-01") && !child.contains("b7ad6b7169203331"));
        for parent in ["", "00-<script>-1-01"] {
            let root = traced!(service: "test", parent: parent, "root").traceparent();
            assert!(u128::from_str_radix(trace_id(&root), 16).unwrap() > 0 && root.ends_with("-00"));
        }
    }
}
