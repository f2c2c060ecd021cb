//! Connects to Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::client::{Client, Context, Identity, no_retries};
use crate::address::Service;
use crate::environment::endpoint;
use crate::failure::Result;

const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

pub(super) async fn connect(context: &Context, bucket: &str) -> Result<Client> {
    let environment = &context.environment;
    let mut builder = GoogleCloudStorageBuilder::new();
    if let Some(login) = environment.in_home(GCLOUD_LOGIN).filter(|path| path.exists()) {
        builder = builder.with_application_credentials(login.to_string_lossy());
    }
    for (key, value) in context.settings("GOOGLE_")? {
        builder = builder.with_config(key, value);
    }
    if let Some(url) = environment.get("GOOGLE_BASE_URL") {
        builder = builder.with_base_url(&endpoint("GOOGLE_BASE_URL", url)?);
    }
    let sources = [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials];
    let identity = if environment.is_on("GOOGLE_SKIP_SIGNATURE") {
        Identity::Anonymous
    } else if sources.iter().any(|key| builder.get_config_value(key).is_some()) {
        Identity::Configured
    } else {
        Identity::Machine
    };
    let builder = builder.with_bucket_name(bucket).with_retry(no_retries());
    let build = |is_anonymous| {
        let builder = builder.clone().with_http_connector(context.connector());
        let nobody = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
        if is_anonymous { builder.with_credentials(Arc::new(nobody)) } else { builder }.build()
    };
    context.client(Service::Google, identity, build, |store| store.credentials().clone()).await
}
