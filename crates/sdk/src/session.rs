//! A game's hold on Fogline: its connection, its groups and its frame.

use std::{
    collections::BTreeMap,
    thread::ThreadId,
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use fogline_policy::{FrameSample, Frames, first_to_go};
use fogline_protocol::{
    LeaseId,
    control::Report,
    limits::{MAX_GROUPS, MAX_RATE},
    unroute,
};
use fogline_runner::Frame;

use crate::{
    AiGroup, Config, Connection, Credentials, Error, Event, GroupConfig, GroupId, GroupStatus, NavMesh,
    PhysicsGroup, Pin, Refused,
    event::Journal,
    group::{Content, Group},
    mover::Surroundings,
    net::{Net, News, Order},
};

const REPORT_PERIOD: Duration = Duration::from_secs(1);
/// The share of a frame that may go on catching up, beyond the steps that every frame takes.
const SPARE_SHARE: f32 = 0.25;
/// Longer frames count as this long, which keeps every sum of them in range.
const LONGEST_FRAME: Duration = Duration::from_secs(3_600);

type Groups = BTreeMap<GroupId, Group>;

/// One running game, a player's client or a dedicated server.
///
/// It connects in the background, and reconnects for as long as it lives. Dropping it releases its
/// workers, which can take up to half a second.
#[derive(Debug)]
pub struct Session {
    net: Net,
    groups: Groups,
    frames: Frames,
    journal: Journal,
    target_fps: f32,
    report_at: Duration,
    /// The thread of the last frame, and its CPU clock then.
    cpu: Option<(ThreadId, Duration)>,
}

fn thread_cpu() -> Duration {
    ThreadTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
}

impl Session {
    /// Returns at once. It fails only on a bad setting, and not because a gateway is down.
    pub fn start(config: Config) -> Result<Self, Error> {
        config.check()?;
        let Config { access, trust, target_fps, journal } = config;
        let net = Net::start(access, trust).map_err(Error::Start)?;
        let (groups, frames) = Default::default();
        Ok(Self { net, groups, frames, journal, target_fps, report_at: REPORT_PERIOD, cpu: None })
    }

    /// Adds an empty physics group, which starts in the game.
    pub fn add_physics(&mut self, config: GroupConfig) -> Result<GroupId, Error> {
        config.check(true)?;
        let content = Content::Physics(PhysicsGroup::new(&config));
        self.add(config, content)
    }

    /// Adds an empty AI group, whose agents walk on `mesh`. It starts in the game.
    pub fn add_ai(&mut self, config: GroupConfig, mesh: &NavMesh) -> Result<GroupId, Error> {
        config.check(false)?;
        let content = Content::Ai(AiGroup::new(&config, mesh)?.into());
        self.add(config, content)
    }

    fn add(&mut self, config: GroupConfig, content: Content) -> Result<GroupId, Error> {
        if self.groups.values().any(|group| group.mover.config.name == config.name) {
            return Err(Error::Config(format!("the session already has a group called {:?}", config.name)));
        } else if self.groups.len() >= MAX_GROUPS {
            return Err(Refused::TooMany { what: "groups", limit: MAX_GROUPS }.into());
        }
        let group = Group::new(config, content);
        Ok(*self.groups.entry(group.mover.id).insert_entry(group).key())
    }

    /// Removes a group with its objects, and releases its worker.
    pub fn remove_group(&mut self, id: GroupId) -> Result<(), Error> {
        self.groups.remove(&id).ok_or(Error::UnknownGroup(id))?.mover.release_all(&self.net);
        Ok(())
    }

    fn group(&self, id: GroupId) -> Result<&Group, Error> {
        self.groups.get(&id).ok_or(Error::UnknownGroup(id))
    }

    fn group_mut(&mut self, id: GroupId) -> Result<&mut Group, Error> {
        self.groups.get_mut(&id).ok_or(Error::UnknownGroup(id))
    }

    /// A physics group, for its poses and queries.
    pub fn physics(&self, id: GroupId) -> Result<&PhysicsGroup, Error> {
        match &self.group(id)?.content {
            Content::Physics(physics) => Ok(physics),
            other => Err(wrong_kind(id, other)),
        }
    }

    /// A physics group, for its commands and events.
    pub fn physics_mut(&mut self, id: GroupId) -> Result<&mut PhysicsGroup, Error> {
        match &mut self.group_mut(id)?.content {
            Content::Physics(physics) => Ok(physics),
            other => Err(wrong_kind(id, other)),
        }
    }

    /// An AI group, for its poses.
    pub fn ai(&self, id: GroupId) -> Result<&AiGroup, Error> {
        match &self.group(id)?.content {
            Content::Ai(ai) => Ok(ai),
            other => Err(wrong_kind(id, other)),
        }
    }

    /// An AI group, for its commands and events.
    pub fn ai_mut(&mut self, id: GroupId) -> Result<&mut AiGroup, Error> {
        match &mut self.group_mut(id)?.content {
            Content::Ai(ai) => Ok(ai),
            other => Err(wrong_kind(id, other)),
        }
    }

    /// Says where a group is to run. It moves there over the next frames.
    pub fn pin(&mut self, id: GroupId, pin: Pin) -> Result<(), Error> {
        let group = self.group_mut(id)?;
        group.mover.config.pin = pin;
        group.route_spawns();
        Ok(())
    }

    /// Sets a group's simulated seconds for each real second, from 0 (paused) to 8. A worker follows it.
    pub fn set_time_scale(&mut self, id: GroupId, scale: f32) -> Result<(), Error> {
        let (what, range) = ("the time scale", 0.0..=MAX_RATE);
        if !scale.is_finite() {
            return Err(Refused::NotFinite(what).into());
        } else if !range.contains(&scale) {
            return Err(Refused::OutOfRange { what, value: scale, range }.into());
        }
        self.group_mut(id)?.content.owner_mut().set_rate(scale);
        Ok(())
    }

    /// Where a group runs, what it costs, and how its link is doing.
    pub fn status(&self, id: GroupId) -> Result<GroupStatus, Error> {
        Ok(self.group(id)?.status())
    }

    /// `None` while the gateway is out of reach.
    pub fn connection(&self) -> Option<Connection> {
        self.net.connection()
    }

    /// Gives the session a new token. If it is for the same session, offloaded groups are undisturbed.
    pub fn renew(&mut self, credentials: Credentials) -> Result<(), Error> {
        credentials.check().map(|()| self.net.renew(credentials))
    }

    /// The oldest event that the game has not read. The latest 1,024 are kept.
    pub fn next_event(&mut self) -> Option<Event> {
        self.journal.unread.pop_front()
    }

    /// Advances every group by one frame, which took `elapsed` of real time, waits and all.
    ///
    /// To tell whether a group would fit in the game again, the SDK reads this thread's CPU time. A game
    /// that is limited by anything else, or that calls this from changing threads, should use
    /// [`Self::frame_with_busy`].
    pub fn frame(&mut self, elapsed: Duration) {
        self.advance(elapsed, None);
    }

    /// As [`Self::frame`]. `busy` is the part of `elapsed` that was not spent waiting for the frame cap.
    pub fn frame_with_busy(&mut self, elapsed: Duration, busy: Duration) {
        self.advance(elapsed, Some(busy));
    }

    fn advance(&mut self, elapsed: Duration, busy: Option<Duration>) {
        let (elapsed, thread, clock) =
            (elapsed.min(LONGEST_FRAME), std::thread::current().id(), thread_cpu());
        let last = self.cpu.replace((thread, clock)).filter(|(last, _)| *last == thread);
        let cpu = last.map(|(_, then)| clock.saturating_sub(then)).or(busy).unwrap_or(elapsed).min(elapsed);
        self.frames.push(FrameSample { elapsed, busy: busy.unwrap_or(cpu).min(elapsed), cpu });

        let slowdown = self.frames.slowdown();

        let Self { net, groups, frames, journal, .. } = self;
        let around = &mut Surroundings { net, frames, journal, target_fps: self.target_fps };
        read_mail(groups, around);
        let spare = Duration::from_secs_f32(SPARE_SHARE / self.target_fps);
        for group in groups.values_mut() {
            let frame = Frame { now: Instant::now(), elapsed, spare, slowdown, stopwatch: &thread_cpu };
            group.frame(around, frame);
        }
        balance(groups, around);
        net.prune(|link| groups.values().any(|group| group.mover.uses(link)));
        if self.frames.now() >= self.report_at {
            self.report_at = self.frames.now() + REPORT_PERIOD;
            self.report();
        }
    }

    fn report(&self) {
        if let Some(connection) = self.connection() {
            let report = Report {
                fps: self.frames.last_second().fps,
                target_fps: self.target_fps,
                rtt_ms: connection.rtt.as_secs_f32() * 1e3,
                groups: self.groups.values().map(Group::describe).collect(),
            };
            self.net.order(&None, Order::Report(report));
        }
    }
}

fn wrong_kind(group: GroupId, content: &Content) -> Error {
    Error::WrongKind { group, kind: content.owner().kind() }
}

fn holder(groups: &mut Groups, lease: LeaseId) -> Option<&mut Group> {
    groups.values_mut().find(|group| group.mover.holds(lease))
}

fn read_mail(groups: &mut Groups, around: &mut Surroundings<'_>) {
    let mail = around.net.take_mail();
    for news in mail.news {
        let group = match &news {
            News::Event(_) | News::Log(..) => None,
            News::Decision(decision) => groups.values_mut().find(|group| group.mover.awaits(decision)),
            News::Opened(ticket) => holder(groups, LeaseId(ticket.lease)),
            News::Refused(lease, _) | News::Stranding(lease) => holder(groups, *lease),
        };
        match (news, group) {
            (News::Event(event), _) => around.journal.tell(event),
            (News::Log(level, line), _) => around.journal.log(level, line),
            (news, Some(group)) => group.work(around, |mover, owner, around| match news {
                News::Decision(decision) => mover.on_decision(owner, around, decision),
                News::Opened(ticket) => mover.on_opened(owner, around, ticket),
                News::Refused(lease, reason) => mover.on_refusal(owner, around, lease, reason),
                News::Stranding(lease) => mover.on_stranding(owner, lease),
                News::Event(_) | News::Log(..) => {}
            }),
            (_, None) => {}
        }
    }
    for (at, datagram) in mail.packets {
        if let Some((lease, packet)) = unroute(datagram)
            && let Some(group) = holder(groups, lease)
        {
            group.work(around, |mover, owner, _| mover.receive(owner, lease, at, packet));
        }
    }
}

/// Sends one group out or brings one back, as the frame rate calls for. Only one at a time, so that the
/// effect of each move is seen before the next.
fn balance(groups: &mut Groups, around: &mut Surroundings<'_>) {
    let (mut leaving, mut returning, mut is_busy) = (Vec::new(), Vec::new(), false);
    for (&id, Group { mover, content, .. }) in groups.iter_mut().filter(|(_, group)| !group.has_failed()) {
        let (owner, priority) = (content.owner(), mover.config.priority);
        is_busy |= mover.is_busy(owner);
        leaving.extend(mover.wants_help(owner, around).then(|| (id, priority, mover.cores(owner))));
        returning.extend(mover.fits_again(owner, around).then_some((priority, id)));
    }
    let (settled, returning) = (around.frames.settled(), returning.into_iter().max());
    if is_busy {
        return;
    }
    if let Some(group) = first_to_go(leaving).and_then(|id| groups.get_mut(&id)) {
        let reason = match settled {
            Some(load) => format!("the game ran at {:.0} of {:.0} FPS", load.fps, around.target_fps),
            None => "a worker is free again".into(),
        };
        group.work(around, |mover, owner, around| mover.ask(owner, around, reason));
    } else if let Some(group) = settled.and(returning).and_then(|(_, id)| groups.get_mut(&id)) {
        group.work(around, |mover, owner, around| {
            mover.take_back(owner, around, "the game has room for it again")
        });
    }
}
