//! Connects to Azure Blob Storage.

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::client::{Client, Context, Identity, no_retries};
use crate::address::Service;
use crate::environment::endpoint;
use crate::failure::{Failure, Result};

/// `container` may be `CONTAINER@ACCOUNT.dfs.core.windows.net`.
pub(super) async fn connect(context: &Context, container: &str) -> Result<Client> {
    let environment = &context.environment;
    let mut builder = MicrosoftAzureBuilder::new();
    if let Some(url) = environment.get("IDENTITY_ENDPOINT") {
        builder = builder.with_msi_endpoint(endpoint("IDENTITY_ENDPOINT", url)?);
    }
    for (key, value) in context.settings("AZURE_")? {
        builder = match key {
            Key::Endpoint => builder.with_endpoint(endpoint("AZURE_STORAGE_ENDPOINT", value)?),
            _ => builder.with_config(key, value),
        };
    }
    let has = |key: &Key| builder.get_config_value(key).is_some();
    let is_emulator = environment.is_on("AZURE_STORAGE_USE_EMULATOR");
    if !has(&Key::AccountName) && !container.contains('@') && !is_emulator {
        return Err(Failure::invalid("no account is named. Set AZURE_STORAGE_ACCOUNT_NAME."));
    }
    let secrets = [Key::AccessKey, Key::SasKey, Key::Token, Key::ClientSecret];
    let identity = if environment.is_on("AZURE_SKIP_SIGNATURE") {
        Identity::Anonymous
    } else if secrets.iter().chain(&[Key::FederatedTokenFile, Key::FabricSessionToken]).any(has)
        || environment.is_on("AZURE_USE_AZURE_CLI")
        || is_emulator
    {
        Identity::Configured
    } else {
        Identity::Machine
    };
    let builder = builder.with_url(format!("az://{container}")).with_retry(no_retries());
    let builder = builder.with_http_connector(context.connector());
    let build = |is_anonymous| builder.clone().with_skip_signature(is_anonymous).build();
    context.client(Service::Azure, identity, build, |store| store.credentials().clone()).await
}
