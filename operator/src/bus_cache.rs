//! Listening to the bus between steps.

use std::sync::Arc;

use fogline_platform::Subscription;
use parking_lot::Mutex;
use tokio::task::JoinSet;

/// What some subscriptions have told of, kept up to date until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct BusCache<T> {
    pub(crate) state: Arc<Mutex<T>>,
    tasks: JoinSet<()>,
}

impl<T: Send + 'static> BusCache<T> {
    /// `hear` waits for one message, takes it in, and gives the subscription back.
    pub(crate) fn listen<F: Future<Output = Subscription> + Send>(
        &mut self,
        mut subscription: Subscription,
        on_message: impl Fn(Subscription, Arc<Mutex<T>>) -> F + Send + 'static,
    ) {
        let state = self.state.clone();
        self.tasks.spawn(async move {
            loop {
                subscription = on_message(subscription, state.clone()).await;
            }
        });
    }
}
