//! A training service: it reads shards from a bucket, reports over HTTP and survives restarts.
//!
//! `docs/service.md` shows how to run it.

mod data;
mod http;
mod job;
mod model;
mod snapshot;
mod tensor;

use std::{io, net::SocketAddr};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::job::Job;

/// Trains a classifier of 8x8 digits. Each location is a path or a URL such as s3://bucket/key.
#[derive(Parser)]
enum Command {
    /// Turns a CSV file of digits into TFRecord shards.
    Prepare {
        /// Rows of 64 pixels from 0 to 16 and then a label, with no header.
        csv: String,
        /// The shards are named STEM-00000.tfrecord and so on.
        stem: String,
    },
    /// Trains until the last epoch ends or it is told to stop. Run it again to go on.
    Train {
        #[command(flatten)]
        settings: job::Settings,
        /// Where to serve HTTP. There is no authentication, so keep it off public networks.
        #[arg(long, default_value = "127.0.0.1:8080")]
        listen: SocketAddr,
    },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Prepare { csv, stem } => {
            for shard in data::prepare(&csv, &stem).await? {
                println!("{shard}");
            }
            Ok(())
        }
        Command::Train { settings, listen } => train(settings, listen).await,
    }
}

async fn train(settings: job::Settings, listen: SocketAddr) -> Result<()> {
    let stop = CancellationToken::new();
    cancel_on_signal(stop.clone()).context("cannot handle signals")?;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    println!("listening on http://{}", listener.local_addr()?);

    let job = Job::new(settings);
    let progress = job.progress();
    let routes = http::routes(job.progress(), job.monitor(), stop.clone());
    // The server outlives the signal, so that it still answers during the last save.
    http::serve_during(listener, routes, job.run(&stop)).await?;
    println!("{}", serde_json::to_string(&*progress.borrow())?);
    Ok(())
}

/// Installs the handlers before it returns, so that no early signal ends the process.
#[cfg(unix)]
fn cancel_on_signal(stop: CancellationToken) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => stop.cancel(),
            _ = interrupt.recv() => stop.cancel(),
        }
    });
    Ok(())
}

#[cfg(windows)]
fn cancel_on_signal(stop: CancellationToken) -> io::Result<()> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    tokio::spawn(async move {
        interrupt.recv().await;
        stop.cancel();
    });
    Ok(())
}
