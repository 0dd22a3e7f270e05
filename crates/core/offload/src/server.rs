//! A simulated group on a worker: the authority for one epoch, paced by its owner.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{AssetStore, Endpoint, LeaseServer, Step, Stopwatch, Uploader, WorkStats, Workload};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Seq, Tick, WatcherId,
    lease::{Checkpoint, Commands, Empty, Pace, Packet, State, Ticket, Transfer, note::Body},
    limits::{LEASE_EXPIRY, MAX_PENDING_COMMANDS, MAX_RATE},
};
use fogline_replication::Channel;
use fogline_simulation::{AssetOf, Assets, CommandOf, Description, Simulation};

use crate::{Authority, packing, watcher_set::ReplicationSender};

/// How long a worker carries on at the last pace that it was sent.
const PACE_TIMEOUT: Duration = Duration::from_millis(500);
/// The furthest that a worker runs ahead of the screen.
pub(crate) const MAX_LEAD: Duration = Duration::from_secs(3);
/// A worker that is further behind the screen than this drops the time.
const MAX_BEHIND_SECONDS: u64 = 1;
/// A candidate drops no time for this long. Its checkpoint may have taken seconds to arrive, and the old authority has
/// simulated those, so whatever it dropped would show as a seam.
const REPLAY_PERIOD: Duration = Duration::from_secs(4);
const DECODING_POLL: Duration = Duration::from_millis(4);
/// Packets between workers cross only the bus, which has no MTU.
const BUS_PACKET_BYTES: usize = 60_000;
/// Decoding a checkpoint or commands takes up to this many times their size, for a moment.
const DECODING_GROWTH: usize = 64;
/// A command that has been decoded keeps up to this many times its size, as one that spawns a hull does.
const COMMAND_GROWTH: usize = 16;
const ONE_CHECKPOINT: &str = "a lease takes one checkpoint, made for its own epoch";
/// Time and memory are checked each time that this many commands have been applied.
const COMMANDS_BETWEEN_CHECKS: usize = 256;
/// The most CPU time that the commands of one step may take.
const MAX_COMMANDS_CPU: Duration = Duration::from_secs(5);

/// A running group acts on a packet at its next step, so the packet may wait for about that long.
const PACKET_DELAY: Duration = Duration::from_millis(20);

/// A command that waits for its tick.
#[derive(Debug)]
struct QueuedCommand<C> {
    seq: Seq,
    tick: Tick,
    command: C,
    weight_bytes: usize,
}

/// The worker that this one is handing the group to.
#[derive(Debug)]
struct Successor<A> {
    ticket: Ticket,
    channel: Channel,
    uploader: Uploader<A>,
    has_checkpoint: bool,
    last_heard: Instant,
}

/// The workload that runs a simulated group behind a worker's end of its lease.
#[derive(Debug)]
pub struct SimulationServer<S: Simulation> {
    epoch: Epoch,
    tick_hz: u32,
    lease: LeaseServer<AssetOf<S>>,
    /// Takes the checkpoint from the worker that is handing the group to this one.
    predecessor: Option<LeaseServer<AssetOf<S>>>,
    successor: Option<Successor<AssetOf<S>>>,
    /// A checkpoint that has come ahead of its assets.
    early_checkpoint: Option<Checkpoint>,
    running: Option<(Authority<S>, ReplicationSender)>,
    commands: VecDeque<QueuedCommand<CommandOf<S>>>,
    /// The sum of their weights.
    queued_bytes: usize,
    /// How many of the last `commands` wait for the rest of their frame.
    unfinished: usize,
    pace: Option<(Instant, Pace)>,
    first_step_at: Option<Instant>,
    /// The steps taken since the work was last counted, and how many of them came too late for the screen.
    steps: u64,
    late_steps: u64,
    /// Watchers' packets since the last poll, each with the time that it arrived.
    watcher_packets: Vec<(Instant, WatcherId, Bytes)>,
}

