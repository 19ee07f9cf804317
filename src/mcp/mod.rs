//! The MCP server: one handler, served over stdio and over HTTP.

mod batches;
mod checks;
mod memory;
pub mod message;
mod progress;
mod projects;
mod roots;
mod schema;
pub mod stdio;
pub mod tool;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::claims::Store;
use crate::common::error::Error;
use crate::guard::Guard;
use crate::project::workspace;
use tool::Call;
pub use tool::{Pending, Tool};

const INSTRUCTIONS: &str = "Before you say that a Python bug is fixed or that a test covers it, call verify_guard with \
    the code before and after the fix, and the test. Only KILLED shows that the test guards the fix; any other verdict's \
    reason says what to do next. For work in a project's files, call verify_changes instead, if it is offered. With no broken \
    version, call find_gaps. If unsure whether a claim can be tested, call check_claim_shape.";
const MEMORY_INSTRUCTIONS: &str = " Remember what you learn with claim_add and recall it with claim_search; \
    claims_decayed and claims_contradictions say what to check again.";

/// What the tools work with.
pub struct Services {
    pub guard: Guard,
    /// The memory, or why there is none. Tools reach it through [`Call::claims`].
    pub claims: Result<Store, Error>,
    pub projects: workspace::Options,
}

/// One of the many callers of a shared server. The transport puts it in each HTTP request's extensions.
pub trait Caller: Send + Sync {
    /// This caller's own memory.
    fn claims(&self) -> Result<Store, Error>;

    /// Does `work`, which runs code, when it is this caller's turn, or refuses it.
    fn in_turn<'a>(&'a self, work: Pending<'a>) -> Pending<'a>;

    /// Does `work`, which builds a list of any length in memory, once this caller's earlier ones are done.
    fn one_list_at_a_time<'a>(&'a self, work: Pending<'a>) -> Pending<'a>;

    /// Does `work`, and notes what was called and how it ended.
    fn observe<'a>(&'a self, tool: &'a Tool, work: Pending<'a>) -> Pending<'a>;
}

#[derive(Clone)]
pub struct Server {
    pub services: Arc<Services>,
    tools: Arc<[Tool]>,
    remembers: bool,
}

impl Server {
    /// Starts warming the interpreter, without waiting for it.
    pub fn start(services: Services) -> Self {
        let services = Arc::new(services);
        let warming = services.clone();
        tokio::spawn(async move { warming.guard.warm().await });
        Self {
            services,
            tools: checks::tools().into_iter().chain(memory::tools()).collect(),
            remembers: true,
        }
    }

    /// Adds the tools that read this machine's files, which only its own user may have.
    pub fn with_projects(self) -> Self {
        let tools = checks::tools()
            .into_iter()
            .chain(projects::tools())
            .chain(memory::tools())
            .collect();
        Self { tools, ..self }
    }

    /// Hides the memory's tools and its resource.
    pub fn without_memory(self) -> Self {
        Self {
            tools: checks::tools().into(),
            remembers: false,
            ..self
        }
    }

    fn tool_named(&self, name: &str) -> Result<&Tool, ErrorData> {
        if let Some(tool) = self.tools.iter().find(|tool| tool.name == name) {
            return Ok(tool);
        }
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
        let message = format!("no tool named {name}. The tools are {}", names.join(", "));
        Err(ErrorData::invalid_params(message, None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_resources()
            .build();
        let mut instructions = INSTRUCTIONS.to_owned();
        if self.remembers {
            instructions += MEMORY_INSTRUCTIONS;
        }
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("claimcheck", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(Tool::definition).collect(),
        ))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(
            self.remembers.then(memory::resource).into_iter().collect(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != memory::ALL || !self.remembers {
            let known = if self.remembers {
                format!("The only one is {}", memory::ALL)
            } else {
                "There are none".into()
            };
            let message = format!("no resource {}. {known}", request.uri);
            return Err(ErrorData::resource_not_found(
                message,
                Some(serde_json::json!({"uri": request.uri})),
            ));
        }
        let call = Call {
            services: self.services.clone(),
            context,
            input_responses: Default::default(),
        };
        match call.one_list_at_a_time(memory::read_all(&call)).await {
            Ok(contents) => Ok(ReadResourceResult::new(vec![contents]).into()),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tool_named(&request.name)?;
        let cancelled = context.ct.clone();
        let call = Call {
            services: self.services.clone(),
            context,
            input_responses: request.input_responses.unwrap_or_default(),
        };
        if tool.needs_roots
            && let Some(question) = roots::question(&call)
        {
            return Ok(question.into());
        }
        let work = tool.call(call, request.arguments.unwrap_or_default());
        // Dropping a tool's future kills its children.
        match cancelled.run_until_cancelled(work).await {
            Some(result) => Ok(result.into()),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}
