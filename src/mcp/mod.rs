//! The MCP server: one handler, served over stdio and over HTTP.

mod batches;
mod checks;
mod memory;
pub mod message;
mod offer;
mod progress;
mod projects;
mod reply;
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
pub use offer::{Audience, Offer, Toolset};
use reply::Size;
use tool::Call;
pub use tool::{Pending, Tool};

/// What the tools work with.
pub struct Services {
    pub guard: Guard,
    /// The memory, or why there is none. Tools reach it through [`Call::claims`].
    pub claims: Result<Store, Error>,
    pub projects: workspace::Options,
    pub offer: Offer,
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
}

impl Server {
    /// Starts warming the interpreter if a tool will need it, without waiting for that.
    pub fn start(services: Services) -> Self {
        let services = Arc::new(services);
        if services.offer.has_checks() {
            let warming = services.clone();
            tokio::spawn(async move { warming.guard.warm().await });
        }
        Self {
            tools: services.offer.tools().into(),
            services,
        }
    }

    fn remembers(&self) -> bool {
        self.services.offer.has_memory()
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
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("claimcheck", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.services.offer.instructions())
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
            self.remembers()
                .then(memory::resource)
                .into_iter()
                .collect(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != memory::ALL || !self.remembers() {
            let known = if self.remembers() {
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
            size: Size::Whole,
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
            size: Size::Bounded,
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
