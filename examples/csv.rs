//! Reads iris measurements from CSV into arrays of features and labels.
//!
//! `cargo run --example csv [FILE]`. With no file, it writes and reads a small sample.

use std::{path::PathBuf, process::ExitCode};

use tensorfeed::{BoxError, csv, prelude::*};

const SAMPLE: &str = "\
sepal_length,sepal_width,petal_length,petal_width,species
5.1,3.5,1.4,0.2,setosa
4.9,3.0,1.4,0.2,setosa
7.0,3.2,4.7,1.4,versicolor
6.4,3.2,4.5,1.5,versicolor
6.3,3.3,6.0,2.5,virginica
5.8,2.7,5.1,1.9,virginica
";

async fn print_batches(path: PathBuf) -> tensorfeed::Result<()> {
    let columns =
        csv::Columns::<f32>::new(["sepal_length", "sepal_width", "petal_length", "petal_width"])
            .classes("species", ["setosa", "versicolor", "virginica"]);
    let mut batches = csv::read(path).batch(32).try_par_map(Auto, move |rows| columns.parse(&rows));

    let mut count = 0;
    while let Some((features, labels)) = batches.try_next().await? {
        for (row, label) in features.rows().into_iter().zip(&labels) {
            println!("{row} -> {label}");
        }
        count += labels.len();
    }
    println!("{count} rows");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    let folder = tempfile::tempdir()?;
    let sample = folder.path().join("iris.csv");
    std::fs::write(&sample, SAMPLE)?;

    if let Err(error) =
        print_batches(std::env::args_os().nth(1).map_or(sample, PathBuf::from)).await
    {
        eprintln!("{error}");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
