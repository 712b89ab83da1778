//! Each service's own MCP servers, unmodified, behind the proxy. No test reaches a live service.

mod github;
mod notion;
mod slack;
mod stripe;
