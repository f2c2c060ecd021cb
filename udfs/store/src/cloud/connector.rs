//! Sends the requests of `object_store` through the crate's own transport.

use std::fmt;

use async_trait::async_trait;
use futures::stream;
use http::header::AUTHORIZATION;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use url::Url;

use crate::failure::Failure;
use crate::transport::Transport;

#[derive(Clone)]
pub(super) struct Connector(pub Transport);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Connector {
    /// A refusal is an error here, since `object_store` would keep only the text of it.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (mut head, body) = request.into_parts();
        // `object_store` sends this in an unsigned write to Google.
        if head.headers.get(AUTHORIZATION).is_some_and(|value| value == "Bearer ") {
            head.headers.remove(AUTHORIZATION);
        }
        let url = Url::parse(&head.uri.to_string()).map_err(|_| wrap(Failure::garbled()))?;
        let body = body.collect().await?.to_bytes();
        let reply = self.0.send(head.method, url, head.headers, body).await.map_err(wrap)?;
        let reply = reply.success().await.map_err(wrap)?;
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        // `object_store` cannot read an object that has other letters than ASCII in its metadata.
        let odd = headers.iter().filter(|(_, value)| value.to_str().is_err());
        for name in Vec::from_iter(odd.map(|(name, _)| name.clone())) {
            headers.remove(name);
        }
        let frames = stream::try_unfold(reply, |mut reply| async {
            Ok(reply.chunk().await.map_err(wrap)?.map(|chunk| (Frame::data(chunk), reply)))
        });
        let mut response = HttpResponse::new(HttpResponseBody::new(StreamBody::new(frames)));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn wrap(failure: Failure) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, failure)
}

impl fmt::Debug for Connector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Connector")
    }
}
