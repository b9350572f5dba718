//! Writes float features, reads them back, and batches them for several epochs.

use tensorfeed::{
    BoxError,
    example::{Example, FixedLen, Schema},
    prelude::*,
    tfrecord,
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let records = Dataset::range(0..10).map(|n| {
        let x = n as f32 / 4.0;
        Example::new().with("x", [x, -x]).with("y", x * x).encode()
    });
    let file = tfrecord::write(folder.path().join("floats.tfrecord"), records).await?;

    let schema = Schema::new((FixedLen::<f32>::new("x").shape(2), FixedLen::<f32>::new("y")));
    let batches = tfrecord::read(file).shuffle(10, 7).batch(4);
    let batches = batches.try_map(move |records| schema.parse_batch(&records));
    for epoch in 0..3 {
        let epoch_batches = batches.epoch(epoch).to_vec().await?;
        let sizes: Vec<_> = epoch_batches.iter().map(|(x, _)| x.dim()).collect();
        assert_eq!(sizes, [(4, 2), (4, 2), (2, 2)]);
        for (x, y) in epoch_batches {
            assert_eq!(x.column(0).mapv(|x| x * x), y);
            println!("epoch {epoch}: y = {y}");
        }
    }
    Ok(())
}
