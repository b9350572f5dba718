//! Three ways to write the workload `parquet`.

use ndarray::{Array1, Array2};
use tensorfeed::{
    parquet::{self, Table},
    prelude::*,
    storage::File,
};

use super::{Counts, labels};

type Clicks = ((Array2<f32>, Array2<i64>), Array1<i64>);

fn to_arrays(table: Table) -> tensorfeed::Result<Clicks> {
    let dense = table.matrix::<f32>(table.names().take(13))?;
    let ids = table.matrix::<i64>(table.names().skip(13).take(26))?;
    Ok(((dense, ids), table.array::<i64>("label")?))
}

pub(super) fn arrays(files: Dataset<File>) -> Counts {
    labels(parquet::read_all(files).try_par_map(Auto, to_arrays).shuffle_rows(10_000, 512, 1))
}

/// Tables keep their count through the shuffle, so that ranks can be evened.
pub(super) fn tables(files: Dataset<File>) -> Counts {
    labels(parquet::read_all(files).shuffle_rows(10_000, 512, 1).try_par_map(Auto, to_arrays))
}

macro_rules! click {
    ($($dense:ident)*; $($id:ident)*) => {
        #[derive(serde::Deserialize)]
        struct Click { $($dense: f32,)* $($id: i64,)* label: i64 }

        fn to_fields(click: Click) -> (([f32; 13], [i64; 26]), i64) {
            (([$(click.$dense),*], [$(click.$id),*]), click.label)
        }
    };
}
click!(f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12;
    c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14 c15 c16 c17 c18 c19 c20 c21 c22 c23 c24 c25);

pub(super) fn rows(files: Dataset<File>) -> Counts {
    let clicks = files.interleave(4, parquet::read_as::<Click>).map(to_fields);
    labels(clicks.shuffle(10_000, 1).batch(512))
}
