//! Pipelines that TensorFlow has run. README.md in this folder describes the cases.

use ndarray::{Array, Array1, Array2, Dimension};
use serde_json::{Value, json};
use tensorfeed::{Buckets, Cardinality, Choices, Padding, Window, prelude::*};

/// How much of an endless pipeline a case holds.
const ENDLESS: usize = 20;

enum Ranked {
    Scalars(Dataset<i64>),
    Rows(Dataset<Array1<i64>>),
    Matrices(Dataset<Array2<i64>>),
}
use Ranked::{Matrices, Rows, Scalars};

fn int(op: &Value, key: &str) -> i64 {
    op[key].as_i64().unwrap_or_else(|| panic!("no `{key}` in {op}"))
}

fn size(op: &Value, key: &str) -> usize {
    int(op, key).try_into().unwrap()
}

fn list<T: serde::de::DeserializeOwned>(op: &Value, key: &str) -> Vec<T> {
    serde_json::from_value(op[key].clone()).unwrap()
}

fn build(pipeline: &Value) -> Ranked {
    let source = &pipeline["source"];
    let first = match source["op"].as_str().unwrap() {
        "range" => {
            let [start, stop, step] = ["start", "stop", "step"].map(|key| int(source, key));
            Scalars(Dataset::range_step(start, stop, step))
        }
        "slices" => Scalars(Dataset::from_slices(Array1::from(list::<i64>(source, "values")))),
        "rows" => {
            let rows: Vec<Vec<i64>> = list(source, "values");
            let shape = (rows.len(), rows[0].len());
            Rows(Dataset::from_slices(Array2::from_shape_vec(shape, rows.concat()).unwrap()))
        }
        other => panic!("unknown source {other}"),
    };
    pipeline["ops"].as_array().unwrap().iter().fold(first, |input, op| match input {
        Scalars(input) => on_scalars(input, op),
        Rows(input) => on_rows(input, op),
        Matrices(input) if op["op"] == "unbatch" => Rows(input.unbatch()),
        Matrices(_) => panic!("unknown op on matrices: {op}"),
    })
}

fn nested(pipeline: &Value) -> Dataset<i64> {
    match build(pipeline) {
        Scalars(dataset) => dataset,
        _ => panic!("a nested pipeline yields scalars"),
    }
}

fn batch(op: &Value) -> Batch {
    let batch = Batch::new(size(op, "n"));
    if op["drop_remainder"] == true { batch.drop_remainder() } else { batch }
}

fn on_scalars(input: Dataset<i64>, op: &Value) -> Ranked {
    let [a, b, m, r] = ["a", "b", "m", "r"].map(|key| op[key].as_i64().unwrap_or(0));
    let affine = move |x: i64| (a * x + b).rem_euclid(m);
    let keep = move |x: &i64| x.rem_euclid(m) != r;
    let inner = move |x: i64| Dataset::range(a * x..a * x + b + x.rem_euclid(m));
    let turns = || Interleave::cycle(size(op, "cycle_length")).block(size(op, "block_length"));
    Scalars(match op["op"].as_str().unwrap() {
        "map" => input.map(affine),
        "parallel_map" => input.par_map(size(op, "parallelism"), affine),
        "filter" => input.filter(keep),
        "take_while" => input.take_while(keep),
        "take" => input.take(size(op, "n")),
        "skip" => input.skip(size(op, "n")),
        "repeat" => input.repeat(size(op, "n")),
        "prefetch" => input.prefetch(size(op, "n")),
        "repeat_forever" => input.repeat_forever(),
        "unique" => input.unique(),
        "cache" => input.cache(),
        "shuffle" => input.shuffle(1, 0),
        "scan" => input.scan(0, |sum, x| {
            *sum += x;
            *sum
        }),
        "shard" => input.shard(size(op, "n"), size(op, "index")),
        "enumerate" => {
            let start = int(op, "start");
            input.enumerate().map(move |(index, x)| 1000 * (start + index as i64) + x)
        }
        "zip" => input.zip(nested(&op["other"])).map(|(x, y)| 1000 * x + y),
        "concatenate" => input.chain(nested(&op["other"])),
        "choose_from_datasets" => Dataset::choose_from_datasets(
            [input].into_iter().chain(op["others"].as_array().unwrap().iter().map(nested)),
            Choices::new(Dataset::from_items(list(op, "choices")))
                .stop_on_empty(op["stop_on_empty"] == true),
        ),
        "flat_map" => input.flat_map(inner),
        "interleave" => input.interleave(turns(), inner),
        "parallel_interleave" => input.interleave(turns(), move |x| inner(x).prefetch(2)),
        "window" => {
            let shape =
                Window::new(size(op, "size")).shift(size(op, "shift")).stride(size(op, "stride"));
            let shape = if op["drop_remainder"] == true { shape.drop_remainder() } else { shape };
            return Rows(input.window(shape).map(Array1::from));
        }
        "group_by_window" => {
            let groups = input.group_by_window(size(op, "size"), move |x| x.rem_euclid(m));
            return Rows(groups.map(|(_, group)| group.into()));
        }
        "fill" => return Rows(input.map(move |x| Array1::from_elem(x.rem_euclid(m) as usize, x))),
        "batch" => return Rows(input.batch(batch(op))),
        other => panic!("unknown op on scalars: {other}"),
    })
}

