//! Connects to S3, or to a server that speaks its protocol.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::client::{Client, Context, Identity, no_retries};
use super::keys::S3Keys;
use super::profile;
use crate::address::Service;
use crate::environment::{Environment, endpoint};
use crate::failure::{Failure, Result, is_region};

/// Each of these names a role that is not the machine's.
const ROLES: [&str; 3] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];
const METADATA: [&str; 2] = ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"];

/// `region` is where the server has said that the bucket is.
pub(super) async fn connect(
    context: &Context,
    bucket: &str,
    given: &S3Keys,
    region: Option<String>,
) -> Result<Client> {
    let environment = &context.environment;
    let keys = choose(environment, given)?;
    let region = region.or(keys.aws_region).unwrap_or_else(|| "us-east-1".to_owned());
    if !is_region(&region) {
        return Err(Failure::invalid("AWS_REGION or aws_region is not the name of a region"));
    }
    let mut builder = AmazonS3Builder::new();
    for (key, value) in context.settings("AWS_")? {
        let chosen = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token, Key::S3Endpoint];
        if !chosen.contains(&key) {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(url) = keys.endpoint_url {
        builder = builder.with_endpoint(endpoint("AWS_ENDPOINT_URL or endpoint_url", &url)?);
    }
    if let Some(url) = environment.first(&METADATA) {
        builder = builder.with_metadata_endpoint(endpoint(METADATA[0], url)?);
    }
    let identity = if environment.is_on("AWS_SKIP_SIGNATURE") {
        Identity::Anonymous
    } else if let (Some(id), Some(secret)) = (keys.aws_access_key_id, keys.aws_secret_access_key) {
        builder = builder.with_access_key_id(header_safe(id)?).with_secret_access_key(secret);
        if let Some(token) = keys.aws_session_token {
            builder = builder.with_token(header_safe(token)?);
        }
        Identity::Configured
    } else if environment.first(&ROLES).is_some() {
        Identity::Configured
    } else if environment.is_on("AWS_EC2_METADATA_DISABLED") {
        Identity::Anonymous
    } else {
        Identity::Machine
    };
    let builder = builder.with_bucket_name(bucket).with_region(&region).with_retry(no_retries());
    let builder = builder.with_http_connector(context.connector());
    let build = |is_anonymous| builder.clone().with_skip_signature(is_anonymous).build();
    let client = context.client(Service::S3, identity, build, |store| store.credentials().clone());
    Ok(Client { region: Some(region), ..client.await? })
}

/// Takes a key, its secret and its token from one place, the first that has them.
fn choose(environment: &Environment, given: &S3Keys) -> Result<S3Keys> {
    let variable = |names: &[&str]| environment.first(names).map(str::to_owned);
    let exported = S3Keys {
        aws_access_key_id: variable(&["AWS_ACCESS_KEY_ID"]),
        aws_secret_access_key: variable(&["AWS_SECRET_ACCESS_KEY"]),
        aws_session_token: variable(&["AWS_SESSION_TOKEN"]),
        aws_region: variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
        endpoint_url: variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]),
    };
    let (given, saved) = (given.trimmed(), profile::read(environment).trimmed());
    let places = [&exported, &given, &saved];
    let halves =
        |keys: &S3Keys| keys.aws_access_key_id.iter().chain(&keys.aws_secret_access_key).count();
    // AWS's own tools put a role that the environment names before a profile that it does not.
    let has_role = environment.first(&ROLES).is_some();
    let count = if has_role && environment.get("AWS_PROFILE").is_none() { 2 } else { 3 };
    let credentials = match places[..count].iter().find(|keys| halves(keys) == 2) {
        Some(keys) => (*keys).clone(),
        None if has_role || environment.is_on("AWS_SKIP_SIGNATURE") => S3Keys::default(),
        None if places.iter().any(|keys| halves(keys) == 1) => {
            return Err(Failure::invalid(
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be given together, in the \
                 environment, the recipe or a profile",
            ));
        }
        None if environment.get("AWS_PROFILE").is_some() => {
            return Err(Failure::invalid(
                "the profile that AWS_PROFILE names is missing or has no keys. For single sign-on \
                 or a role, use `aws configure export-credentials --format env`.",
            ));
        }
        None => S3Keys::default(),
    };
    Ok(S3Keys {
        aws_region: places.iter().find_map(|keys| keys.aws_region.clone()),
        endpoint_url: given.endpoint_url.or(exported.endpoint_url).or(saved.endpoint_url),
        ..credentials
    })
}

fn header_safe(text: String) -> Result<String> {
    if !text.bytes().all(|it| it.is_ascii_graphic()) {
        return Err(Failure::invalid(
            "the access key or session token has a stray character in it",
        ));
    }
    Ok(text)
}
