//! What every case must do: yield its stored orders, and resume from its stored checkpoints.

use futures::future::LocalBoxFuture;
use tensorfeed::Checkpoint;

use crate::{
    fixtures::{self, Fixture, Order, Stop},
    inputs::Inputs,
    pipeline::Pipeline,
};

/// The items between a resume and the next checkpoint: few, so that it falls within the replay.
const FEW: usize = 3;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    /// Where a recording takes checkpoints: an epoch, and the percentage of it that is read.
    pub(crate) stops: &'static [(u64, usize)],
    pub(crate) build: fn(&Inputs) -> LocalBoxFuture<'_, Pipeline>,
}

impl Case {
    pub(crate) async fn check(&self) {
        let inputs = Inputs::new();
        let used = (self.build)(&inputs).await;
        let epochs = [used.epoch(0).rest().await, used.epoch(1).rest().await];
        let fixture = fixtures::of_case(self.name, self.record(&epochs)).await;
        assert_eq!(orders(&epochs), fixture.orders, "the seeded order has changed");
        assert!(!fixture.stops.is_empty());

        for Stop { epoch, after, checkpoint } in fixture.stops {
            let saved: Checkpoint = serde_json::from_value(checkpoint).unwrap();
            assert_eq!(saved.epoch(), epoch);
            let rest = &epochs[epoch as usize][after..];
            let place = format!("after {after} items of epoch {epoch}");

            // As in another process: the files have moved, and nothing is listed or cached.
            let moved = Inputs::new();
            let mut resumed = (self.build)(&moved).await.resume(&saved).await;
            let at_once = resumed.checkpoint();
            let mut items = resumed.read(FEW).await;
            let later = resumed.checkpoint();
            items.extend(resumed.rest().await);
            assert_same(&items, rest, &format!("the resume {place}"));

            for (again, read) in [(at_once, 0), (later, FEW)] {
                let again = Checkpoint::from_bytes(&again.to_bytes()).unwrap();
                let items = used.resume(&again).await.rest().await;
                let what = format!("a second resume {read} items past the one {place}");
                assert_same(&items, &rest[read..], &what);
            }
        }
    }

    async fn record(&self, epochs: &[Vec<String>; 2]) -> Fixture {
        let mut stops = Vec::new();
        for &(epoch, percent) in self.stops {
            let count = epochs[epoch as usize].len();
            let after = count * percent / 100;
            assert!(after > 0 && after + FEW < count, "{count} items are too few for a resume");
            let inputs = Inputs::new();
            let mut pass = (self.build)(&inputs).await.epoch(epoch);
            pass.read(after).await;
            let checkpoint = serde_json::to_value(pass.checkpoint()).unwrap();
            stops.push(Stop { epoch, after, checkpoint });
        }
        Fixture { case: self.name.into(), orders: orders(epochs), stops }
    }
}

fn orders(epochs: &[Vec<String>; 2]) -> [Order; 2] {
    epochs.each_ref().map(|items| Order::of(items))
}

/// Compares without printing thousands of items.
fn assert_same(found: &[String], expected: &[String], what: &str) {
    let same = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
    assert_eq!(found.get(same), expected.get(same), "{what} differs at its item {same}");
}
