//! A tool: its definition, and the conversion of its arguments and its result.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, InputResponses, JsonObject, ToolAnnotations};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply::{self, Size, WHOLE};
use super::{Audience, Caller, Services, schema};
use crate::claims::{Page, Store};
use crate::common::error::{Context, Error, Result};
use crate::common::limits;
use crate::common::threads::off_thread;

/// Up to this many items are encoded sooner than another thread could be woken to do it.
const SHORT_LIST: usize = 32;
/// A longer list than this may take much memory, so a caller gets one at a time. No bounded reply has room for more.
const PAGE: u32 = 150;

/// One call of a tool.
pub struct Call {
    pub services: Arc<Services>,
    pub context: RequestContext<RoleServer>,
    /// The client's answers, if this call repeats one that asked for input.
    pub input_responses: InputResponses,
    pub size: Size,
}

impl Call {
    /// The caller's memory. Every tool and resource gets it here.
    pub fn claims(&self) -> Result<Store> {
        self.caller()
            .map_or_else(|| self.services.claims.clone(), |caller| caller.claims())
    }

    /// Whether the caller may learn about this machine's files.
    pub fn is_local(&self) -> bool {
        self.services.offer.audience == Audience::Local
    }

    /// The most items that are worth reading for the reply.
    pub fn room(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(PAGE).filter(|_| self.size == Size::Bounded)
    }

    /// On a shared server, this bounds how many long lists are in memory at once.
    pub async fn one_list_at_a_time<T: Send>(
        &self,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        let Some(caller) = self.caller() else {
            return work.await;
        };
        let mut answer = None;
        let keep = async {
            answer = Some(work.await?);
            Ok(CallToolResult::default())
        };
        caller.one_list_at_a_time(Box::pin(keep)).await?;
        answer
            .ok_or("it was not done")
            .or_fail("the call gave no result")
    }

    /// None on stdio, where the server has one caller.
    fn caller(&self) -> Option<&Arc<dyn Caller>> {
        self.context.extensions.get::<Parts>()?.extensions.get()
    }
}

/// What a tool does besides answering. None reaches beyond this machine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    ReadOnly,
    /// May add to the memory.
    Adds,
    /// Takes a claim out of use.
    Withdraws,
}

/// What a call costs, which decides how a shared server queues it.
#[derive(Clone, Copy)]
enum Load {
    Light,
    /// It takes a place in the sandbox.
    RunsCode,
    /// If it is asked for the whole without a small `limit`, it builds a list of any length in memory.
    BuildsList,
}

/// A call of a tool, which does nothing until it is awaited.
pub type Pending<'a> = BoxFuture<'a, Result<CallToolResult>>;

type Handler = dyn Fn(Call, JsonObject) -> Pending<'static> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub effect: Effect,
    pub needs_roots: bool,
    load: Load,
    may_be_long: bool,
    /// Made only when a client lists the tools.
    schemas: fn() -> (JsonObject, JsonObject),
    handler: Box<Handler>,
}

impl Tool {
    pub fn new<Arguments, Answer, Work>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        work: fn(Call, Arguments) -> Work,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: Serialize + JsonSchema + Send + 'static,
        Work: Future<Output = Result<Answer>> + Send + 'static,
    {
        Self::encoding(name, effect, description, work, |answer, size| async move {
            reply::of_object(answer, size)
        })
    }