impl<S: Simulation> Workload for SimulationServer<S> {
    type Asset = AssetOf<S>;
    const KIND: GroupKind = S::Description::KIND;
    const REVISION: u32 = S::Description::REVISION;
    const IS_PARALLEL: bool = S::IS_PARALLEL;

    fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self {
        Self {
            epoch,
            tick_hz,
            lease: LeaseServer::new(epoch, now),
            predecessor: None,
            successor: None,
            early_checkpoint: None,
            running: None,
            commands: VecDeque::new(),
            queued_bytes: 0,
            unfinished: 0,
            pace: None,
            first_step_at: None,
            steps: 0,
            late_steps: 0,
            watcher_packets: Vec::new(),
        }
    }

    fn receive(&mut self, now: Instant, from: &Endpoint, packet: Bytes) {
        match from {
            Endpoint::Owner => {
                if let Some(packet) = self.lease.receive(now, packet) {
                    self.on_owner_packet(now, packet);
                }
            }
            Endpoint::Predecessor if !self.lease.has_ended() => {
                let open = || LeaseServer::with_channel(Channel::new(self.epoch, BUS_PACKET_BYTES, now), now);
                self.predecessor.get_or_insert_with(open).receive(now, packet);
            }
            Endpoint::Successor(ticket) => {
                if let Some(successor) =
                    self.successor.as_mut().filter(|successor| successor.ticket == *ticket)
                    && successor.channel.receive(now, packet).is_some()
                {
                    successor.last_heard = now;
                }
            }
            Endpoint::Watcher(watcher) => self.watcher_packets.push((now, *watcher, packet)),
            Endpoint::Predecessor | Endpoint::Viewed(_) | Endpoint::ViewRefused => {}
        }
    }

    fn poll(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<AssetOf<S>>,
        stopwatch: Stopwatch<'_>,
        mut emit: impl FnMut(Endpoint, Bytes),
    ) -> Instant {
        self.read_watcher_packets(store);
        self.skip_idle_time();
        if let Err(error) = self.read_messages(now, store).and_then(|()| self.advance(now, store, stopwatch))
        {
            self.lease.fail(now, error.0);
        }
        if self.lease.has_ended() {
            self.drop_group();
        }
        self.serve_successor(now, &mut emit);
        if let Some(predecessor) = &mut self.predecessor {
            predecessor.flush(now, |packet| emit(Endpoint::Predecessor, packet));
        }
        let is_asleep = self.is_asleep();
        self.lease.channel.is_idle = is_asleep && self.pace.is_some_and(|(_, pace)| pace.is_idle);
        // An asset is decoded on another thread, which wakes nobody when it is done.
        let idle = now + if self.lease.downloader.is_decoding() { DECODING_POLL } else { Channel::HEARTBEAT };
        let Some((authority, sender)) = &mut self.running else {
            self.lease.flush(now, |packet| emit(Endpoint::Owner, packet));
            return idle;
        };
        let channel = &mut self.lease.channel;
        sender.send_delta::<S::Description>(&authority.publish(), channel);
        let shown = Tick(self.pace.map_or(0, |(_, pace)| pace.shown_ticks as u64));
        let state = (authority.table(), &State { is_asleep, ..authority.header() });
        sender.serve(now, state, shown, channel, |packet| emit(Endpoint::Owner, packet));
        authority.serve(now, |watcher, packet| emit(Endpoint::Watcher(watcher), packet));
        let tick = authority.tick();
        let deadline = sender.deadline(channel).unwrap_or(idle);
        self.next_step(tick).map_or(deadline, |at| at.min(deadline).max(now))
    }

    fn packet_delay(&self) -> Duration {
        let channel = &self.lease.channel;
        let is_stepping = self.authority().is_some_and(|authority| authority.committed().is_some())
            && self.pace.is_some_and(|(_, pace)| pace.rate >= 1.0);
        let is_prompt = channel.is_idle || channel.is_in_process || self.successor.is_some();
        if is_stepping && !is_prompt { PACKET_DELAY } else { Duration::ZERO }
    }

