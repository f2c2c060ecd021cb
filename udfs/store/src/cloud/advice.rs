//! What to do about a bucket's refusal.

use crate::address::Service;
use crate::failure::Failure;

pub(super) fn advise(failure: Failure, service: Service, is_anonymous: bool) -> Failure {
    let variables = match service {
        Service::S3 => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
        Service::Google => "GOOGLE_APPLICATION_CREDENTIALS",
        Service::Azure => "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
    };
    let message = match (failure.status(), failure.code()) {
        _ if failure.is_absence() => "there is no such object".to_owned(),
        (_, "NoSuchBucket") => "there is no such bucket. Check its name and the endpoint.".into(),
        (_, "ContainerNotFound") => "there is no such container in this account".into(),
        (_, "NoSuchUpload") => "the server has dropped the upload. Run the job again.".into(),
        (_, "RequestTimeTooSkewed") => {
            "the server refuses this machine's time. Set the clock.".into()
        }
        (_, "InvalidObjectState" | "BlobArchived") => "it is archived. Restore it first.".into(),
        (_, "ExpiredToken") => "the credentials have expired. Renew them.".into(),
        (301 | 307, _) | (_, "AuthorizationHeaderMalformed") if service == Service::S3 => {
            "the bucket is in another region. Set AWS_REGION to it.".into()
        }
        (401 | 403, _) | (_, "ResourceNotFound") if is_anonymous => {
            format!("access is denied, and no credentials were found. Set {variables}.")
        }
        (401 | 403, _) | (_, "InvalidToken") => {
            format!("access is denied: {failure}. Check {variables}, and what they permit.")
        }
        _ => return failure,
    };
    failure.saying(message)
}
