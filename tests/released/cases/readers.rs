//! Every reader, on plain and compressed files. Options are set because checkpoints name them.

#[cfg(feature = "parquet")]
use tensorfeed::parquet;
use tensorfeed::{
    bytes::Bytes, csv, files, jsonl, ndarray::Array1, npy, prelude::*, text, tfrecord, tokens,
    webdataset,
};

use crate::{
    inputs::{self, FRAME, MANY, lines, pattern, samples, tfrecords},
    pipeline::{Pipeline, direct, shuffled},
};

pub(super) fn as_text(records: Dataset<Bytes>) -> Dataset<String> {
    records.map(|record| String::from_utf8(record.to_vec()).unwrap())
}

fn summed(pieces: Dataset<Bytes>) -> Dataset<(usize, u32)> {
    pieces.map(|piece| (piece.len(), crc_fast::crc32_iscsi(&piece)))
}

/// With the line numbers, which a mark carries.
fn cells(rows: Dataset<csv::Row>) -> Pipeline {
    shuffled(rows.map(|row| (row.line(), Vec::from_iter(row.values()).join("|"))))
}

fn fields(samples: Dataset<webdataset::Sample>) -> Pipeline {
    shuffled(
        samples.map(|s| (s.key().to_owned(), s.text("txt").unwrap().to_owned(), s.iter().len())),
    )
}

fn pairs(rows: Dataset<Array1<i64>>) -> Dataset<(i64, i64)> {
    rows.map(|row| (row[0], row[1]))
}

#[cfg(feature = "parquet")]
fn ids(tables: Dataset<parquet::Table>) -> Dataset<(usize, Vec<i64>)> {
    tables.map(|table| (table.names().len(), table.array("id").unwrap().to_vec()))
}

#[cfg(feature = "parquet")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Row {
    id: i64,
}

