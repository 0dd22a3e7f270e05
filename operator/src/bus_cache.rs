//! Keeps what arrives on the bus between the operator's steps.

use std::sync::Arc;

use fogline_platform::Subscription;
use parking_lot::Mutex;
use tokio::task::JoinSet;

/// State that is built from the messages of some subscriptions, and kept up to date until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct BusCache<T> {
    pub(crate) state: Arc<Mutex<T>>,
    tasks: JoinSet<()>,
}

impl<T: Send + 'static> BusCache<T> {
    /// Calls `on_message` in a loop. It waits for one message, applies it to the state, and gives the subscription
    /// back.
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
