//! Opening, finding and ending leases at this site's workers.

use std::time::{Duration, Instant};

use fogline_platform::{BusError, Grant, SessionClaims, TokenError, TraceSpan, trace_id};
use fogline_policy::{capacity, quotas::OverQuota};
use fogline_protocol::{
    Name,
    bus::{
        Admit, LeaseRequest, LeaseResponse, PEER_PREFIX, ReservationKey, Successor, lease_request::Action,
    },
    control::{Group, Open, open::Permission},
    lease::Ticket,
    limits::MAX_GROUP_NAME_BYTES,
    subjects,
};

use crate::{Gateway, rate_limits::LimitExceeded};

/// How long one worker has to answer, before the next is tried.
const WORKER_DEADLINE: Duration = Duration::from_secs(1);
const PEER_DEADLINE: Duration = Duration::from_millis(700);
const WORKERS_TRIED: usize = 3;

/// Why a lease was not opened. The game is sent its text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("a group needs a name of at most {MAX_GROUP_NAME_BYTES} bytes")]
    GroupName,
    #[error("a lease needs a grant")]
    NoGrant,
    #[error("the grant {0}")]
    BadGrant(#[from] TokenError),
    #[error("the grant is for another {0}")]
    GrantForAnother(&'static str),
    #[error("a lease at a peer gives no right to a worker")]
    ReplacesPeer,
    #[error(transparent)]
    Quota(#[from] OverQuota),
    #[error("the group keeps failing at this site's workers, and is refused for {} s", .0.as_secs() + 1)]
    Quarantined(Duration),
    #[error("{}", .0.limit)]
    Limited(LimitExceeded),
    #[error(transparent)]
    NoWorker(capacity::NoWorker),
    #[error("it has no other worker to move to: {0}")]
    NoOtherWorker(capacity::NoWorker),
    #[error("the worker cannot be reached: {0}")]
    Unreachable(#[from] BusError),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl OpenError {
    /// After how long the same request may succeed, if that is known.
    pub(crate) fn wait(&self) -> Duration {
        match self {
            Self::Quarantined(wait) | Self::Limited(LimitExceeded { wait, .. }) => *wait,
            _ => Duration::ZERO,
        }
    }
}

/// Why a lease is known not to run at a worker.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the ticket is malformed")]
    MalformedTicket,
    #[error("the worker is gone")]
    WorkerGone,
    /// The worker's own reason, which comes over the bus as text.
    #[error("{0}")]
    ByWorker(String),
}

impl Gateway {
    fn address(&self, session: &Name, ticket: &Ticket, action: Action) -> Option<(String, LeaseRequest)> {
        let request = LeaseRequest {
            session: session.to_string(),
            lease: ticket.lease,
            action: Some(action),
            successor: None,
        };
        Some((subjects::worker_leases(&self.site, &ticket.worker.parse().ok()?), request))
    }

    /// Sends a lease request to a ticket's worker, and returns its answer. The inner error is a definite refusal,
    /// and the outer error means that the outcome is unknown.
    async fn ask(
        &self,
        session: &Name,
        ticket: &Ticket,
        action: Action,
        successor: Option<Successor>,
    ) -> Result<Result<LeaseResponse, Refusal>, BusError> {
        let Some((subject, request)) = self.address(session, ticket, action) else {
            return Ok(Err(Refusal::MalformedTicket));
        };
        let deadline = if ticket.worker.starts_with(PEER_PREFIX) { PEER_DEADLINE } else { WORKER_DEADLINE };
        match self
            .context
            .bus
            .request::<LeaseResponse>(&subject, &LeaseRequest { successor, ..request }, deadline)
            .await
        {
            Err(BusError::NoResponders) => {
                self.workers.lock().remove(&ticket.worker);
                Ok(Err(Refusal::WorkerGone))
            }
            verdict => verdict.map(|mut response| {
                if let Some(status) = response.status.take() {
                    self.on_worker_status(status);
                }
                response.refusal.take().map_or(Ok(response), |reason| Err(Refusal::ByWorker(reason)))
            }),
        }
    }

    /// Fails only if the lease is known not to run for this session.
    pub(crate) async fn confirm(&self, session: &Name, ticket: &Ticket) -> Result<(), Refusal> {
        self.ask(session, ticket, Action::Confirm(true), None)
            .await
            .map_or(Ok(()), |verdict| verdict.map(drop))
    }

    /// Ends a lease without waiting for an answer. If the message is lost, the lease expires.
    pub(crate) fn release(&self, session: &Name, ticket: &Ticket) {
        if let Some((subject, request)) = self.address(session, ticket, Action::Release(true)) {
            self.context.bus.publish(&subject, &request);
        }
    }

    /// Opens a lease. One that `is_owed` is opened even if the gateway is short of CPU.
    pub(crate) async fn open(
        &self,
        caller: &SessionClaims,
        open: Open,
        is_owed: bool,
    ) -> Result<Ticket, OpenError> {
        let grant = match &open.permission {
            Some(Permission::Grant(grant)) => Some(self.keys.get().verifier.grant(grant)),
            _ => None,
        };
        let parent = grant.iter().flatten().next().map_or("", |grant| &grant.traceparent);
        let span = self.span("open", caller, parent);
        let traceparent = span.traceparent();
        let is_replacement = matches!(open.permission, Some(Permission::Replaces(_)));
        let opened = if is_owed || is_replacement || self.cpu.admit_lease().await {
            self.find_worker(caller, open, grant, &traceparent).await
        } else {
            Err(OpenError::Limited(self.no_cpu()))
        };
        self.metrics.opens[usize::from(opened.is_ok())].inc();
        let trace_id = trace_id(&traceparent);
        let game = caller.game.as_str();
        let session = caller.session.as_str();
        match &opened {
            Ok(ticket) => tracing::info!(trace_id, game, session, worker = ticket.worker, "opened a lease"),
            Err(reason) => {
                span.fail(reason);
                if self.log_limiter.check().is_ok() {
                    tracing::info!(trace_id, game, session, %reason, "refused a lease");
                }
            }
        }
        opened
    }

    async fn find_worker(
        &self,
        caller: &SessionClaims,
        open: Open,
        grant: Option<Result<Grant, TokenError>>,
        traceparent: &str,
    ) -> Result<Ticket, OpenError> {
        let group = open.group.filter(|group| group.name.len() <= MAX_GROUP_NAME_BYTES);
        let group = group.ok_or(OpenError::GroupName)?;
        let admit = Admit {
            epoch: open.epoch,
            is_successor: grant.is_none(),
            group: Some(group.clone()),
            game: caller.game.to_string(),
            traceparent: traceparent.into(),
            show: Some(&open.show_key)
                .filter(|key| !key.is_empty())
                .map(|key| {
                    subjects::watch_channel_name(&caller.game, caller.session.as_str(), key).to_string()
                })
                .unwrap_or_default(),
        };
        match (grant, open.permission) {
            (Some(grant), _) => {
                let Grant { session, site, group: name, peer, is_move, .. } =
                    self.check_grant(&caller.session, &group, grant?)?;
                let opened = async {
                    if let Some(peer) = &peer {
                        return self.admit(&caller.session, open.lease, admit, vec![peer.clone()]).await;
                    }
                    self.check_quarantine(caller, &group)?;
                    let _opening = self.check_quota(caller.game.as_str(), &group, is_move)?;
                    self.admit(
                        &caller.session,
                        open.lease,
                        admit,
                        self.workers_for(&group, None, &open.last_worker)?,
                    )
                    .await
                };
                let opened = opened.await;
                let site = peer.unwrap_or(site);
                self.reporter.lock().on_presented(ReservationKey { site, session, group: name });
                opened
            }
            (_, Some(Permission::Replaces(old))) if old.worker.starts_with(PEER_PREFIX) => {
                Err(OpenError::ReplacesPeer)
            }
            (_, Some(Permission::Replaces(old))) => {
                self.check_quarantine(caller, &group)?;
                let _opening = self.check_quota(caller.game.as_str(), &group, true)?;
                let workers = match self.workers_for(&group, Some(&old.worker), "") {
                    Ok(workers) => workers,
                    Err(error) => {
                        return self.confirm(&caller.session, &old).await.map_err(Into::into).and(Err(error));
                    }
                };
                let successor =
                    Successor { lease: open.lease, group: group.name.clone(), workers: workers.clone() };
                let response =
                    self.ask(&caller.session, &old, Action::Confirm(true), Some(successor)).await??;
                if let Some(Successor { lease, workers, .. }) = response.displaced {
                    for worker in workers {
                        self.release(&caller.session, &Ticket { worker, lease, ..Ticket::default() });
                    }
                }
                self.admit(&caller.session, open.lease, admit, workers).await
            }
            _ => Err(OpenError::NoGrant),
        }
    }

    fn check_quarantine(&self, caller: &SessionClaims, group: &Group) -> Result<(), OpenError> {
        let Some(wait) = self.quarantine(caller, group) else { return Ok(()) };
        self.metrics.quarantined.inc();
        if self.log_limiter.check().is_ok() {
            tracing::warn!(game = %caller.game, session = %caller.session, group = group.name, "a group is in quarantine");
        }
        Err(OpenError::Quarantined(wait))
    }

    /// The workers to try, in order. `preferred` goes first if it has room.
    fn workers_for(
        &self,
        group: &Group,
        leaving: Option<&String>,
        preferred: &str,
    ) -> Result<Vec<String>, OpenError> {
        let workers = self.workers.lock();
        let others = workers.fresh(Instant::now()).filter(|status| Some(&status.worker) != leaving);
        let mut able = capacity::workers_for(group, others).map_err(|reason| match leaving {
            Some(_) => OpenError::NoOtherWorker(reason),
            None => OpenError::NoWorker(reason),
        })?;
        able.sort_by_key(|status| status.worker != preferred);
        Ok(able.iter().take(WORKERS_TRIED).map(|status| status.worker.clone()).collect())
    }

    /// Asks each of `workers` in turn to admit the lease, until one does.
    async fn admit(
        &self,
        session: &Name,
        lease: u32,
        admit: Admit,
        workers: Vec<String>,
    ) -> Result<Ticket, OpenError> {
        let mut refusal = OpenError::Refused(Refusal::WorkerGone);
        for worker in workers {
            let ticket = Ticket { worker, lease, ..Ticket::default() };
            let subject = ticket
                .worker
                .parse()
                .map(|name| subjects::worker_leases(&self.site, &name))
                .unwrap_or_default();
            let request = Self::bus_span("send admit", &subject, &admit.traceparent);
            let admit = Admit { traceparent: request.traceparent(), ..admit.clone() };
            refusal = match self.ask(session, &ticket, Action::Admit(admit), None).await {
                Ok(Ok(LeaseResponse { key, lease_revision, .. })) => {
                    return Ok(Ticket { key, revision: lease_revision, ..ticket });
                }
                Ok(Err(refusal)) => OpenError::Refused(refusal),
                Err(error) => {
                    self.release(session, &ticket);
                    OpenError::Unreachable(error)
                }
            };
            request.fail(&refusal);
        }
        Err(refusal)
    }

    fn check_grant(&self, session: &Name, group: &Group, grant: Grant) -> Result<Grant, OpenError> {
        let claims = [
            ("session", &*grant.session, session.as_str()),
            ("site", &grant.site, self.site.as_str()),
            ("group", &grant.group, &group.name),
            ("kind of group", &grant.kind, &group.kind),
        ];
        let wrong = claims.into_iter().find(|(_, granted, asked)| granted != asked);
        match wrong {
            Some((what, ..)) => Err(OpenError::GrantForAnother(what)),
            None => Ok(grant),
        }
    }
}