cases! {
    tfrecord(inputs): shuffled(as_text(tfrecord::read(inputs.write("a", tfrecords(MANY)))));
    tfrecord_damaged(inputs): {
        let mut file = tfrecords(MANY);
        for record in (0..MANY.end as usize).step_by(9) {
            file[record * FRAME + 14] ^= 1;
        }
        file.truncate(file.len() - 5);
        shuffled(as_text(tfrecord::Reader::new().read(inputs.write("a", file))))
    };
    tfrecord_interleaved(inputs) at [(1, 95)]:
        shuffled(as_text(inputs.listed_shards(2, MANY.end).interleave(2, tfrecord::read)));
    tfrecord_gzip(inputs): shuffled(as_text(tfrecord::read(inputs.stored("a.tfrecord.gz"))));
    tfrecord_zlib(inputs): shuffled(as_text(tfrecord::read(inputs.stored("a.tfrecord.zz"))));
    tfrecord_zstd(inputs): shuffled(as_text(tfrecord::read(inputs.stored("a.tfrecord.zst"))));

    text(inputs): shuffled(text::read(inputs.write("a", lines(MANY, |n| format!("line {n}")))));
    text_with_options(inputs): {
        let reader = text::Reader::new().encoding("latin1").skip_lines(2).skip_blank_lines();
        let content = lines(MANY, |n| format!("é {n}\r"));
        shuffled(reader.cr_ends_line(true).read(inputs.write("a", content + "\n\nlast")))
    };
    text_utf_16(inputs): {
        let content = format!("\u{FEFF}{}", lines(MANY, |n| format!("é{n}")));
        let bytes = Vec::from_iter(content.encode_utf16().flat_map(u16::to_le_bytes));
        shuffled(text::read(inputs.write("a", bytes)))
    };
    text_gzip(inputs): shuffled(text::read(inputs.stored("a.csv.gz")));

    jsonl(inputs): {
        let content = lines(MANY, |n| if n % 9 == 4 { "{bad}".into() } else { n.to_string() });
        shuffled(jsonl::read::<i64>(inputs.write("a", content)))
    };
    jsonl_with_options(inputs): {
        let reader = jsonl::Reader::new().encoding("utf-8").skip_lines(3);
        shuffled(reader.read::<Vec<i64>>(inputs.write("a", lines(MANY, |n| format!("[{n}]")))))
    };
    jsonl_zstd(inputs): shuffled(jsonl::read::<i64>(inputs.stored("a.jsonl.zst")));

    csv(inputs): {
        let rows = lines(MANY, |n| format!("{n},\"two\nlines\""));
        cells(csv::read(inputs.write("a", format!("n,text\n{rows}"))))
    };
    csv_read_as(inputs): {
        let rows = lines(MANY, |n| if n % 9 == 4 { "bad;1".into() } else { format!("{n};{}", -n) });
        shuffled(csv::read_as::<(i64, i64)>(inputs.write("a", format!("a;b\n{rows}"))))
    };
    csv_with_options(inputs): {
        let reader = csv::Reader::new().encoding("utf-8").skip_lines(1).delimiter(';').quote('\'');
        let reader = reader.escape('\\').comment('#').header(false).names(["n", "text"]).trim(true);
        let reader = reader.keep_blank_rows().decimal(',').thousands('.').missing(["?", "-"]);
        let rows = lines(MANY, |n| format!("{n},5; 'a;b'"));
        shuffled(reader.read_as::<(f64, String)>(inputs.write("a", format!("title\n#\n{rows}"))))
    };
    csv_gzip(inputs): cells(csv::Reader::new().quote(None).read(inputs.stored("a.csv.gz")));

    webdataset(inputs): fields(webdataset::read(inputs.write("a.tar", samples(0..200))));
    webdataset_with_required_fields(inputs): {
        let reader = webdataset::Reader::new().require(["txt", "cls"]);
        fields(reader.read(inputs.write("a.tar", samples(0..200))))
    };
    webdataset_gzip(inputs): fields(webdataset::read(inputs.stored("a.tar.gz")));

    npy(inputs): shuffled(npy::read::<i64>(inputs.write("a.npy", inputs::npy(MANY))));
    npy_gzip(inputs): shuffled(npy::Reader::new().read::<i64>(inputs.stored("a.npy.gz")));
    npy_fortran(inputs): shuffled(pairs(npy::read(inputs.write("a.npy", inputs::fortran(MANY)))));
    npz_stored(inputs):
        shuffled(npy::Reader::new().array("y").read::<i64>(inputs.stored("stored.npz")));
    npz_deflated(inputs):
        shuffled(pairs(npy::Reader::new().array("x").read(inputs.stored("deflated.npz"))));

    tokens(inputs): {
        let files = [inputs.write("a.bin", pattern(4_000)), inputs.write("b.npy", inputs::npy(0..900))];
        shuffled(tokens::read::<i64>(Dataset::from_files(files), 7).global_shuffle(1).shard(2, 1))
    };
    tokens_with_options(inputs): {
        let files = Dataset::from_files([inputs.write("a.bin", pattern(4_003))]);
        shuffled(tokens::Reader::new().overlap(1).header_bytes(3).read::<u16>(files, 9))
    };
    token_documents(inputs):
        shuffled(tokens::documents::<u16>(Dataset::from_files([inputs.stored("megatron.bin")])));

    fixed_length(inputs): shuffled(files::records(inputs.write("a", pattern(3 * 4700)), 3));
    fixed_length_with_options(inputs): {
        let reader = files::Reader::new().raw().header_bytes(5).footer_bytes(2);
        shuffled(reader.records(inputs.write("a", pattern(5 + 3 * 4700 + 2)), 3))
    };
    fixed_length_gzip(inputs): shuffled(files::records(inputs.stored("a.npy.gz"), 8));

    file_bytes(inputs) at [(1, 75)]:
        shuffled(summed(files::stream(inputs.write("a", pattern(2_500_000)))));
    file_bytes_raw(inputs) at [(1, 60)]:
        direct(summed(files::Reader::new().raw().stream(inputs.write("a", pattern(999_999)))));
    file_bytes_zstd(inputs) at [(1, 60)]: direct(summed(files::stream(inputs.stored("bytes.zst"))));

    whole_files(inputs): shuffled(summed(inputs.listed_shards(50, 1).interleave(2, files::read)));
    whole_file_gzip(inputs): shuffled(summed(files::read(inputs.stored("a.csv.gz"))).repeat(50));
    whole_file_raw(inputs):
        shuffled(summed(files::Reader::new().raw().read(inputs.stored("a.csv.gz"))).repeat(50));

    // The file has 3,000 rows in groups of 1,300.
    #[cfg(feature = "parquet")]
    parquet(inputs) at [(1, 30)]:
        direct(ids(parquet::read(inputs.stored("a.parquet"))).repeat(2));
    #[cfg(feature = "parquet")]
    parquet_with_options(inputs) at [(1, 30), (1, 90)]: {
        let reader = parquet::Reader::new().columns(["id"]).batch_size(35);
        shuffled(ids(reader.read(inputs.stored("a.parquet"))))
    };
    #[cfg(feature = "parquet")]
    parquet_read_as(inputs) at [(1, 40), (1, 90)]:
        shuffled(parquet::read_as::<Row>(inputs.stored("a.parquet")));
    #[cfg(feature = "parquet")]
    parquet_read_as_with_columns(inputs): {
        let reader = parquet::Reader::new().columns(["name", "id"]);
        shuffled(reader.read_as::<(String, i64)>(inputs.stored("a.parquet")))
    };
    #[cfg(feature = "parquet")]
    parquet_read_all(inputs) at [(1, 30), (1, 90)]: {
        let files = Dataset::from_files(vec![inputs.stored("a.parquet"); 2]);
        direct(ids(parquet::read_all(files).shuffle_rows(200, 50, 1)))
    };
    #[cfg(feature = "parquet")]
    parquet_share(inputs) at [(1, 30), (1, 90)]: {
        let groups = parquet::RowGroups::new(Dataset::from_files(vec![inputs.stored("a.parquet"); 3]));
        let reader = parquet::Reader::new().columns(["id"]).batch_size(35);
        shuffled(ids(reader.read_all(groups.shuffle(1).shard(2, 1).interleave(2)).rebatch(50)))
    };
    #[cfg(feature = "parquet")]
    parquet_read_all_as(inputs) at [(1, 40), (1, 90)]:
        shuffled(parquet::read_all_as::<Row>(Dataset::from_files([inputs.stored("a.parquet")])));
    #[cfg(feature = "parquet")]
    parquet_read_all_as_with_columns(inputs): {
        let groups = parquet::RowGroups::new(Dataset::from_files([inputs.stored("a.parquet")]));
        shuffled(parquet::Reader::new().columns(["id"]).read_all_as::<(i64,)>(groups.shard(3, 1)))
    };
}
