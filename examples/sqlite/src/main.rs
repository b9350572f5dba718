//! A table in SQLite as a dataset that resumes at its last key.
//!
//! `cargo run --manifest-path examples/sqlite/Cargo.toml`

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use rusqlite::{Connection, OpenFlags};
use tensorfeed::{BoxError, prelude::*};

/// A review's text and stars.
type Review = (String, i64);

/// The reviews in the order of their ids. The cursor is the last id that was read.
fn reviews(path: &Path, page_size: u32) -> rusqlite::Result<Dataset<Review>> {
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let database = Arc::new(Mutex::new(database));
    Ok(Dataset::from_pages(i64::MIN, move |after| {
        let database = database.clone();
        let query = move || page(&database.lock().expect("no query panics"), after, page_size);
        // A query blocks, so it gets a thread of its own.
        async move { tensorfeed::ok(tokio::task::spawn_blocking(query).await??) }
    }))
}

/// The reviews that follow the id `after`, and the last of their ids.
fn page(
    database: &Connection,
    after: i64,
    size: u32,
) -> rusqlite::Result<(Vec<Review>, Option<i64>)> {
    let mut query =
        database.prepare("SELECT id, text, stars FROM reviews WHERE id > ? ORDER BY id LIMIT ?")?;
    let (mut rows, mut reviews, mut last) = (query.query((after, size))?, Vec::new(), None);
    while let Some(row) = rows.next()? {
        last = Some(row.get("id")?);
        reviews.push((row.get("text")?, row.get("stars")?));
    }
    Ok((reviews, last))
}

fn fill(path: &Path, count: u32) -> rusqlite::Result<()> {
    let database = Connection::open(path)?;
    database
        .execute("CREATE TABLE reviews (id INTEGER PRIMARY KEY, text TEXT, stars INTEGER)", ())?;
    database.execute(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
         INSERT INTO reviews SELECT 3 * n, 'review ' || n, n % 5 + 1 FROM numbers",
        [count],
    )?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("reviews.db");
    fill(&path, 100_000)?;
    let train = || reviews(&path, 1_000).map(|rows| rows.shuffle(500, 7).batch(100));

    let mut batches = train()?;
    for _ in 0..900 {
        batches.try_next().await?;
    }
    let saved = batches.checkpoint()?;

    let resumed = train()?.resume(&saved).await?;
    let monitor = resumed.monitor();
    let rest = resumed.to_vec().await?;
    assert_eq!(rest, batches.to_vec().await?);
    let rows = monitor.stats().find("from_pages").map_or(0, |source| source.elements());
    println!("the last {} of 1000 batches took {rows} of 100000 rows", rest.len());
    Ok(())
}

#[tokio::test]
async fn the_table_passes_the_checker() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("reviews.db");
    fill(&path, 25)?;
    let expected = Vec::from_iter((1..=25).map(|n| (format!("review {n}"), n % 5 + 1)));
    assert_eq!(reviews(&path, 4)?.to_vec().await?, expected);
    tensorfeed::testing::check_source(|| reviews(&path, 4).unwrap()).await;
    Ok(())
}