    fn lease(&self) -> &LeaseServer<Self::Asset> {
        &self.lease
    }

    fn lease_mut(&mut self) -> &mut LeaseServer<Self::Asset> {
        &mut self.lease
    }

    fn last_step(&self) -> Option<Step<'_>> {
        self.authority().map(|authority| Step {
            epoch: self.epoch,
            tick: authority.tick(),
            committed: authority.committed(),
            cost: authority.step_cost(),
            table: Some(authority.table()),
        })
    }

    fn held_bytes(&self) -> usize {
        self.lease.held_bytes()
            + self.predecessor.as_ref().map_or(0, LeaseServer::held_bytes)
            + self.successor.as_ref().map_or(0, |successor| successor.channel.held_bytes())
            + self.authority().map_or(0, Authority::held_bytes)
            + self.early_checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.data.len())
            + self.queued_bytes
    }

    fn take_work_stats(&mut self, _: Instant) -> WorkStats {
        let all = std::mem::take(&mut self.steps);
        let late = std::mem::take(&mut self.late_steps);
        let objects = self.authority().into_iter().flat_map(Authority::objects);
        WorkStats {
            awake: objects.filter(|object| !object.motion.is_at_rest()).count(),
            ticks_per_second: self.ticks_per_second() as f32,
            late_ratio: late as f32 / all.max(1) as f32,
        }
    }
}

impl<S: Simulation> SimulationServer<S> {
    /// `None` before its checkpoint has come, and after it has ended.
    pub fn authority(&self) -> Option<&Authority<S>> {
        self.running.as_ref().map(|(authority, _)| authority)
    }

    /// The steps a second that the owner asks for.
    pub fn ticks_per_second(&self) -> f64 {
        f64::from(self.tick_hz) * self.pace.map_or(1.0, |(_, pace)| pace.rate.into())
    }

    fn on_owner_packet(&mut self, now: Instant, Packet { view, pace, .. }: Packet) {
        if let (Some((_, sender)), Some(view)) = (&mut self.running, view) {
            sender.feed.set_view(&view);
        }
        if let Some(pace) = pace
            && (0.0..=MAX_RATE).contains(&pace.rate)
            && (0.0..1e15).contains(&pace.shown_ticks)
        {
            self.pace = Some((now, pace));
            self.lease.channel.is_low_rate = pace.is_low_rate && !self.lease.has_ended();
        }
    }

    /// A new watcher is ignored unless there is memory for its stream, and for the group to grow by an eighth.
    fn read_watcher_packets(&mut self, store: &dyn AssetStore<AssetOf<S>>) {
        for (at, watcher, packet) in std::mem::take(&mut self.watcher_packets) {
            let added = self.authority().map_or(0, |authority| authority.new_stream_bytes(watcher));
            let fits = added == 0 || store.hold(self.held_bytes() / 8 * 9 + added).is_ok();
            if let Some((authority, _)) = self.running.as_mut().filter(|_| fits) {
                authority.receive(at, watcher, packet);
            }
        }
    }

    fn drop_group(&mut self) {
        self.running = None;
        self.early_checkpoint = None;
        self.predecessor = None;
        self.successor = None;
        self.commands = VecDeque::new();
        self.queued_bytes = 0;
    }

    /// Whether the owner has all that there is to know, until its next command.
    fn is_asleep(&self) -> bool {
        let Some((authority, sender)) = &self.running else { return false };
        authority.committed().is_some()
            && self.commands.is_empty()
            && self.successor.is_none()
            && sender.feed.is_settled()
            && self.lease.channel.is_flushed()
            && authority.is_asleep()
    }

    /// Brings a group that has been idle to where the last pace would have had it.
    fn skip_idle_time(&mut self) {
        let ticks_per_second = self.ticks_per_second();
        if let (true, Some((authority, _)), Some((_, pace))) =
            (self.lease.channel.is_idle, &mut self.running, self.pace)
        {
            let lead = Duration::from_micros(pace.lead_us.into()).min(MAX_LEAD);
            authority.sleep_to(Tick((pace.shown_ticks + lead.as_secs_f64() * ticks_per_second) as u64));
        }
    }

