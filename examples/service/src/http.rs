//! What the service shows of its job, and the route that stops it.

use std::{future::ready, time::Duration};

use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use tensorfeed::Monitor;
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::job::Progress;

/// How long open requests may keep the process after the job has ended.
const GRACE: Duration = Duration::from_secs(2);

/// No handler waits for the job, so all answer during a long step or save.
pub fn routes(
    progress: watch::Receiver<Progress>,
    monitor: Monitor,
    stop: CancellationToken,
) -> Router {
    let tree = monitor.clone();
    let cancel = move || {
        stop.cancel();
        ready(StatusCode::ACCEPTED)
    };
    Router::new()
        .route("/progress", get(move || ready(Json(progress.borrow().clone()))))
        .route("/stats", get(move || ready(Json(monitor.stats()))))
        .route("/stats.txt", get(move || ready(format!("{}\n", tree.stats()))))
        .route("/stop", post(cancel))
}

/// Serves `routes` for as long as `job` runs.
pub async fn serve_during<T>(
    listener: TcpListener,
    routes: Router,
    job: impl Future<Output = T>,
) -> T {
    let ended = CancellationToken::new();
    let server =
        axum::serve(listener, routes).with_graceful_shutdown(ended.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    let outcome = job.await;
    ended.cancel();
    // The job's work is saved, so a client that never finishes its request is no failure.
    timeout(GRACE, server).await.ok();
    outcome
}
