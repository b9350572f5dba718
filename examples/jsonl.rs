//! Reads reviews from JSON Lines into a serde type.
//!
//! `cargo run --example jsonl [FILE]`. With no file, it writes and reads a small sample.

use std::{path::PathBuf, process::ExitCode};

use serde::Deserialize;
use tensorfeed::{BoxError, jsonl};

const SAMPLE: &str = r#"{"id": 1, "text": "A fine café", "score": 0.5, "reply": null}
{"id": 2, "text": "Dull", "score": -2}
{"id": 3, "text": "It's good", "score": 1.25, "reply": "Thank you"}
"#;

#[derive(Deserialize)]
struct Review {
    id: u64,
    text: String,
    score: f32,
    reply: Option<String>,
}

async fn print_reviews(path: PathBuf) -> tensorfeed::Result<()> {
    let mut reviews = jsonl::read::<Review>(path);
    let mut count = 0;
    while let Some(Review { id, text, score, reply }) = reviews.try_next().await? {
        println!("{id}: {text:?}, score {score}, reply {reply:?}");
        count += 1;
    }
    println!("{count} reviews");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    let folder = tempfile::tempdir()?;
    let sample = folder.path().join("reviews.jsonl");
    std::fs::write(&sample, SAMPLE)?;

    if let Err(error) =
        print_reviews(std::env::args_os().nth(1).map_or(sample, PathBuf::from)).await
    {
        eprintln!("{error}");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
