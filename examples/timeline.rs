//! Records a pipeline's `tracing` spans as a timeline that Perfetto opens, and prints its stats.
//!
//! ```sh
//! cargo run --release --example timeline -- trace.json
//! ```

use std::time::Duration;

use tensorfeed::{BoxError, prelude::*};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan};
use tracing_subscriber::{
    fmt::{FormattedFields, format::DefaultFields},
    prelude::*,
    registry::LookupSpan,
};

/// Names each span after its stage, as in `work stage="par_map"`.
fn name<S>(item: &EventOrSpan<'_, '_, S>) -> String
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    match item {
        EventOrSpan::Event(event) => event.metadata().name().to_owned(),
        EventOrSpan::Span(span) => {
            match span.extensions().get::<FormattedFields<DefaultFields>>() {
                Some(fields) => format!("{} {fields}", span.name()),
                None => span.name().to_owned(),
            }
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let path = std::env::args_os()
        .nth(1)
        .map_or_else(|| std::env::temp_dir().join("trace.json"), Into::into);
    let file = std::fs::File::create(&path)?;
    let (timeline, flush) = ChromeLayerBuilder::new().writer(file).name_fn(Box::new(name)).build();
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_ansi(false))
        .with(timeline)
        .init();

    let slow = |x| {
        std::thread::sleep(Duration::from_millis(2));
        x
    };
    let mut batches = Dataset::range(0..400).shuffle(100, 7).par_map(2, slow).batch(20).prefetch(2);
    while batches.try_next().await?.is_some() {
        let _step = tracing::info_span!("training step").entered();
        std::thread::sleep(Duration::from_millis(5));
    }
    println!("{}", batches.stats());

    drop(flush);
    let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(&path)?)?;
    assert!(events.iter().any(|event| event["name"] == r#"work stage="par_map""#));
    println!("open {} in Perfetto to see {} events", path.display(), events.len());
    Ok(())
}
