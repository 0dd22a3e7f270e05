//! Opening, finding and ending leases at this site's workers.

use std::time::{Duration, Instant};

use fogline_platform::{BusError, SessionClaims};
use fogline_policy::room;
use fogline_protocol::{
    Name,
    bus::{Admit, LeaseRequest, Verdict, lease_request::Action},
    control::{Group, Open, open::Permission},
    lease::Ticket,
    limits::MAX_GROUP_NAME_BYTES,
    subjects,
};

use crate::Gateway;

/// How long one worker has to answer, before the next is tried.
const WORKER_DEADLINE: Duration = Duration::from_secs(1);
const WORKERS_TRIED: usize = 3;

impl Gateway {
    fn address(&self, session: &Name, ticket: &Ticket, action: Action) -> Option<(String, LeaseRequest)> {
        let request =
            LeaseRequest { session: session.to_string(), lease: ticket.lease, action: Some(action) };
        Some((subjects::worker_leases(&self.site, &ticket.worker.parse().ok()?), request))
    }

    /// The inner error is a certain no. The outer one leaves it open.
    async fn ask(
        &self,
        session: &Name,
        ticket: &Ticket,
        action: Action,
    ) -> Result<Result<(), String>, BusError> {
        let Some((subject, request)) = self.address(session, ticket, action) else {
            return Ok(Err("the ticket is malformed".into()));
        };
        match self.context.bus.request::<Verdict>(&subject, &request, WORKER_DEADLINE).await {
            Err(BusError::NoResponders) => {
                self.workers.lock().remove(&ticket.worker);
                Ok(Err("the worker is gone".into()))
            }
            verdict => Ok(verdict?.refusal.map_or(Ok(()), Err)),
        }
    }

    /// Fails only if the lease is known not to run for this session.
    pub(crate) async fn confirm(&self, session: &Name, ticket: &Ticket) -> Result<(), String> {
        self.ask(session, ticket, Action::Confirm(true)).await.unwrap_or(Ok(()))
    }

    /// If this is lost, the lease expires.
    pub(crate) fn release(&self, session: &Name, ticket: &Ticket) {
        if let Some((subject, request)) = self.address(session, ticket, Action::Release(true)) {
            self.context.bus.publish(&subject, &request);
        }
    }

    pub(crate) async fn open(&self, caller: &SessionClaims, open: Open) -> Result<Ticket, String> {
        let group = open.group.filter(|group| group.name.len() <= MAX_GROUP_NAME_BYTES);
        let group =
            group.ok_or_else(|| format!("a group needs a name of at most {MAX_GROUP_NAME_BYTES} bytes"))?;
        let leaving = match open.permission.ok_or("a lease needs a grant")? {
            Permission::Grant(grant) => self.check_grant(&caller.session, &group, &grant).map(|()| None)?,
            Permission::Replaces(old) => {
                self.ask(&caller.session, &old, Action::Confirm(true))
                    .await
                    .map_err(|error| error.to_string())??;
                Some(old.worker)
            }
        };
        let candidates: Vec<_> = {
            let workers = self.workers.lock();
            let others =
                workers.fresh(Instant::now()).filter(|status| Some(&status.worker) != leaving.as_ref());
            room::workers_for(&group, others)
                .map_err(|reason| match leaving {
                    Some(_) => format!("apart from its own, {reason}"),
                    None => reason,
                })?
                .iter()
                .map(|status| status.worker.clone())
                .collect()
        };
        let admit = Admit { epoch: open.epoch, group: Some(group), game: caller.game.to_string() };
        let mut refusal = String::new();
        for worker in candidates.into_iter().take(WORKERS_TRIED) {
            let ticket = Ticket { worker, lease: open.lease };
            refusal = match self.ask(&caller.session, &ticket, Action::Admit(admit.clone())).await {
                Ok(Ok(())) => return Ok(ticket),
                Ok(Err(refusal)) => refusal,
                Err(error) => {
                    self.release(&caller.session, &ticket);
                    format!("the worker cannot be reached: {error}")
                }
            };
        }
        Err(refusal)
    }

    fn check_grant(&self, session: &Name, group: &Group, grant: &str) -> Result<(), String> {
        let grant = self.signer.verifier().grant(grant).map_err(|error| format!("the grant {error}"))?;
        let claims = [
            ("session", &*grant.session, session.as_str()),
            ("site", &grant.site, self.site.as_str()),
            ("group", &grant.group, &group.name),
            ("kind of group", &grant.kind, &group.kind),
        ];
        let wrong = claims.into_iter().find(|(_, granted, asked)| granted != asked);
        wrong.map_or(Ok(()), |(what, ..)| Err(format!("the grant is for another {what}")))
    }
}
