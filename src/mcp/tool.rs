//! A tool: its definition, and the conversion of its arguments and its result.

use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, InputResponses, JsonObject, ToolAnnotations};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Caller, Services, schema};
use crate::claims::{Page, Store};
use crate::common::error::{Context, Result};
use crate::common::limits;
use crate::common::threads::off_thread;

const ENCODING: &str = "cannot encode the result";
/// Up to this many items are encoded sooner than another thread could be woken to do it.
const SHORT_LIST: usize = 32;
/// A longer list than this may take much memory, so a caller gets one at a time.
const PAGE: u64 = 100;

/// One call of a tool.
pub struct Call {
    pub services: Arc<Services>,
    pub context: RequestContext<RoleServer>,
    /// The client's answers, if this call repeats one that asked for input.
    pub input_responses: InputResponses,
}

impl Call {
    /// The caller's memory. Every tool and resource gets it here.
    pub fn claims(&self) -> Result<Store> {
        self.caller()
            .map_or_else(|| self.services.claims.clone(), |caller| caller.claims())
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
    /// Without a small `limit`, it builds a list of any length in memory.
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
        Self::encoding(name, effect, description, work, |answer| async move {
            Ok(CallToolResult::structured(
                serde_json::to_value(answer).or_fail(ENCODING)?,
            ))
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
        encode: fn(Answer) -> Encoded,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: JsonSchema + Send + 'static,
        Work: Future<Output = Result<Answer>> + Send + 'static,
        Encoded: Future<Output = Result<CallToolResult>> + Send + 'static,
    {
        let handler = move |call, arguments| -> BoxFuture<'static, _> {
            Box::pin(async move {
                let arguments = serde_path_to_error::deserialize(Value::Object(arguments))
                    .or_refuse("invalid arguments")?;
                let answer = limits::catch_async(work(call, arguments)).await??;
                encode(answer).await
            })
        };
        let schemas = || (schema::input::<Arguments>(), schema::output::<Answer>());
        Self {
            name,
            description,
            effect,
            needs_roots: false,
            load: Load::Light,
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

    pub fn runs_code(&self) -> bool {
        matches!(self.load, Load::RunsCode)
    }

    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn definition(&self) -> rmcp::model::Tool {
        let (input, output) = (self.schemas)();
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
        let is_paged = arguments
            .get("limit")
            .and_then(Value::as_u64)
            .is_some_and(|limit| limit <= PAGE);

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

async fn encode_page<Item: Serialize + Send + 'static>(page: Page<Item>) -> Result<CallToolResult> {
    if page.items.len() <= SHORT_LIST {
        list_result(page)
    } else {
        off_thread(|| list_result(page)).await
    }
}

/// The first block of text is the bare array, and a second says how to get the next page.
fn list_result<Item: Serialize>(page: Page<Item>) -> Result<CallToolResult> {
    let list = serde_json::to_string(&page.items).or_fail(ENCODING)?;
    let mut blocks = vec![ContentBlock::text(list)];
    if let Some(offset) = page.next_offset {
        blocks.push(ContentBlock::text(format!(
            "More remain. Call again with offset {offset}."
        )));
    }
    let mut result = CallToolResult::success(blocks);
    result.structured_content = Some(serde_json::to_value(page).or_fail(ENCODING)?);
    Ok(result)
}
