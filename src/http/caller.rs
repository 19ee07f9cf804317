//! A remote caller, as the MCP tools see it: its own claims, its turn to run code, and its record.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use rmcp::model::CallToolResult;
use tokio::sync::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Service;
use super::access::Identity;
use super::connections::{Connection, InUse};
use super::refusal::Refusal;
use super::shares::Place;
use super::telemetry::Record;
use crate::claims::Store;
use crate::common::error::{Error, Result};
use crate::mcp::tool::Effect;
use crate::mcp::{Caller, Pending, Tool};

/// A request from a known caller who has room for it. The tool's work holds this too, so the room
/// stays taken until that has ended.
pub struct Admitted {
    pub service: Arc<Service>,
    pub identity: Identity,
    _place: Place,
    _connection: InUse,
    _delays_shutdown: TaskTrackerToken,
}

impl Admitted {
    pub fn new(
        service: &Arc<Service>,
        connection: &Connection,
        identity: Identity,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            _place: service.admission.enter(&identity)?,
            _connection: connection.keep(),
            _delays_shutdown: service.calls.token(),
            service: service.clone(),
            identity,
        })
    }
}

/// The sender of one JSON-RPC message.
pub struct HttpCaller {
    request: Arc<Admitted>,
    record: Arc<Record>,
    /// What the tool does, once a tool has been called.
    effect: OnceLock<Effect>,
}

impl HttpCaller {
    pub fn new(request: Arc<Admitted>, record: Arc<Record>) -> Self {
        Self {
            request,
            record,
            effect: OnceLock::new(),
        }
    }

    /// How the call ended, in a word, for the log and the metrics.
    fn outcome<'a>(&self, result: &'a Result<CallToolResult>) -> &'a str {
        match result {
            _ if self.record.refusal.get().is_some() => "overload",
            Ok(result) => {
                let content = result.structured_content.as_ref();
                content
                    .and_then(|it| it["verdict"].as_str())
                    .unwrap_or("ok")
            }
            Err(Error::Refused(_)) => "refused",
            Err(Error::Failed(_)) => "failed",
        }
    }
}

impl Caller for HttpCaller {
    fn claims(&self) -> Result<Store> {
        let Admitted {
            service, identity, ..
        } = &*self.request;
        if self.effect.get() == Some(&Effect::Adds) {
            service.tenants.check_room(identity)?;
        }
        service.tenants.claims(identity)
    }

    fn in_turn<'a>(&'a self, work: Pending<'a>) -> Pending<'a> {
        let Admitted {
            service, identity, ..
        } = &*self.request;
        Box::pin(async move {
            let _turn = match service.admission.turn(identity).await {
                Ok(turn) => turn,
                Err(refusal) => return Err(Error::Refused(self.record.refuse(refusal).reason)),
            };
            let result = work.await?;
            Ok(super::paths::hide(result, &service.tools.guard).await)
        })
    }

    fn one_list_at_a_time<'a>(&'a self, work: Pending<'a>) -> Pending<'a> {
        // All identities share these few locks, which also bounds how many lists are built at once.
        static LANES: [Mutex<()>; 4] = [const { Mutex::const_new(()) }; 4];
        let hash =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(self.request.identity.name());
        Box::pin(async move {
            let _alone = LANES[hash as usize % LANES.len()].lock().await;
            work.await
        })
    }

    fn observe<'a>(&'a self, tool: &'a Tool, work: Pending<'a>) -> Pending<'a> {
        let _ = self.record.tool.set(tool.name);
        let _ = self.effect.set(tool.effect);
        Box::pin(async move {
            let result = work.await;
            let _ = self.record.outcome.set(self.outcome(&result).into());
            let Err(Error::Failed(cause)) = result else {
                return result;
            };
            let identity = self.request.identity.name();
            tracing::error!(
                identity,
                tool = tool.name,
                cause,
                "the server could not do a call"
            );
            // The memory leaves the server's paths out of its errors, but the sandbox's may name any file.
            if !tool.runs_code() {
                return Err(Error::Failed(cause));
            }
            Err(Error::Failed(
                "the server could not do the call. Try again later; its log says why".into(),
            ))
        })
    }
}
