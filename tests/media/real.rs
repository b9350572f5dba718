//! Files from other projects, checked against the facts that their reference readers gave.

use std::{fs, path::PathBuf};

use serde_json::Value;

/// The path and facts of each file of `format`.
fn manifest(format: &str) -> Vec<(PathBuf, Value)> {
    let root = PathBuf::from(std::env::var_os("TENSORFEED_REAL").expect("TENSORFEED_REAL is set"));
    let lines = fs::read_to_string(root.join("manifest.jsonl")).unwrap();
    let files: Vec<_> = (lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
        .filter(|entry| entry["format"] == format)
        .map(|entry| (root.join(entry["path"].as_str().unwrap()), entry["facts"].clone()))
        .collect();
    assert!(!files.is_empty(), "the manifest has no {format} file");
    files
}

#[cfg(feature = "image")]
#[test]
#[ignore = "needs TENSORFEED_REAL"]
fn images_match_the_manifest() {
    use tensorfeed::image::{self, Channels, Transform};

    for (path, facts) in manifest("image") {
        let file = fs::read(&path).unwrap();
        let pixels = image::decode(&file, Channels::Rgb).unwrap();
        let (height, width, _) = pixels.dim();
        assert_eq!(facts["size"], serde_json::json!([width, height]), "{path:?}");
        // Pillow clips 16-bit grey, so TensorFlow is the judge of PNGs.
        let is_png = facts["actual_format"] == "PNG";
        let (key, slack) = if is_png { ("tensorflow_mean_rgb", 1e-3) } else { ("mean_rgb", 0.5) };
        for (channel, plane) in pixels.axis_iter(ndarray::Axis(2)).enumerate() {
            let mean = plane.mapv(f64::from).mean().unwrap();
            let expected = facts[key][channel].as_f64().unwrap();
            assert!((mean - expected).abs() < slack, "{path:?}: {mean} is not {expected}");
        }
        let crop = Transform::new(Channels::Rgb).center_crop(height / 3, width / 3);
        assert!(crop.decode(&file).unwrap() == crop.apply(&pixels).unwrap(), "{path:?}");
        assert!(crop.decode(&file[..file.len() / 2]).is_err(), "{path:?}");
    }
}

#[cfg(feature = "parquet")]
#[tokio::test]
#[ignore = "needs TENSORFEED_REAL"]
async fn parquet_files_match_the_manifest() {
    use serde::de::IgnoredAny;
    use tensorfeed::{parquet, prelude::*};

    for (path, facts) in manifest("parquet") {
        let tables = parquet::read(&path).to_vec().await.unwrap();
        assert_eq!(
            facts["rows"],
            tables.iter().map(parquet::Table::len).sum::<usize>(),
            "{path:?}"
        );
        assert_eq!(facts["rows"], parquet::read_as::<Value>(&path).to_vec().await.unwrap().len());
        let columns = facts["schema"].as_array().unwrap();
        assert!(tables[0].names().eq(columns.iter().map(|column| &column["name"])), "{path:?}");
        for column in columns {
            let (name, kind) = (column["name"].as_str().unwrap(), column["type"].as_str().unwrap());
            let alone =
                parquet::Reader::new().columns([name]).read_as::<(Option<IgnoredAny>,)>(&path);
            let nulls = alone.filter(|(value,)| value.is_none()).to_vec().await.unwrap().len();
            assert_eq!(column["nulls"], nulls, "{path:?} {name}");
            let table = &tables[0];
            let len = match kind {
                "bool" => table.array::<Option<bool>>(name).unwrap().len(),
                "string" | "binary" => table.array::<Option<String>>(name).unwrap().len(),
                "halffloat" | "float" | "double" => table.array::<Option<f64>>(name).unwrap().len(),
                "list<item: string>" => table.ragged::<Option<String>>(name).unwrap().len(),
                _ if kind.contains("map<") => continue,
                _ if kind.starts_with("list") => table.ragged::<Option<i64>>(name).unwrap().len(),
                _ => table.array::<Option<i64>>(name).unwrap().len(),
            };
            assert_eq!(len, table.len(), "{path:?} {name}");
        }
    }
}