    /// When the step after `tick` is due, if the last pace calls for it at all.
    fn next_step(&self, tick: Tick) -> Option<Instant> {
        let (last_heard, pace) = self.pace?;
        if pace.is_idle && self.is_asleep() {
            return None;
        }
        let to_go = tick.0 as f64 - pace.shown_ticks;
        if to_go < 0.0 {
            return Some(last_heard);
        }
        let shown_in = Duration::try_from_secs_f64(to_go / self.ticks_per_second()).ok()?;
        let wait = shown_in.saturating_sub(Duration::from_micros(pace.lead_us.into()).min(MAX_LEAD));
        (wait <= PACE_TIMEOUT).then(|| last_heard + wait)
    }

    fn advance(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<AssetOf<S>>,
        stopwatch: Stopwatch<'_>,
    ) -> Result<(), Malformed> {
        // A simulation that has crashed must not be stepped again.
        let tick = self.authority().map(Authority::tick).filter(|_| !self.lease.has_ended());
        let (Some(tick), Some((last_heard, pace))) = (tick, self.pace) else { return Ok(()) };
        let shown_since = now.saturating_duration_since(last_heard).as_secs_f64() * self.ticks_per_second();
        let steps = self.next_step(tick).is_some_and(|at| at <= now);
        let Some((authority, _)) = self.running.as_mut().filter(|_| steps || pace.rate == 0.0) else {
            return Ok(());
        };
        let replay_ends = *self.first_step_at.get_or_insert(now) + REPLAY_PERIOD;
        if authority.committed().is_some() || now >= replay_ends {
            let max_behind = MAX_BEHIND_SECONDS * u64::from(self.tick_hz);
            authority.skip_to(Tick((pace.shown_ticks as u64).saturating_sub(max_behind)));
        }
        let until = if steps { authority.tick() } else { Tick(u64::MAX) };
        self.apply_commands(until, store, stopwatch)?;
        let Some((authority, _)) = self.running.as_mut().filter(|_| steps) else { return Ok(()) };
        authority.simulation_mut().forecast()?;
        store.hold(self.held_bytes())?;
        let Some((authority, _)) = &mut self.running else { return Ok(()) };
        if authority.committed().is_some() {
            let is_late = (authority.tick().0 as f64) < pace.shown_ticks + shown_since;
            self.steps += 1;
            self.late_steps += u64::from(is_late);
        }
        authority.step(stopwatch);
        Ok(())
    }

    /// Applies the commands for the ticks up to `until`, unless they take too much time or memory.
    fn apply_commands(
        &mut self,
        until: Tick,
        store: &dyn AssetStore<AssetOf<S>>,
        stopwatch: Stopwatch<'_>,
    ) -> Result<(), Malformed> {
        let mut first_checked = None;
        let mut count = 0;
        while self.commands.len() > self.unfinished
            && let Some((authority, _)) = &mut self.running
            && let Some(QueuedCommand { seq, command, weight_bytes, .. }) =
                self.commands.pop_front_if(|next| next.tick <= until || next.seq <= authority.applied())
        {
            self.queued_bytes -= weight_bytes;
            if seq > authority.applied().next() {
                return Err(Malformed(format!("command {seq} came after command {}", authority.applied())));
            } else if seq > authority.applied() {
                authority.simulation().description().check(&command)?;
                authority.apply(&command);
            }
            count += 1;
            if count % COMMANDS_BETWEEN_CHECKS == 0 {
                store.hold(self.held_bytes())?;
                let cpu = stopwatch();
                if cpu.saturating_sub(*first_checked.get_or_insert(cpu)) > MAX_COMMANDS_CPU {
                    return Err(Malformed(format!(
                        "the commands of one step took over {MAX_COMMANDS_CPU:?}"
                    )));
                }
            }
        }
        Ok(())
    }