fn on_rows(input: Dataset<Array1<i64>>, op: &Value) -> Ranked {
    let length = op["length"].as_u64().map(|length| length as usize);
    let padding = Padding::fixed([length]).pad_value(op["pad"].as_i64().unwrap_or(0));
    match op["op"].as_str().unwrap() {
        "batch" => Matrices(input.batch(batch(op))),
        "unbatch" => Scalars(input.unbatch()),
        "sum" => Scalars(input.map(|row| row.sum())),
        "rebatch" => Rows(input.rebatch(batch(op))),
        "padded_batch" => Matrices(input.padded_batch(batch(op).padding(padding))),
        "bucket_by_sequence_length" => {
            let mut buckets =
                Buckets::new(list(op, "boundaries"), list(op, "batch_sizes")).padding(padding);
            if op["pad_to_boundary"] == true {
                buckets = buckets.pad_to_boundary();
            }
            if op["drop_remainder"] == true {
                buckets = buckets.drop_remainder();
            }
            Matrices(input.bucket_by_sequence_length(buckets, |row| row.len()))
        }
        other => panic!("unknown op on rows: {other}"),
    }
}

fn tensor(array: Array<i64, impl Dimension>) -> Value {
    json!({"shape": array.shape(), "values": array.iter().collect::<Vec<_>>()})
}

/// Whether any op of the pipeline, or of one nested in it, has this name.
fn uses(pipeline: &Value, name: &str) -> bool {
    pipeline.to_string().contains(&format!(r#""op":"{name}""#))
}

/// Ours may be more exact than TensorFlow's, and is then checked against the data. It may be
/// unknown where TensorFlow's needs static shapes, or assumes that an input of unknown length is
/// not empty, which can be false.
fn is_allowed(ours: Cardinality, case: &Value, count: Option<usize>) -> bool {
    let theirs = match &case["cardinality"] {
        Value::Number(count) => Cardinality::Exact(count.as_u64().unwrap()),
        word if word == "infinite" => Cardinality::Infinite,
        _ => Cardinality::Unknown,
    };
    match ours {
        Cardinality::Exact(ours) if count.is_some_and(|count| count as u64 != ours) => false,
        _ if ours == theirs => true,
        Cardinality::Exact(_) => count.is_some() || theirs == Cardinality::Unknown,
        Cardinality::Unknown => uses(case, "unbatch") || uses(case, "repeat_forever"),
        _ => false,
    }
}

async fn fault(case: &Value) -> Option<String> {
    let mut dataset = match build(case) {
        Scalars(dataset) => dataset.map(Value::from),
        Rows(dataset) => dataset.map(tensor),
        Matrices(dataset) => dataset.map(tensor),
    };
    let limit = if case["cardinality"] == "infinite" { ENDLESS } else { usize::MAX };
    let (mut values, mut failed) = (Vec::new(), false);
    while values.len() < limit && !failed {
        match dataset.next().await {
            Some(Ok(value)) => values.push(value),
            Some(Err(_)) => failed = true,
            None => break,
        }
    }
    let count = Some(values.len()).filter(|&count| count < limit && !failed);
    if case["expected"] != json!(values) || failed != (case["error"] == true) {
        return Some(format!("gave {} and failed: {failed}", json!(values)));
    }
    let ours = dataset.cardinality();
    (!is_allowed(ours, case, count)).then(|| format!("has the cardinality {ours:?}"))
}

#[tokio::test]
async fn pipelines_match_tensorflow() {
    let cases = std::fs::read_to_string(crate::cases().join("pipelines.jsonl")).unwrap();
    let mut faults = Vec::new();
    for line in cases.lines() {
        let fault = fault(&serde_json::from_str(line).unwrap()).await;
        faults.extend(fault.map(|fault| format!("{line}\n  {fault}")));
    }
    assert!(
        !cases.is_empty() && faults.is_empty(),
        "{} cases:\n{}",
        faults.len(),
        faults.join("\n")
    );
}
