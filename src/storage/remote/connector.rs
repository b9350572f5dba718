//! Stands between object_store and the network, to see each response before object_store does.

use std::{io, time::Duration};

use http::{HeaderMap, StatusCode, header};
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpService, ReqwestConnector,
    },
};

use super::refusal::{Refusal, text};

const AWS_METADATA: &str = "x-aws-ec2-metadata-token-ttl-seconds";
/// The header that marks the first request to each cloud's metadata service, and how many seconds
/// that may take. AWS answers from the machine itself, and the others ask a server in their turn.
const METADATA_PATIENCE: [(&str, u64); 3] =
    [(AWS_METADATA, 2), ("metadata-flavor", 5), ("metadata", 10)];

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Service(HttpClient);

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let headers = request.headers();
        let metadata = METADATA_PATIENCE.into_iter().find(|(name, _)| headers.contains_key(*name));
        let last_wanted = text(headers, header::RANGE)
            .and_then(|range| range.strip_prefix("bytes=0-")?.parse::<u64>().ok());

        let response = self.0.execute(request);
        let mut response = match metadata {
            None => response.await?,
            Some((_, seconds)) => tokio::time::timeout(Duration::from_secs(seconds), response)
                .await
                .map_err(|_| {
                    let silent = io::Error::other("the machine's metadata service is silent");
                    HttpError::new(HttpErrorKind::Timeout, silent)
                })??,
        };
        match (response.status(), metadata) {
            // object_store has to see this one, for AWS_IMDSV1_FALLBACK.
            (StatusCode::FORBIDDEN, Some((AWS_METADATA, _))) => {}
            (status, _) if status.is_success() => {
                drop_unreadable(response.headers_mut());
                if let (StatusCode::OK, Some(last)) = (status, last_wanted) {
                    mark_as_range(&mut response, last);
                }
            }
            _ => {
                let refusal = Refusal::read(response).await;
                // The kind decides whether object_store sends a write again.
                let kind = match refusal.is_passing() {
                    true => HttpErrorKind::Request,
                    false => HttpErrorKind::Unknown,
                };
                return Err(HttpError::new(kind, refusal));
            }
        }
        Ok(response)
    }
}

/// object_store fails on an object's metadata unless it is ASCII, and we use none of it.
fn drop_unreadable(headers: &mut HeaderMap) {
    let unreadable = headers.iter().filter(|(_, value)| value.to_str().is_err());
    for name in unreadable.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// Some servers answer 200 to a range that covers the whole object, where object_store wants 206.
fn mark_as_range(response: &mut HttpResponse, last_wanted: u64) {
    let size = text(response.headers(), header::CONTENT_LENGTH).and_then(|n| n.parse::<u64>().ok());
    if let Some(last) = size.and_then(|size| size.checked_sub(1))
        && last <= last_wanted
        && let Ok(range) = format!("bytes 0-{last}/{}", last + 1).parse()
    {
        *response.status_mut() = StatusCode::PARTIAL_CONTENT;
        response.headers_mut().insert(header::CONTENT_RANGE, range);
    }
}
