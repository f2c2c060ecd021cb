//! What the three clouds have in common when they are connected to.

use std::str::FromStr;
use std::sync::Arc;

use http::Uri;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{CredentialProvider, ObjectStore, RetryConfig};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::connector::Connector;
use super::keys::S3Keys;
use super::{azure, google, s3};
use crate::address::{Service, Site};
use crate::environment::Environment;
use crate::failure::{Failure, Result, causes};
use crate::transport::Transport;

pub(super) trait Store: ObjectStore + PaginatedListStore + MultipartStore {}

impl<T: ObjectStore + PaginatedListStore + MultipartStore> Store for T {}

#[derive(Clone)]
pub(super) struct Client {
    pub store: Arc<dyn Store>,
    pub region: Option<String>,
    pub is_anonymous: bool,
}

/// Where credentials come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identity {
    Anonymous,
    Configured,
    /// The role of this machine, if it is in that cloud and has one.
    Machine,
}

pub(crate) struct Context {
    pub environment: Environment,
    pub transport: Transport,
    /// By service. Outside a cloud the question takes a while, so it is asked once.
    has_role: [OnceCell<bool>; 3],
}

impl Context {
    pub fn new(environment: Environment, transport: Transport) -> Self {
        Self { environment, transport, has_role: Default::default() }
    }

    pub(super) async fn connect(
        &self,
        site: &Site,
        keys: &S3Keys,
        region: Option<String>,
    ) -> Result<Client> {
        match site.service {
            Service::S3 => s3::connect(self, &site.name, keys, region).await,
            Service::Google => google::connect(self, &site.name).await,
            Service::Azure => azure::connect(self, &site.name).await,
        }
    }

    pub(super) fn connector(&self) -> Connector {
        Connector(self.transport.clone())
    }

    /// The variables that start with `start` and that `object_store` knows.
    pub(super) fn settings<K: FromStr>(&self, start: &str) -> Result<Vec<(K, &str)>> {
        let known = self.environment.starting_with(start).filter_map(|(name, value)| {
            Some((name, name.to_ascii_lowercase().parse().ok()?, value))
        });
        let checked = known.map(|(name, key, value)| {
            if !is_sendable(name, value) {
                return Err(Failure::invalid(format!("{name} has a stray character in it")));
            }
            Ok((key, value))
        });
        checked.collect()
    }

    /// Builds a store that signs its requests, or else one that does not.
    pub(super) async fn client<S: Store, C>(
        &self,
        service: Service,
        identity: Identity,
        build: impl Fn(bool) -> object_store::Result<S>,
        credentials: impl Fn(&S) -> Arc<dyn CredentialProvider<Credential = C>>,
    ) -> Result<Client> {
        let client = |is_anonymous| {
            let store = build(is_anonymous).map_err(|error| self.misconfigured(service, &error))?;
            let provider = credentials(&store);
            Result::Ok((Client { store: Arc::new(store), region: None, is_anonymous }, provider))
        };
        if identity == Identity::Anonymous {
            return Ok(client(true)?.0);
        }
        let (signing, provider) = client(false)?;
        let fetch = || async { Ok(provider.get_credential().await.map(drop)?) };
        if identity == Identity::Configured {
            let fetched = self.transport.retries.run(fetch).await;
            return fetched.map(|()| signing).map_err(|failure| {
                let cause =
                    if failure.is_garbled() { "they cannot be read" } else { &failure.message };
                Failure::invalid(format!("cannot get the credentials that are configured: {cause}"))
            });
        }
        let patience = self.environment.seconds("DJ_SQL_STORE_ROLE_TIMEOUT", 2)?;
        let has_role = self.has_role[service as usize]
            .get_or_init(|| async { matches!(timeout(patience, fetch()).await, Ok(Ok(()))) });
        Ok(if *has_role.await { signing } else { client(true)?.0 })
    }

    /// The builder's complaint, with the names of variables in place of their values.
    fn misconfigured(&self, service: Service, error: &object_store::Error) -> Failure {
        let start = ["AWS_", "GOOGLE_", "AZURE_"][service as usize];
        let mut text = causes(error).take(2).last().map(ToString::to_string).unwrap_or_default();
        for (name, value) in self.environment.starting_with(start) {
            let shown = if value.len() < 8 { format!("\"{value}\"") } else { value.to_owned() };
            text = text.replace(&shown, name);
        }
        // What follows the first cause may quote a part of a key.
        let text = text.trim_start_matches("GCP credential error: ").split([':', '\n']).next();
        Failure::invalid(format!("the {start} variables are wrong: {}", text.unwrap_or_default()))
    }
}

/// `object_store` panics if it cannot put a setting in a URL or a header.
fn is_sendable(name: &str, value: &str) -> bool {
    if ["ENDPOINT", "_URL", "_URI", "_HOST"].iter().any(|word| name.contains(word)) {
        return [value, &format!("https://{value}")].iter().any(|url| url.parse::<Uri>().is_ok());
    }
    // Google's are paths and JSON.
    name.starts_with("GOOGLE_") || !value.contains(char::is_control)
}

pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}
