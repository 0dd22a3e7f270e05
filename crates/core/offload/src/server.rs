//! A worker's end of a lease: the authority for one epoch.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{
    AssetStore, Downloader, Endpoint, LINGER, Step, Stopwatch, Uploader, WorkStats, Workload,
};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Seq, Tick,
    lease::{Checkpoint, Commands, Empty, Pace, Ticket, Transfer, note::Body},
    limits::{LEASE_EXPIRY, MAX_PACKET_BYTES, MAX_PENDING_COMMANDS, MAX_RATE},
};
use fogline_replication::Channel;
use fogline_simulation::{AssetOf, Assets, CommandOf, Description, Simulation};

use crate::{Authority, watcher_set::ReplicationSender};

/// How long a host carries on at the last pace that it heard.
const PACE_TIMEOUT: Duration = Duration::from_millis(500);
pub(crate) const MAX_LEAD: Duration = Duration::from_secs(3);
/// A host that is further behind the screen than this drops the time.
const MAX_BEHIND_SECONDS: u64 = 1;
/// Packets between workers cross only the bus, which has no MTU.
const BUS_PACKET_BYTES: usize = 60_000;

#[derive(Debug)]
struct Inbound<A> {
    channel: Channel,
    downloader: Downloader<A>,
}

#[derive(Debug)]
struct Successor<A> {
    ticket: Ticket,
    channel: Channel,
    uploader: Uploader<A>,
    has_checkpoint: bool,
    last_heard: Instant,
}

#[derive(Debug)]
pub struct SimulationServer<S: Simulation> {
    epoch: Epoch,
    tick_hz: u32,
    owner: Inbound<AssetOf<S>>,
    predecessor: Option<Inbound<AssetOf<S>>>,
    successor: Option<Successor<AssetOf<S>>>,
    running: Option<(Authority<S>, ReplicationSender)>,
    commands: VecDeque<(Seq, Tick, CommandOf<S>)>,
    /// How many of the last of those wait for the rest of their frame.
    unfinished: usize,
    pace: Option<(Instant, Pace)>,
    last_heard: Instant,
    ended: Option<Instant>,
    failure: Option<String>,
    /// Those taken since it was committed, and how many of them the screen had reached already.
    steps: (u64, u64),
}

impl<S: Simulation> Workload for SimulationServer<S> {
    type Asset = AssetOf<S>;
    const KIND: GroupKind = S::Description::KIND;
    const IS_PARALLEL: bool = S::IS_PARALLEL;

    fn new(epoch: Epoch, tick_hz: u32, now: Instant) -> Self {
        Self {
            epoch,
            tick_hz,
            owner: Inbound {
                channel: Channel::new(epoch, MAX_PACKET_BYTES, now),
                downloader: Downloader::default(),
            },
            predecessor: None,
            successor: None,
            running: None,
            commands: VecDeque::new(),
            unfinished: 0,
            pace: None,
            last_heard: now,
            ended: None,
            failure: None,
            steps: (0, 0),
        }
    }