    /// A tool that only reads, and whose text is a JSON array.
    pub fn listing<Arguments, Item, Work>(
        name: &'static str,
        description: &'static str,
        work: fn(Call, Arguments) -> Work,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + Send + 'static,
        Item: Serialize + JsonSchema + Send + 'static,
        Work: Future<Output = Result<Page<Item>>> + Send + 'static,
    {
        let tool = Self::encoding(name, Effect::ReadOnly, description, work, encode_page);
        Self {
            load: Load::BuildsList,
            ..tool
        }
    }

    /// A tool whose answer is turned into a result by `encode`.
    fn encoding<Arguments, Answer, Work, Encoded>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        work: fn(Call, Arguments) -> Work,
        encode: fn(Answer, Size) -> Encoded,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: JsonSchema + Send + 'static,
        Work: Future<Output = Result<Answer>> + Send + 'static,
        Encoded: Future<Output = Result<CallToolResult>> + Send + 'static,
    {
        let handler = move |mut call: Call, arguments| -> BoxFuture<'static, _> {
            Box::pin(async move {
                let size = size_asked(&arguments)?;
                call.size = size;
                let arguments = serde_path_to_error::deserialize(Value::Object(arguments))
                    .or_refuse("invalid arguments")?;
                let answer = limits::catch_async(work(call, arguments)).await??;
                encode(answer, size).await
            })
        };
        let schemas = || (schema::input::<Arguments>(), schema::output::<Answer>());
        Self {
            name,
            description,
            effect,
            needs_roots: false,
            load: Load::Light,
            may_be_long: true,
            schemas,
            handler: Box::new(handler),
        }
    }

    /// Marks a tool that uses the sandbox. On a shared server, it waits for its caller's turn.
    pub fn running_code(self) -> Self {
        Self {
            load: Load::RunsCode,
            ..self
        }
    }

    /// Marks a tool that works in the client's folders.
    pub fn needing_roots(self) -> Self {
        Self {
            needs_roots: true,
            ..self
        }
    }

    /// Marks a tool whose reply is a few words, so that its definition need not speak of the bound.
    pub fn always_short(self) -> Self {
        Self {
            may_be_long: false,
            ..self
        }
    }

    pub fn runs_code(&self) -> bool {
        matches!(self.load, Load::RunsCode)
    }

    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn definition(&self) -> rmcp::model::Tool {
        let (mut input, mut output) = (self.schemas)();
        if self.may_be_long {
            // A reply that has been shortened explains both.
            input["properties"][WHOLE] = json!({"type": "boolean"});
            output["properties"][reply::SHORTENED] = json!({"type": "string"});
        }
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::ReadOnly)
            .destructive(self.effect == Effect::Withdraws)
            .idempotent(true)
            .open_world(false);
        rmcp::model::Tool::new(self.name, self.description, input)
            .with_raw_output_schema(output.into())
            .with_annotations(annotations)
    }

    /// An error comes back as a result with `isError`, which the model gets to read.
    pub async fn call(&self, call: Call, arguments: JsonObject) -> CallToolResult {
        let caller = call.caller().cloned();
        let is_paged = matches!(size_asked(&arguments), Ok(Size::Bounded))
            || arguments
                .get("limit")
                .and_then(Value::as_u64)
                .is_some_and(|limit| limit <= PAGE.into());

        let work = (self.handler)(call, arguments);
        let result = match &caller {
            None => work.await,
            Some(caller) => {
                let queued = match self.load {
                    Load::RunsCode => caller.in_turn(work),
                    Load::BuildsList if !is_paged => caller.one_list_at_a_time(work),
                    Load::BuildsList | Load::Light => work,
                };
                caller.observe(self, queued).await
            }
        };
        result.unwrap_or_else(|error| {
            CallToolResult::error(vec![ContentBlock::text(error.to_string())])
        })
    }
}

fn size_asked(arguments: &JsonObject) -> Result<Size> {
    match arguments.get(WHOLE) {
        None | Some(Value::Null | Value::Bool(false)) => Ok(Size::Bounded),
        Some(Value::Bool(true)) => Ok(Size::Whole),
        Some(_) => Err(Error::Refused(format!(
            "invalid arguments: {WHOLE} must be true or false"
        ))),
    }
}

async fn encode_page<Item: Serialize + Send + 'static>(
    page: Page<Item>,
    size: Size,
) -> Result<CallToolResult> {
    if page.items.len() <= SHORT_LIST {
        reply::of_page(page, size)
    } else {
        off_thread(move || reply::of_page(page, size)).await
    }
}
