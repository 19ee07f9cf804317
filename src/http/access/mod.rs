//! Who is calling, and whether they may.

mod issuer;
mod local;
mod oauth;
mod signatures;
mod tokens;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use serde_json::Value;

use super::connections::Connection;
use super::refusal::Refusal;
use super::settings::{Settings, is_loopback, origin_of};
use crate::common::error::{Context, Error, Result};
use oauth::OAuth;
use tokens::Tokens;

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const ADD_A_TOKEN: &str = "Set CLAIMCHECK_TOKEN to a secret, such as the output of `openssl rand -hex 32`, or give \
    --tokens or --oauth-issuer";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    /// Whoever runs the service: the local user, or the holder of `CLAIMCHECK_TOKEN`.
    Operator,
    /// Anyone else, by a name that is safe in a path and in a log.
    Tenant(Arc<str>),
}

impl Identity {
    pub fn name(&self) -> &str {
        match self {
            Self::Operator => "operator",
            Self::Tenant(name) => name,
        }
    }
}

pub struct Access {
    /// None if there is no authentication.
    tokens: Option<Tokens>,
    oauth: Option<OAuth>,
    /// The URL that clients know the endpoint by.
    resource: Uri,
    origins: Vec<String>,
    challenges: bool,
    pub has_tenants: bool,
}

/// Refuses settings that would let strangers in. It comes before anything listens.
pub fn check_exposure(settings: &Settings, has_token: bool) -> Result<()> {
    let Settings {
        bind,
        public_url,
        authentication,
        ..
    } = settings;
    let is_open =
        !has_token && authentication.tokens.is_none() && authentication.oauth_issuer.is_none();
    let is_exposed = !bind.ip().is_loopback();
    let problem = if is_open && is_exposed {
        format!("{bind} is not a loopback address, and no authentication is set. {ADD_A_TOKEN}")
    } else if is_open && public_url.is_some() {
        format!("--public-url needs authentication. {ADD_A_TOKEN}")
    } else if is_exposed && public_url.is_none() && authentication.oauth_issuer.is_some() {
        "--oauth-issuer needs --public-url, the URL that clients ask for a token to".into()
    } else {
        return Ok(());
    };
    Err(Error::Refused(problem))
}

impl Access {
    pub fn new(settings: &Settings, token: Option<String>, address: SocketAddr) -> Result<Self> {
        let given = &settings.authentication;
        let url = |host: String| {
            format!("http://{host}/mcp")
                .parse::<Uri>()
                .or_fail("cannot name the endpoint")
        };
        let resource = settings
            .public_url
            .clone()
            .map_or_else(|| url(address.to_string()), Ok)?;
        let has_tenants = given.tokens.is_some() || given.oauth_issuer.is_some();
        let tokens = (has_tenants || token.is_some())
            .then(|| Tokens::new(token, given.tokens.clone()))
            .transpose()?;
        let mut origins = vec![origin_of(&resource)];
        if settings.public_url.is_none() {
            origins.push(origin_of(&url(format!("localhost:{}", address.port()))?));
        }
        Ok(Self {
            tokens,
            oauth: OAuth::new(given, &resource),
            origins,
            resource,
            challenges: !given.no_www_authenticate,
            has_tenants,
        })
    }

    /// RFC 9728, if there is an issuer.
    pub fn metadata(&self) -> Option<Value> {
        self.oauth
            .as_ref()
            .map(|oauth| oauth.metadata(&self.resource))
    }

    pub async fn identify(
        &self,
        connection: &Connection,
        headers: &HeaderMap,
    ) -> Result<Identity, Refusal> {
        self.check_origin(headers)?;
        let Some(tokens) = &self.tokens else {
            return check_direct(connection, headers).map(|()| Identity::Operator);
        };
        let Some(token) = bearer(headers) else {
            return Err(self.challenged(
                Refusal::unauthorized("send a token, as `Authorization: Bearer TOKEN`"),
                None,
            ));
        };
        let found = match (tokens.identify(token), &self.oauth) {
            (Some(identity), _) => Ok(identity),
            (None, Some(oauth)) => oauth.identify(token).await,
            (None, None) => Err(Refusal::unauthorized("the token is not known")),
        };
        found.map_err(|refusal| match refusal.status {
            StatusCode::UNAUTHORIZED => self.challenged(refusal, Some("invalid_token")),
            StatusCode::FORBIDDEN => self.challenged(refusal, Some("insufficient_scope")),
            _ => refusal,
        })
    }

    /// A browser names the page that made a request, and only our own pages may.
    fn check_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        for origin in headers.get_all(ORIGIN) {
            if !self.origins.iter().any(|ours| origin == ours) {
                return Err(Refusal::forbidden(
                    "the request comes from a foreign Origin",
                ));
            }
        }
        Ok(())
    }

    /// Adds the `WWW-Authenticate` header, which tells a client how to get a token.
    fn challenged(&self, refusal: Refusal, error: Option<&str>) -> Refusal {
        let metadata = format!(
            "{}{METADATA_PATH}{}",
            origin_of(&self.resource),
            self.resource.path()
        );
        let parameters = [
            ("realm", Some("claimcheck")),
            ("error", error),
            (
                "scope",
                self.oauth.as_ref().and_then(|oauth| oauth.scope.as_deref()),
            ),
            ("resource_metadata", self.oauth.as_ref().map(|_| &*metadata)),
        ];
        let parameters: Vec<_> = parameters
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}=\"{}\"", value?)))
            .collect();
        let challenge = HeaderValue::try_from(format!("Bearer {}", parameters.join(", "))).ok();
        Refusal {
            challenge: challenge.filter(|_| self.challenges),
            ..refusal
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let (scheme, token) = values.next()?.to_str().ok()?.split_once(' ')?;
    (scheme.eq_ignore_ascii_case("bearer") && values.next().is_none()).then(|| token.trim())
}

/// Without authentication, a proxy, a tunnel, a web page or another user would act with this user's rights.
fn check_direct(connection: &Connection, headers: &HeaderMap) -> Result<(), Refusal> {
    let is_ours = |host: &HeaderValue| {
        Authority::try_from(host.as_bytes()).is_ok_and(|it| is_loopback(it.host()))
    };
    let is_forwarding = |name: &str| {
        name.contains("forwarded")
            || name.ends_with("-ip")
            || name == "via"
            || name.starts_with("tailscale-")
    };
    let cause = if !headers.contains_key(HOST) || !headers.get_all(HOST).iter().all(is_ours) {
        "the request names a foreign Host".into()
    } else if headers.keys().any(|name| is_forwarding(name.as_str())) {
        "the request came through a proxy".into()
    } else if connection.is_known() {
        return Ok(());
    } else {
        match local::is_trusted(connection.ends) {
            Ok(true) => return Ok(()),
            Ok(false) => "the connection belongs to another user".into(),
            Err(cause) => format!("the kernel does not say whose connection this is ({cause})"),
        }
    };
    Err(Refusal::forbidden(format!(
        "{cause}, and this server has no authentication. {ADD_A_TOKEN}"
    )))
}
