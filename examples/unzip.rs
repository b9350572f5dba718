//! A shuffled dataset with a random map, unzipped and read as two streams that stay aligned.

use tensorfeed::{BoxError, prelude::*};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let pairs = Dataset::range(0..10).shuffle(10, 7).with_rng(7).par_map(Auto, |(x, mut rng)| {
        let n = (x + rng.below(3) as i64) % 11;
        (n, 10 - n)
    });
    let (left, right) = pairs.unzip();
    for epoch in 0..3 {
        // One side is read to its end before the other starts.
        let left = left.epoch(epoch).to_vec().await?;
        let right = right.epoch(epoch).to_vec().await?;
        println!("epoch {epoch}: {left:?} and {right:?}");
        assert_eq!(left.iter().zip(&right).map(|(a, b)| a + b).collect::<Vec<_>>(), [10; 10]);
    }
    Ok(())
}
