//! The command `tensorfeed`, which docs/command.md describes. It uses only the library's public API.

mod bench;
mod cat;
mod convert;
mod count;
mod format;
mod head;
mod index;
mod input;
mod json;
mod readers;
mod record;
mod schema;
mod shape;
mod sheet;
mod terminal;
mod value;
mod verify;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use clap::Parser;
use tensorfeed::BoxError;

use crate::input::Input;

type Result<T = (), E = BoxError> = std::result::Result<T, E>;

/// Looks into datasets and converts them, on disk or in a bucket.
#[derive(Parser)]
#[command(name = "tensorfeed", version)]
enum Command {
    /// Prints one line of JSON for each record
    Cat(Input),
    /// Prints the first records with long values shortened, and can save their images as a PNG
    Head(head::Arguments),
    /// Counts the records, from manifests, footers and indexes where they exist
    Count(Input),
    /// Prints the names and types of the fields
    Schema(schema::Arguments),
    /// Reads everything, names each damaged file, and fails if there is one
    Verify(Input),
    /// Stores an index beside each plain TFRecord file, for random access
    Index(Input),
    /// Writes the records as shards of another format. Run again, it goes on after a kill
    Convert(convert::Arguments),
    /// Measures how fast a location is read
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let command = Command::parse();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if matches!(command, Command::Convert(_)) {
        keep_heap_compact();
    }
    terminal::capture_messages();
    run(command)
}

/// glibc would keep a heap for each thread, and in time put row groups there too. A long conversion
/// then takes up to twice the memory of a short one.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_heap_compact() {
    // SAFETY: no other thread has started, and both settings only steer later allocations.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

#[tokio::main]
async fn run(command: Command) -> ExitCode {
    let out = &mut BufWriter::new(io::stdout().lock());
    let outcome = match command {
        Command::Cat(input) => cat::run(input, out).await,
        Command::Head(arguments) => head::run(arguments, out).await,
        Command::Count(input) => count::run(input, out).await,
        Command::Schema(arguments) => schema::run(arguments, out).await,
        Command::Verify(input) => verify::run(input, out).await,
        Command::Index(input) => index::run(input, out).await,
        Command::Convert(arguments) => convert::run(arguments, out).await,
        Command::Bench(arguments) => bench::run(arguments, out).await,
    };
    let flushed = out.flush().map_err(BoxError::from);
    // A closed pipe only means that its reader has seen enough.
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome.and(flushed) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed) => {
            terminal::tell(error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