    fn read_messages(&mut self, now: Instant, store: &dyn AssetStore<AssetOf<S>>) -> Result<(), Malformed> {
        while !self.lease.has_ended()
            && let Some(predecessor) = &mut self.predecessor
            && let Some(message) = predecessor.next_message(now, store, |_| Ok(()))?
        {
            let Body::Checkpoint(checkpoint) = message else {
                return Err(Malformed::new("the last worker sent more than a checkpoint"));
            };
            let assets = predecessor.downloader.take()?;
            self.load(checkpoint, &assets, store)?;
        }
        while let Some(message) = self.lease.next_message(now, store, |_| Ok(()))? {
            match (message, &mut self.running) {
                (Body::Checkpoint(checkpoint), None) if self.early_checkpoint.is_none() => {
                    self.early_checkpoint = Some(checkpoint);
                    self.load_if_ready(now, store)?;
                }
                (Body::Checkpoint(_), _) => return Err(Malformed::new(ONE_CHECKPOINT)),
                (Body::Commands(commands), _) if self.early_checkpoint.is_some() => {
                    self.queue(commands, &Assets::new(), store)?
                }
                (Body::Commands(commands), _) => {
                    let assets = self.lease.downloader.take()?;
                    self.queue(commands, &assets, store)?;
                }
                (Body::Commit(tick), Some((authority, _))) => {
                    authority.commit(Tick(tick));
                    self.predecessor = None;
                }
                (Body::Transfer(transfer), Some(_)) => self.transfer(now, transfer)?,
                _ => return Err(Malformed::new("the owner sent a message out of turn")),
            }
        }
        self.load_if_ready(now, store)
    }

    /// Loads the owner's checkpoint, once all its assets are here.
    fn load_if_ready(&mut self, now: Instant, store: &dyn AssetStore<AssetOf<S>>) -> Result<(), Malformed> {
        let is_ready = !self.lease.downloader.is_busy() && !self.lease.has_ended();
        let Some(mut checkpoint) = self.early_checkpoint.take_if(|_| is_ready) else { return Ok(()) };
        if let Some(packing) = checkpoint.packing.take() {
            let base = match &packing.base[..] {
                [] => Some(Bytes::new()),
                hash => store.find_checkpoint(hash.try_into()?),
            };
            // That is no fault of the group's, and its owner will try again with a whole checkpoint.
            let Some(base) = base else {
                self.lease.end(now, Body::Ended(Empty {}));
                return Ok(());
            };
            store.hold(
                self.held_bytes().saturating_add(DECODING_GROWTH.saturating_mul(packing.size as usize)),
            )?;
            checkpoint.data = packing::unpack(&packing, &checkpoint.data, &base)?;
            if packing::BASE_BYTES.contains(&checkpoint.data.len()) {
                store.keep_checkpoint(checkpoint.data.clone());
            }
        }
        let assets = self.lease.downloader.take()?;
        self.load(checkpoint, &assets, store)
    }

    fn load(
        &mut self,
        checkpoint: Checkpoint,
        assets: &Assets<AssetOf<S>>,
        store: &dyn AssetStore<AssetOf<S>>,
    ) -> Result<(), Malformed> {
        if self.running.is_some() || checkpoint.epoch != self.epoch.0 {
            return Err(Malformed::new(ONE_CHECKPOINT));
        }
        store.hold(self.held_bytes() + DECODING_GROWTH * checkpoint.data.len())?;
        let seed_checksums = checkpoint.seed_checksums.clone();
        let coarseness = checkpoint.coarseness;
        let authority = Authority::<S>::load(checkpoint, assets, self.tick_hz)?;
        let mut sender = ReplicationSender::new(self.tick_hz, (authority.table(), authority.applied()));
        sender.feed.seed(authority.table(), authority.tick(), &seed_checksums);
        if coarseness > 0 {
            sender.feed.assume_narrow(&mut self.lease.channel, coarseness);
        }
        self.running = Some((authority, sender));
        Ok(())
    }