    fn receive(&mut self, now: Instant, from: &Endpoint, packet: Bytes) {
        match from {
            Endpoint::Owner => {
                let Some(packet) = self.owner.channel.receive(now, packet) else { return };
                self.last_heard = now;
                self.running
                    .as_mut()
                    .zip(packet.view)
                    .into_iter()
                    .for_each(|((_, sender), view)| sender.feed.set_view(&view));
                let is_sane = |pace: &Pace| {
                    (0.0..=MAX_RATE).contains(&pace.rate) && (0.0..1e15).contains(&pace.shown_ticks)
                };
                self.pace = packet.pace.filter(is_sane).map(|pace| (now, pace)).or(self.pace);
                self.owner.channel.is_low_rate =
                    self.ended.is_none() && self.pace.is_some_and(|(_, pace)| pace.is_low_rate);
                while self.ended.is_some() && matches!(self.owner.channel.next_message(), Ok(Some(_))) {}
            }
            Endpoint::Predecessor if self.ended.is_none() => {
                let channel = || Channel::new(self.epoch, BUS_PACKET_BYTES, now);
                let inbound = self
                    .predecessor
                    .get_or_insert_with(|| Inbound { channel: channel(), downloader: Downloader::default() });
                inbound.channel.receive(now, packet);
            }
            Endpoint::Successor(ticket) => {
                if let Some(successor) =
                    self.successor.as_mut().filter(|successor| successor.ticket == *ticket)
                    && successor.channel.receive(now, packet).is_some()
                {
                    successor.last_heard = now;
                }
            }
            Endpoint::Watcher(watcher) => {
                self.running
                    .iter_mut()
                    .for_each(|(authority, _)| authority.receive(now, *watcher, packet.clone()));
            }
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
        if let Err(error) = self.read_messages(now, store).and_then(|()| self.advance(now, stopwatch)) {
            self.fail(now, error.0);
        }
        self.serve_successor(now, &mut emit);
        if let Some(Inbound { channel, .. }) = &mut self.predecessor {
            std::iter::from_fn(|| channel.poll_packet(now))
                .for_each(|packet| emit(Endpoint::Predecessor, packet));
        }
        let (channel, idle) = (&mut self.owner.channel, now + Channel::HEARTBEAT);
        let Some((authority, sender)) = &mut self.running else {
            std::iter::from_fn(|| channel.poll_packet(now)).for_each(|packet| emit(Endpoint::Owner, packet));
            return idle;
        };
        sender.send_delta::<S::Description>(&authority.publish(), channel);
        let shown = Tick(self.pace.map_or(0, |(_, pace)| pace.shown_ticks as u64));
        let state = (authority.table(), &authority.header());
        sender.serve(now, state, shown, channel, |packet| emit(Endpoint::Owner, packet));
        authority.serve(now, |watcher, packet| emit(Endpoint::Watcher(watcher), packet));
        let (tick, deadline) = (authority.tick(), sender.deadline(channel).unwrap_or(idle));
        self.next_step(tick).map_or(deadline, |at| at.min(deadline).max(now))
    }

    fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn is_over(&self, now: Instant) -> bool {
        let is_done = self.ended.is_some_and(|at| self.owner.channel.is_flushed() || now >= at + LINGER);
        is_done || now >= self.last_heard + LEASE_EXPIRY
    }

    fn drain(&mut self) {
        if self.ended.is_none() {
            self.owner.channel.send(Body::Draining(Empty {}));
        }
    }

    fn retire(&mut self) {
        if self.ended.is_none() {
            self.owner.channel.send(Body::Retiring(Empty {}));
        }
    }

    fn fail(&mut self, now: Instant, reason: String) {
        if self.ended.is_none() {
            self.failure = Some(reason.clone());
            self.end(now, Body::Failed(reason));
        }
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

    fn take_work_stats(&mut self, _: Instant) -> WorkStats {
        let (all, late) = std::mem::take(&mut self.steps);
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

    fn end(&mut self, now: Instant, final_message: Body) {
        self.owner.channel.send(final_message);
        self.owner.channel.is_low_rate = false;
        (self.running, self.predecessor, self.successor, self.ended) = (None, None, None, Some(now));
        (self.commands, self.owner.downloader) = (VecDeque::new(), Downloader::default());
    }

    /// When the step after `tick` is due, if the last pace calls for it at all.
    fn next_step(&self, tick: Tick) -> Option<Instant> {
        let (last_heard, pace) = self.pace?;
        let to_go = tick.0 as f64 - pace.shown_ticks;
        if to_go < 0.0 {
            return Some(last_heard);
        }
        let shown_in = Duration::try_from_secs_f64(to_go / self.ticks_per_second()).ok()?;
        let wait = shown_in.saturating_sub(Duration::from_micros(pace.lead_us.into()).min(MAX_LEAD));
        (wait <= PACE_TIMEOUT).then(|| last_heard + wait)
    }

    fn advance(&mut self, now: Instant, stopwatch: Stopwatch<'_>) -> Result<(), Malformed> {
        let (Some(tick), Some((last_heard, pace))) = (self.authority().map(Authority::tick), self.pace)
        else {
            return Ok(());
        };
        let shown_since = now.saturating_duration_since(last_heard).as_secs_f64() * self.ticks_per_second();
        let steps = self.next_step(tick).is_some_and(|at| at <= now);
        let Some((authority, _)) = self.running.as_mut().filter(|_| steps || pace.rate == 0.0) else {
            return Ok(());
        };
        authority.skip_to(Tick(
            (pace.shown_ticks as u64).saturating_sub(MAX_BEHIND_SECONDS * u64::from(self.tick_hz)),
        ));
        let until = if steps { authority.tick() } else { Tick(u64::MAX) };
        while self.commands.len() > self.unfinished
            && let Some((seq, _, command)) =
                self.commands.pop_front_if(|(seq, tick, _)| *tick <= until || *seq <= authority.applied())
        {
            if seq > authority.applied().next() {
                return Err(Malformed(format!("command {seq} came after command {}", authority.applied())));
            } else if seq > authority.applied() {
                authority.simulation().description().check(&command)?;
                authority.apply(&command);
            }
        }
        if steps {
            if authority.committed().is_some() {
                let is_late = (authority.tick().0 as f64) < pace.shown_ticks + shown_since;
                self.steps = (self.steps.0 + 1, self.steps.1 + u64::from(is_late));
            }
            authority.step(stopwatch);
        }
        Ok(())
    }

    fn read_messages(&mut self, now: Instant, store: &dyn AssetStore<AssetOf<S>>) -> Result<(), Malformed> {
        while let Some(inbound) = &mut self.predecessor {
            match inbound.next_message(store)? {
                Some((Body::Checkpoint(checkpoint), assets)) => self.load(checkpoint, &assets)?,
                Some(_) => return Err(Malformed::new("the last worker sent more than a checkpoint")),
                None => break,
            }
        }
        while self.ended.is_none()
            && let Some((message, assets)) = self.owner.next_message(store)?
        {
            match (message, &mut self.running) {
                (Body::Checkpoint(checkpoint), _) => self.load(checkpoint, &assets)?,
                (Body::Commands(commands), _) => self.queue(commands, &assets)?,
                (Body::Stop(_), _) => self.end(now, Body::Ended(Empty {})),
                (Body::Commit(tick), Some((authority, _))) => {
                    authority.commit(Tick(tick));
                    self.predecessor = None;
                }
                (Body::Transfer(transfer), Some(_)) => self.transfer(now, transfer)?,
                _ => return Err(Malformed::new("the owner sent a message out of turn")),
            }
        }
        Ok(())
    }

    fn load(&mut self, checkpoint: Checkpoint, assets: &Assets<AssetOf<S>>) -> Result<(), Malformed> {
        if self.running.is_some() || checkpoint.epoch != self.epoch.0 {
            return Err(Malformed::new("a lease takes one checkpoint, made for its own epoch"));
        }
        let authority = Authority::<S>::load(checkpoint, assets, self.tick_hz)?;
        let sender = ReplicationSender::new(self.tick_hz, (authority.table(), authority.applied()));
        self.running = Some((authority, sender));
        Ok(())
    }

    fn queue(&mut self, batch: Commands, assets: &Assets<AssetOf<S>>) -> Result<(), Malformed> {
        if self.commands.len() + batch.commands.len() > MAX_PENDING_COMMANDS {
            return Err(Malformed(format!("more than {MAX_PENDING_COMMANDS} commands are waiting")));
        }
        self.unfinished = if batch.is_continued { self.unfinished + batch.commands.len() } else { 0 };
        for (offset, command) in batch.commands.into_iter().enumerate() {
            let command = S::Description::decode_command(command, assets)?;
            self.commands.push_back((
                Seq(batch.first.saturating_add(offset as u64)),
                Tick(batch.tick),
                command,
            ));
        }
        Ok(())
    }

    fn transfer(&mut self, now: Instant, transfer: Transfer) -> Result<(), Malformed> {
        let (Some(authority), epoch) = (self.authority(), Epoch(transfer.epoch)) else { return Ok(()) };
        self.successor = match transfer.to {
            Some(ticket) => {
                let mut uploader = Uploader::default();
                uploader.offer(authority.simulation().description().assets());
                let channel = Channel::new(epoch, BUS_PACKET_BYTES, now);
                Some(Successor { ticket, channel, uploader, has_checkpoint: false, last_heard: now })
            }
            // One that is not read must not be followed by more and more.
            None if self.owner.channel.backlog() > fogline_protocol::limits::MAX_MESSAGE_BYTES => {
                return Err(Malformed::new("the owner asks for checkpoints faster than it reads them"));
            }
            None => {
                let checkpoint =
                    authority.checkpoint(epoch).ok_or(Malformed::new("no checkpoint can be taken"))?;
                self.owner.channel.send(Body::Checkpoint(checkpoint));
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
        // A successor that goes wrong is the owner's to give up on. It is no reason to end this lease.
        let mut is_healthy = now < successor.last_heard + LEASE_EXPIRY;
        while let Some(message) = channel.next_message().transpose().filter(|_| is_healthy) {
            is_healthy = match message {
                Ok(Body::Need(hash)) => uploader.on_need(&hash).is_ok(),
                Ok(Body::Have(hash)) => uploader.on_have(&hash).is_ok(),
                _ => false,
            };
        }
        if !successor.has_checkpoint
            && uploader.is_idle()
            && let Some(checkpoint) = authority.checkpoint(channel.epoch())
        {
            uploader.offer(authority.simulation().description().assets());
            uploader.send(Body::Checkpoint(checkpoint));
            sender.send_delta::<S::Description>(&authority.publish(), &mut self.owner.channel);
            self.owner.channel.send(Body::Transferred(channel.epoch().0));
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

impl<A: fogline_simulation::Asset> Inbound<A> {
    /// The next note that is not about assets, with the assets that were offered for it.
    fn next_message(&mut self, store: &dyn AssetStore<A>) -> Result<Option<(Body, Assets<A>)>, Malformed> {
        while let Some(message) = self.channel.next_message()? {
            match message {
                Body::Offer(offer) => self.downloader.on_offer(&offer)?,
                Body::Part(chunk) => self.downloader.on_chunk(&chunk, store)?,
                Body::Checkpoint(_) | Body::Commands(_) => {
                    return Ok(Some((message, self.downloader.take()?)));
                }
                _ => return Ok(Some((message, Assets::new()))),
            }
        }
        self.downloader.pump(&mut self.channel, store).map(|()| None)
    }
}
