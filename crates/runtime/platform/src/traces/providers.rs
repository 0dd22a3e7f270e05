//! Hands each span to OpenTelemetry, under the name of the service that made it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use opentelemetry::{
    Context, KeyValue,
    trace::{SpanBuilder, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    resource::EnvResourceDetector,
    trace::{Sampler, SdkTracerProvider, Span},
};
use parking_lot::Mutex;
use tracing::{Level, Subscriber};
use tracing_opentelemetry::OpenTelemetryLayer;
use tracing_subscriber::{Layer, filter::Targets, registry::LookupSpan};

use super::{TRACE_TARGET, otlp};

/// How long a process that is ending waits for its last spans to leave.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);
/// The field in which [`traced!`](crate::traced) names a span's service.
const SERVICE_FIELD: &str = "fogline.service";

/// Where a process's spans go. By default, nowhere.
#[derive(Debug, Clone, Default)]
pub struct Traces {
    destination: Option<otlp::Destination>,
    /// A provider for each service, by name, so that the services in one `fogline dev` process can be told apart.
    providers: Arc<Mutex<HashMap<String, SdkTracerProvider>>>,
}

impl Traces {
    /// Reads the `OTEL_*` variables. Call it within a Tokio runtime.
    pub fn from_env() -> Result<Self, crate::SettingError> {
        Ok(Self { destination: otlp::Destination::from_env()?, ..Self::default() })
    }

    /// The layer of a `tracing` subscriber that turns the spans of traces into OpenTelemetry's.
    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        OpenTelemetryLayer::new(self.clone())
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_context_activation(false)
            .with_filter(Targets::new().with_target(TRACE_TARGET, Level::INFO))
    }

    fn new_provider(&self, service: &str) -> SdkTracerProvider {
        let defaults = [
            KeyValue::new("service.name", format!("fogline-{service}")),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        ];
        let pod = otlp::variable("FOGLINE_POD").map(|pod| KeyValue::new("k8s.pod.name", pod));
        let given_name = otlp::variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name));
        let resource = Resource::builder_empty()
            .with_attributes(defaults.into_iter().chain(pod))
            .with_detector(Box::new(EnvResourceDetector::new()))
            .with_attributes(given_name);
        let builder = SdkTracerProvider::builder().with_resource(resource.build());
        match self.destination.as_ref().and_then(|destination| destination.exporter().ok()) {
            Some(exporter) => builder.with_batch_exporter(exporter).build(),
            // An edge may export though its hub does not, or the reverse, so the parent's sampling flag is passed on.
            None => builder.with_sampler(Sampler::ParentBased(Sampler::AlwaysOff.into())).build(),
        }
    }

    /// Exports the remaining spans. It blocks, and the runtime must still be running.
    pub fn finish(&self) {
        let providers: Vec<_> = self.providers.lock().values().cloned().collect();
        std::thread::scope(|scope| {
            for provider in &providers {
                scope.spawn(|| provider.shutdown_with_timeout(FLUSH_LIMIT));
            }
        });
    }
}

impl Tracer for Traces {
    type Span = Span;

    fn build_with_context(&self, mut builder: SpanBuilder, parent: &Context) -> Span {
        let attributes = builder.attributes.get_or_insert_default();
        let position = attributes.iter().position(|attribute| attribute.key.as_str() == SERVICE_FIELD);
        let service = position.map(|at| attributes.remove(at).value.to_string()).unwrap_or_default();
        let tracer = self
            .providers
            .lock()
            .entry(service)
            .or_insert_with_key(|service| self.new_provider(service))
            .tracer("fogline");
        tracer.build_with_context(builder, parent)
    }
}