    fn queue(
        &mut self,
        batch: Commands,
        assets: &Assets<AssetOf<S>>,
        store: &dyn AssetStore<AssetOf<S>>,
    ) -> Result<(), Malformed> {
        if self.commands.len() + batch.commands.len() > MAX_PENDING_COMMANDS {
            return Err(Malformed(format!("more than {MAX_PENDING_COMMANDS} commands are waiting")));
        }
        self.unfinished = if batch.is_continued { self.unfinished + batch.commands.len() } else { 0 };
        let batch_bytes: usize = batch.commands.iter().map(Bytes::len).sum();
        store.hold(self.held_bytes() + DECODING_GROWTH * batch_bytes)?;
        for (offset, bytes) in batch.commands.into_iter().enumerate() {
            let weight_bytes = size_of::<QueuedCommand<CommandOf<S>>>() + COMMAND_GROWTH * bytes.len();
            self.commands.push_back(QueuedCommand {
                seq: Seq(batch.first.saturating_add(offset as u64)),
                tick: Tick(batch.tick),
                command: S::Description::decode_command(bytes, assets)?,
                weight_bytes,
            });
            self.queued_bytes += weight_bytes;
        }
        Ok(())
    }

    fn transfer(&mut self, now: Instant, transfer: Transfer) -> Result<(), Malformed> {
        let Some(authority) = self.authority() else { return Ok(()) };
        let epoch = Epoch(transfer.epoch);
        self.successor = match transfer.to {
            Some(Ticket { worker, lease, .. }) => {
                let ticket = Ticket { worker, lease, ..Ticket::default() };
                let mut uploader = Uploader::default();
                uploader.offer(authority.simulation().description().assets());
                let channel = Channel::new(epoch, BUS_PACKET_BYTES, now);
                Some(Successor { ticket, channel, uploader, has_checkpoint: false, last_heard: now })
            }
            // Checkpoints that the owner does not read must not pile up.
            None if self.lease.channel.backlog() > fogline_protocol::limits::MAX_MESSAGE_BYTES => {
                return Err(Malformed::new("the owner asks for checkpoints faster than it reads them"));
            }
            None => {
                let checkpoint =
                    authority.checkpoint(epoch).ok_or(Malformed::new("no checkpoint can be taken"))?;
                self.lease.channel.send(Body::Checkpoint(checkpoint));
                None
            }
        };
        Ok(())
    }

    fn serve_successor(&mut self, now: Instant, emit: &mut impl FnMut(Endpoint, Bytes)) {
        let (Some(successor), Some((authority, sender))) = (&mut self.successor, &mut self.running) else {
            return;
        };
        let Successor { channel, uploader, .. } = successor;
        // A faulty successor is no reason to end this lease. It is for the owner to give up on the hand-over.
        let mut is_healthy = now < successor.last_heard + LEASE_EXPIRY;
        while let Some(message) = channel.next_message().transpose().filter(|_| is_healthy) {
            is_healthy = matches!(message.and_then(|message| uploader.on_message(message)), Ok(None));
        }
        if !successor.has_checkpoint
            && uploader.is_idle()
            && let Some(checkpoint) = authority.checkpoint(channel.epoch())
        {
            uploader.offer(authority.simulation().description().assets());
            uploader.send(Body::Checkpoint(checkpoint));
            sender.send_delta::<S::Description>(&authority.publish(), &mut self.lease.channel);
            self.lease.channel.send(Body::Transferred(channel.epoch().0));
            successor.has_checkpoint = true;
        }
        uploader.pump(channel);
        let to = Endpoint::Successor(successor.ticket.clone());
        std::iter::from_fn(|| channel.poll_packet(now)).for_each(|packet| emit(to.clone(), packet));
        if !is_healthy || successor.has_checkpoint && uploader.is_idle() && channel.is_flushed() {
            self.successor = None;
        }
    }
}
