//! Checks an issuer's JWT access tokens, as an OAuth resource server.

use axum::http::Uri;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::issuer::{Issuer, Key, Keys};
use super::{Identity, signatures};
use crate::http::refusal::Refusal;
use crate::http::settings::Authentication;

const CLOCK_SKEW_SECONDS: u64 = 5;

pub struct OAuth {
    issuer: Issuer,
    rules: Validation,
    pub scope: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(default)]
    sub: String,
    /// Issuers differ in the name, and in whether it is text or a list.
    #[serde(default)]
    scope: Value,
    #[serde(default)]
    scp: Value,
}

impl OAuth {
    pub fn new(given: &Authentication, resource: &Uri) -> Option<Self> {
        let issuer = given.oauth_issuer.as_ref()?;
        signatures::install();
        let mut rules = Validation::default();
        rules.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        rules.set_issuer(&[issuer]);
        rules.set_audience(&[given
            .oauth_audience
            .clone()
            .unwrap_or_else(|| resource.to_string())]);
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        Some(Self {
            issuer: Issuer::follow(issuer.clone()),
            rules,
            scope: given.oauth_scope.clone(),
        })
    }

    pub fn metadata(&self, resource: &Uri) -> Value {
        let mut metadata = json!({
            "resource": resource.to_string(),
            "resource_name": "claimcheck",
            "authorization_servers": [self.issuer.url],
            "bearer_methods_supported": ["header"],
        });
        if let Some(scope) = &self.scope {
            metadata["scopes_supported"] = json!([scope]);
        }
        metadata
    }

    pub async fn identify(&self, token: &str) -> Result<Identity, Refusal> {
        let header = jsonwebtoken::decode_header(token).ok();
        let header = header
            .filter(|it| it.alg.family() != AlgorithmFamily::Hmac && it.crit.is_none())
            .ok_or_else(|| {
                Refusal::unauthorized(
                    "the token is not known, nor a JWT signed with an accepted algorithm",
                )
            })?;
        let claims = match self.decode(token, &header, &self.issuer.keys()) {
            Some(claims) => claims,
            None => self
                .decode(token, &header, &self.issuer.fresh_keys().await?)
                .unwrap_or_else(|| Err(unsigned())),
        }?;
        if claims.sub.is_empty() {
            return Err(Refusal::unauthorized("the token has no `sub` claim"));
        }
        if let Some(scope) = self.scope.as_ref().filter(|scope| !claims.grants(scope)) {
            return Err(Refusal::forbidden(format!(
                "the token lacks the scope {scope}"
            )));
        }
        let subject = Sha256::digest([&*self.issuer.url, &claims.sub].join("\0"));
        Ok(Identity::Tenant(
            format!("oauth-{}", hex::encode(subject)).into(),
        ))
    }

    /// None if the token may be signed with a key that is newer than `keys`.
    fn decode(&self, token: &str, header: &Header, keys: &Keys) -> Option<Result<Claims, Refusal>> {
        let mut rules = self.rules.clone();
        rules.algorithms = vec![header.alg];
        let is_candidate = |key: &&Key| header.kid.is_none() || key.id == header.kid;
        let candidates = keys.iter().filter(is_candidate);
        for key in candidates.clone().filter(|key| key.signs_with(header.alg)) {
            match jsonwebtoken::decode(token, &key.public, &rules) {
                Ok(decoded) => return Some(Ok(decoded.claims)),
                Err(fault) if *fault.kind() == ErrorKind::InvalidSignature => {}
                Err(fault) => return Some(Err(explain(fault.kind()))),
            }
        }
        // If the token names a key that we have, fetching the keys again would not help.
        let names_known_key = header.kid.is_some() && candidates.count() > 0;
        names_known_key.then(|| Err(unsigned()))
    }
}

impl Claims {
    fn grants(&self, wanted: &str) -> bool {
        [&self.scope, &self.scp]
            .into_iter()
            .any(|scopes| match scopes {
                Value::String(scopes) => scopes.split(' ').any(|scope| scope == wanted),
                Value::Array(scopes) => scopes.iter().any(|scope| scope == wanted),
                _ => false,
            })
    }
}

fn unsigned() -> Refusal {
    Refusal::unauthorized("the token is not signed by any of the issuer's keys")
}

fn explain(fault: &ErrorKind) -> Refusal {
    Refusal::unauthorized(match fault {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::MissingRequiredClaim(name) => format!("the token has no `{name}` claim"),
        _ => "the token is malformed".to_owned(),
    })
}
