//! A tool: its definition, and the conversion of its arguments and its result.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Services, schema};
use crate::error::{Context, Result};

/// One call of a tool.
pub struct Call {
    pub services: Arc<Services>,
    #[expect(dead_code)]
    pub context: RequestContext<RoleServer>,
}

/// What a tool does besides answering. None reaches beyond this machine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    ReadOnly,
}

type Handler = dyn Fn(Call, JsonObject) -> BoxFuture<'static, Result<CallToolResult>> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    effect: Effect,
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
        Answer: Serialize + JsonSchema,
        Work: Future<Output = Result<Answer>> + Send + 'static,
    {
        let handler = move |call, arguments| -> BoxFuture<'static, _> {
            Box::pin(async move {
                let arguments =
                    serde_path_to_error::deserialize(Value::Object(arguments)).or_refuse("invalid arguments")?;
                let answer = serde_json::to_value(work(call, arguments).await?).or_fail("cannot encode the result")?;
                Ok(CallToolResult::structured(answer))
            })
        };
        let schemas = || (schema::input::<Arguments>(), schema::output::<Answer>());
        Self { name, description, effect, schemas, handler: Box::new(handler) }
    }

    pub fn definition(&self) -> rmcp::model::Tool {
        let (input, output) = (self.schemas)();
        let annotations = ToolAnnotations::new()
            .read_only(self.effect == Effect::ReadOnly)
            .destructive(false)
            .idempotent(true)
            .open_world(false);
        rmcp::model::Tool::new(self.name, self.description, input)
            .with_raw_output_schema(output.into())
            .with_annotations(annotations)
    }

    /// An error comes back as a result with `isError`, which the model gets to read.
    pub async fn call(&self, call: Call, arguments: JsonObject) -> CallToolResult {
        let result = (self.handler)(call, arguments).await;
        result.unwrap_or_else(|error| CallToolResult::error(vec![ContentBlock::text(error.to_string())]))
    }
}
