//! Keeps up with an issuer's signing keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::Uri;
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::common::error::{Context, Error, Result};
use crate::common::threads::off_thread;
use crate::http::refusal::Refusal;
use crate::http::settings::{is_loopback, origin_of};

/// A key that the issuer withdraws is trusted for this long at most.
const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// Tokens with unknown keys cannot make the issuer be asked more often than this.
const COOL_DOWN: Duration = Duration::from_secs(1);
/// How long keys outlast an issuer that is down.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const TIMEOUT: Duration = Duration::from_secs(4);
const MOST_BYTES: u64 = 1 << 20;

pub type Keys = Arc<[Key]>;

pub struct Key {
    pub id: Option<String>,
    pub public: DecodingKey,
    algorithm: Option<KeyAlgorithm>,
}

pub struct Issuer {
    pub url: String,
    known: watch::Receiver<Known>,
    wanted: Arc<Notify>,
}

#[derive(Default)]
struct Known {
    keys: Keys,
    /// When the last fetch began.
    asked: Option<Instant>,
    /// When the last fetch that succeeded began.
    answered: Option<Instant>,
}

impl Known {
    fn update(&mut self, asked: Instant, fetched: Result<Keys>) {
        self.asked = Some(asked);
        match fetched {
            Ok(keys) => {
                self.keys = keys;
                self.answered = Some(asked);
            }
            Err(fault) => {
                tracing::warn!(%fault, "cannot fetch the issuer's keys");
                if self.answered.is_some_and(|at| at.elapsed() > LIFETIME) {
                    self.keys = Keys::default();
                }
            }
        }
    }
}

impl Key {
    /// None for an encryption key, or a kind that is not supported.
    fn new(jwk: Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let public = DecodingKey::from_jwk(&jwk).ok()?;
        let signs = jwk
            .common
            .public_key_use
            .is_none_or(|purpose| purpose == PublicKeyUse::Signature);
        signs.then_some(Self {
            id: jwk.common.key_id,
            public,
            algorithm: jwk.common.key_algorithm,
        })
    }

    pub fn signs_with(&self, algorithm: Algorithm) -> bool {
        self.public.family() == algorithm.family()
            && self.algorithm.is_none_or(|only| only == algorithm.into())
    }
}

impl Issuer {
    /// Starts fetching keys, without waiting for them.
    pub fn follow(url: String) -> Self {
        let (sender, known) = watch::channel(Known::default());
        let wanted = Arc::new(Notify::new());
        tokio::spawn(refresh(url.clone(), sender, wanted.clone()));
        Self { url, known, wanted }
    }

    pub fn keys(&self) -> Keys {
        self.known.borrow().keys.clone()
    }

    /// The keys as of now. Callers that ask together share one fetch.
    pub async fn fresh_keys(&self) -> Result<Keys, Refusal> {
        let now = Some(Instant::now());
        self.wanted.notify_one();
        match self
            .known
            .clone()
            .wait_for(|known| known.asked >= now)
            .await
        {
            Ok(known) if known.answered >= now => Ok(known.keys.clone()),
            _ => Err(Refusal::unavailable(
                "the issuer's keys cannot be fetched, so the token cannot be checked",
            )),
        }
    }
}

async fn refresh(issuer: String, known: watch::Sender<Known>, wanted: Arc<Notify>) {
    loop {
        let asked = Instant::now();
        let url = issuer.clone();
        let fetched = off_thread(move || fetch_keys(&url)).await;
        known.send_modify(|known| known.update(asked, fetched));
        tokio::time::sleep(COOL_DOWN).await;
        let _ = tokio::time::timeout(REFRESH_EVERY, wanted.notified()).await;
    }
}

fn fetch_keys(issuer: &str) -> Result<Keys> {
    #[derive(Deserialize)]
    struct Metadata {
        issuer: String,
        jwks_uri: String,
    }
    #[derive(Deserialize)]
    struct KeySet {
        keys: Vec<Value>,
    }

    let url: Uri = issuer.parse().or_fail(issuer)?;
    let (origin, path) = (origin_of(&url), url.path().trim_end_matches('/'));
    let agent = agent(url.host().is_some_and(is_loopback));
    // OpenID Connect and RFC 8414 each have a place for the issuer's metadata.
    let openid = format!("{origin}{path}/.well-known/openid-configuration");
    let oauth = format!("{origin}/.well-known/oauth-authorization-server{path}");
    let metadata: Metadata = get(&agent, &openid).or_else(|_| get(&agent, &oauth))?;
    if metadata.issuer != issuer {
        return Err(Error::Failed(format!(
            "it calls itself {}. Give exactly that to --oauth-issuer",
            metadata.issuer
        )));
    }
    Ok(get::<KeySet>(&agent, &metadata.jwks_uri)?
        .keys
        .into_iter()
        .filter_map(Key::new)
        .collect())
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but only public keys cross this connection"
)]
fn agent(is_local: bool) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(TIMEOUT));
    if is_local {
        config.proxy(None)
    } else {
        config.https_only(true)
    }
    .build()
    .into()
}

fn get<T: DeserializeOwned>(agent: &Agent, url: &str) -> Result<T> {
    let mut response = agent.get(url).call().or_fail(url)?;
    let body = response.body_mut().with_config().limit(MOST_BYTES);
    serde_json::from_slice(&body.read_to_vec().or_fail(url)?).or_fail(url)
}
