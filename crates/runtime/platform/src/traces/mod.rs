//! Spans, which cross processes as a W3C `traceparent` in the message that they are about.
//!
//! Every span has ids, for logs and decisions to carry, whether or not it is exported.

mod otlp;

use std::{collections::HashMap, sync::Arc, time::Duration};

pub use opentelemetry::trace::SpanKind;
use opentelemetry::{
    Context, KeyValue, Value,
    propagation::TextMapPropagator,
    trace::{Span as _, SpanBuilder, Status, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    resource::EnvResourceDetector,
    trace::{self, Sampler, SdkTracer, SdkTracerProvider},
};
use parking_lot::Mutex;

/// How long a process that is ending waits for its last spans to leave.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

/// Where a process's spans go. By default, nowhere.
#[derive(Debug, Clone, Default)]
pub struct Traces {
    destination: Option<otlp::Destination>,
    providers: Arc<Mutex<Vec<SdkTracerProvider>>>,
}

impl Traces {
    /// Reads the `OTEL_*` variables. Call it within a Tokio runtime. The error names the variable that is wrong.
    pub fn from_env() -> Result<Self, String> {
        Ok(Self { destination: otlp::Destination::from_env()?, ..Self::default() })
    }

    /// Makes a tracer for one service, so that the services in one `fogline dev` process can be told apart.
    pub fn tracer(&self, service: &str) -> Tracer {
        let defaults = [
            KeyValue::new("service.name", format!("fogline-{service}")),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        ];
        let pod = otlp::variable("FOGLINE_POD").map(|pod| KeyValue::new("k8s.pod.name", pod));
        let resource = Resource::builder_empty()
            .with_attributes(defaults.into_iter().chain(pod))
            .with_detector(Box::new(EnvResourceDetector::new()))
            .with_attributes(
                otlp::variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)),
            );
        let builder = SdkTracerProvider::builder().with_resource(resource.build());
        let provider = match self.destination.as_ref().and_then(|destination| destination.exporter().ok()) {
            Some(exporter) => builder.with_batch_exporter(exporter),
            // An edge may export though its hub does not, or the reverse, so the parent's sampling flag is passed on.
            None => builder.with_sampler(Sampler::ParentBased(Sampler::AlwaysOff.into())),
        }
        .build();
        let tracer = Tracer(provider.tracer("fogline"));
        self.providers.lock().push(provider);
        tracer
    }

    /// Exports the remaining spans. It blocks, and the runtime must still be running.
    pub fn finish(&self) {
        let providers = std::mem::take(&mut *self.providers.lock());
        std::thread::scope(|scope| {
            for provider in &providers {
                scope.spawn(|| provider.shutdown_with_timeout(FLUSH_LIMIT));
            }
        });
    }
}

#[derive(Debug, Clone)]
pub struct Tracer(SdkTracer);

impl Tracer {
    /// Starts a span under the `traceparent` in `parent`. If that is empty or malformed, the span begins a new trace.
    pub fn span(&self, name: &'static str, kind: SpanKind, parent: &str) -> Span {
        let carrier = HashMap::from([("traceparent".to_owned(), parent.to_owned())]);
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        Span(SpanBuilder::from_name(name).with_kind(kind).start_with_context(&self.0, &parent).into())
    }

    /// Starts the client's span for a request over the bus.
    pub fn request(&self, name: &'static str, subject: &str, parent: &str) -> Span {
        let mut span = self.span(name, SpanKind::Client, parent);
        span.set("messaging.system", "nats").text("messaging.destination.name", subject);
        span
    }
}

/// A span, which ends when it is dropped.
#[derive(Debug)]
pub struct Span(Box<trace::Span>);

impl Span {
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) -> &mut Self {
        self.0.set_attribute(KeyValue::new(key, value));
        self
    }

    /// Sets a text attribute, unless it is empty. The text is copied only if the span is recorded.
    pub fn text(&mut self, key: &'static str, text: &str) -> &mut Self {
        if self.0.is_recording() && !text.is_empty() { self.set(key, text.to_owned()) } else { self }
    }

    pub fn fail(&mut self, cause: impl ToString) {
        self.0.set_status(Status::error(cause.to_string()));
    }

    pub fn traceparent(&self) -> String {
        let context = self.0.span_context();
        format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), u8::from(context.is_sampled()))
    }
}

/// Extracts the trace's id from a value of [`Span::traceparent`].
pub fn trace_id(traceparent: &str) -> &str {
    traceparent.split('-').nth(1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_continues_a_good_parent_and_otherwise_begins_a_trace() {
        let tracer = Traces::default().tracer("test");
        let id = "0af7651916cd43dd8448eb211c80319c";
        let child = tracer.span("a", SpanKind::Server, &format!("00-{id}-b7ad6b7169203331-01")).traceparent();
        assert!(trace_id(&child) == id && child.ends_with("-01") && !child.contains("b7ad6b7169203331"));
        for parent in ["", "00-<script>-1-01"] {
            let root = tracer.span("a", SpanKind::Server, parent).traceparent();
            assert!(u128::from_str_radix(trace_id(&root), 16).unwrap() > 0 && root.ends_with("-00"));
        }
    }
}
