//! The event loop of a session's sockets and timers, which the network thread or the game's frames run.
//!
//! Waking a thread for each packet costs a game more than the packet does. So while frames come quickly and the links
//! only stream groups, each frame turns the loop and the thread sleeps. The thread takes over again for anything else, and
//! by itself if the frames stop.

use std::{
    io,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::Notify,
    task::{JoinHandle, yield_now},
};

use crate::net::Shared;

/// Frames turn the loop once they have been steady, and no further apart than `MAX_FRAME`, for this long.
const STEADY_PERIOD: Duration = Duration::from_millis(500);
const MAX_FRAME: Duration = Duration::from_millis(25);
/// The thread takes over when no frame has come for this long.
const FRAMES_STOPPED: Duration = Duration::from_millis(200);
/// How long the end of a session waits for its leases to be released.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
struct Control {
    /// When a frame last turned the loop. `None` while that is the thread's job.
    last_turn: Option<Instant>,
    /// The tasks that the thread is to wait for, once the session has ended.
    closing: Option<Vec<JoinHandle<()>>>,
}

#[derive(Debug, Default)]
struct Signals {
    control: Mutex<Control>,
    /// Wakes the thread while it is out of the loop.
    resume: Condvar,
    /// Gets the thread out of the loop.
    interrupt: Notify,
}

#[derive(Debug)]
pub(super) struct EventLoop {
    /// `None` once the session has ended. The thread shuts the runtime down.
    runtime: Option<Arc<Runtime>>,
    pub(super) handle: Handle,
    shared: Arc<Shared>,
    signals: Arc<Signals>,
    has_closed: Mutex<mpsc::Receiver<()>>,
    last_frame: Instant,
    unsteady_at: Instant,
}

fn run_thread(runtime: Arc<Runtime>, signals: &Signals, shared: &Shared) {
    let tasks = loop {
        let mut control = signals.control.lock();
        while let Some(until) =
            control.last_turn.map(|at| at + FRAMES_STOPPED).filter(|at| Instant::now() < *at)
        {
            signals.resume.wait_until(&mut control, until);
        }
        if let Some(tasks) = control.closing.take() {
            break tasks;
        }
        control.last_turn = None;
        drop(control);
        runtime.block_on(async {
            // What has been waiting is read first, since it has the uncertainty of the frames' time.
            turn_fully().await;
            *shared.arrival_uncertainty.lock() = Duration::ZERO;
            signals.interrupt.notified().await;
        });
    };
    runtime.block_on(async {
        let deadline = tokio::time::Instant::now() + CLOSE_TIMEOUT;
        for task in tasks {
            _ = tokio::time::timeout_at(deadline, task).await;
        }
    });
    if let Some(runtime) = Arc::into_inner(runtime) {
        runtime.shutdown_background();
    }
}

/// The first yield polls the sockets and timers, and the second runs the tasks that those have woken.
async fn turn_fully() {
    yield_now().await;
    yield_now().await;
}

impl EventLoop {
    pub(super) fn start(shared: Arc<Shared>) -> io::Result<Self> {
        let runtime =
            Arc::new(Builder::new_current_thread().enable_all().thread_name("fogline-blocking").build()?);
        let signals = Arc::<Signals>::default();
        let (closed, has_closed) = mpsc::channel();
        let event_loop = Self {
            runtime: Some(runtime.clone()),
            handle: runtime.handle().clone(),
            shared: shared.clone(),
            signals: signals.clone(),
            has_closed: has_closed.into(),
            last_frame: Instant::now(),
            unsteady_at: Instant::now(),
        };
        std::thread::Builder::new().name("fogline-net".into()).spawn(move || {
            run_thread(runtime, &signals, &shared);
            _ = closed.send(());
        })?;
        Ok(event_loop)
    }

    /// The runtime, if it is for this thread to turn now. A game's thread that is in another runtime may not.
    fn lent_runtime(&self) -> Option<&Runtime> {
        let is_lent = self.signals.control.lock().last_turn.is_some();
        self.runtime.as_deref().filter(|_| is_lent && Handle::try_current().is_err())
    }

    /// Reads what has arrived, if frames are turning the loop.
    pub(super) fn begin_frame(&mut self) {
        let now = Instant::now();
        let since_last = now - std::mem::replace(&mut self.last_frame, now);
        if since_last > MAX_FRAME {
            self.unsteady_at = now;
        }
        if let Some(runtime) = self.lent_runtime() {
            *self.shared.arrival_uncertainty.lock() = since_last;
            runtime.block_on(turn_fully());
        }
    }

    /// Sends what the frame has queued, and says who turns the loop until the next.
    pub(super) fn end_frame(&mut self, is_steady: bool, has_queued: bool) {
        let now = Instant::now();
        if !is_steady || Handle::try_current().is_ok() {
            self.unsteady_at = now;
        }
        if now < self.unsteady_at + STEADY_PERIOD {
            return self.wake_thread();
        }
        if self.signals.control.lock().last_turn.replace(now).is_none() {
            self.signals.interrupt.notify_one();
        }
        if let Some(runtime) = self.lent_runtime().filter(|_| has_queued) {
            runtime.block_on(yield_now());
        }
    }

    /// Leaves the loop to the thread, at least until the next frame has ended.
    pub(super) fn wake_thread(&self) {
        if self.signals.control.lock().last_turn.take().is_some() {
            self.signals.resume.notify_one();
        }
    }

    /// Has the thread wait for `tasks` and end, and waits briefly for that.
    pub(super) fn close(&mut self, tasks: Vec<JoinHandle<()>>) {
        self.runtime = None;
        self.signals.control.lock().closing = Some(tasks);
        self.wake_thread();
        self.signals.interrupt.notify_one();
        _ = self.has_closed.get_mut().recv_timeout(2 * CLOSE_TIMEOUT);
    }
}

#[cfg(test)]
mod tests {
    use std::thread::{self, ThreadId};

    use tokio::sync::mpsc::unbounded_channel;

    use super::*;
    use crate::Transport;

    #[test]
    fn steady_frames_run_the_tasks_and_the_thread_takes_over_when_they_stop() {
        let mut event_loop = EventLoop::start(Arc::new(Shared::new(Transport::Auto, false))).unwrap();
        let (ask, mut asked) = unbounded_channel();
        let (answer, answers) = mpsc::channel::<ThreadId>();
        event_loop.handle.spawn(async move {
            while asked.recv().await == Some(()) {
                answer.send(thread::current().id()).unwrap();
            }
        });
        let is_run_here = || answers.recv_timeout(Duration::from_secs(10)).unwrap() == thread::current().id();
        let mut frame = |is_steady| {
            event_loop.unsteady_at -= STEADY_PERIOD;
            event_loop.begin_frame();
            ask.send(()).unwrap();
            event_loop.end_frame(is_steady, true);
            is_run_here()
        };
        assert!(!frame(false));
        assert!((0..10_000).any(|_| frame(true)));
        ask.send(()).unwrap();
        assert!(!is_run_here());
    }
}
