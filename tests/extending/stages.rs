//! Stages that hold elements back.

use tensorfeed::{
    BoxError, Error,
    ErrorKind::{BadElement, Checkpoint, Io},
    Stage,
    prelude::*,
    testing::check_operator,
};

use crate::{MANY, Work, all, assert_error, assert_resumes_cheaply, failure, outcomes};

/// Reverses each block of elements and numbers it.
struct Reverse {
    size: usize,
    held: Vec<i64>,
    blocks: u64,
    /// Whether the held elements go into its state. If not, it can save only between blocks.
    stores_held: bool,
    work: Work,
}

fn reversed(
    input: Dataset<i64>,
    size: usize,
    stores_held: bool,
    work: Work,
) -> Dataset<(u64, i64)> {
    input.stage(&format!("reverse {size}"), move |pass| Reverse {
        size,
        held: Vec::new(),
        blocks: pass.epoch(),
        stores_held,
        work: work.clone(),
    })
}

impl Stage<i64> for Reverse {
    type Output = (u64, i64);
    type State = (u64, Vec<i64>);

    fn push(&mut self, element: i64, out: &mut Vec<(u64, i64)>) -> Result<(), BoxError> {
        self.work.add(1);
        self.held.push(element);
        if self.held.len() == self.size { self.flush(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Vec<(u64, i64)>) -> Result<(), BoxError> {
        out.extend(self.held.drain(..).rev().map(|element| (self.blocks, element)));
        self.blocks += 1;
        Ok(())
    }

    fn save(&self) -> Option<Self::State> {
        (self.stores_held || self.held.is_empty()).then(|| (self.blocks, self.held.clone()))
    }

    fn restore(&mut self, state: Self::State) {
        (self.blocks, self.held) = state;
    }
}

/// Yields each element, then fails on 1 and ends the pass on 99.
struct Fussy;

impl Stage<i64> for Fussy {
    type Output = i64;
    type State = String;

    fn push(&mut self, element: i64, out: &mut Vec<i64>) -> Result<(), BoxError> {
        out.push(element);
        match element {
            1 => Err("one".into()),
            99 => Err(Error::new(Io, "down").into()),
            _ => Ok(()),
        }
    }

    fn save(&self) -> Option<String> {
        Some("state".into())
    }

    fn restore(&mut self, _: String) {}
}

#[tokio::test]
async fn a_stage_holds_elements_back_and_flushes_them_in_each_pass() {
    let twice = reversed(Dataset::range(0..3), 2, true, Work::default()).repeat(2);
    assert_eq!(all(twice).await, [(0, 1), (0, 0), (1, 2), (1, 1), (1, 0), (2, 2)]);
}

#[tokio::test]
async fn a_stateful_stage_passes_the_checker() {
    for stores_held in [false, true] {
        check_operator(|numbers| reversed(numbers, 3, stores_held, Work::default())).await;
    }
    check_operator(|numbers| numbers.stage("fussy", |_| Fussy).ignore_errors().shuffle(3, 1)).await;
}

#[tokio::test]
async fn a_stage_resumes_from_its_state_even_if_it_can_seldom_save() {
    for (size, stores_held) in [(7, true), (997, true), (997, false)] {
        let numbers = || Dataset::range(0..MANY as i64);
        assert_resumes_cheaply(|work| reversed(numbers(), size, stores_held, work)).await;
    }
}

#[tokio::test]
async fn an_error_follows_the_outputs_and_its_kind_decides() {
    let seen = outcomes(Dataset::from_items([1, 2, 99, 3]).stage("fussy", |_| Fussy)).await;
    assert_eq!(seen, [Ok(1), Err(BadElement), Ok(2), Ok(99), Err(Io)]);
}

#[tokio::test]
async fn a_checkpoint_does_not_fit_another_name_or_another_state() {
    let numbers = || Dataset::range(100..9_000);
    let mut running = numbers().stage("reverse 2", |_| Fussy);
    for _ in 0..5_000 {
        running.try_next().await.unwrap();
    }
    let saved = running.checkpoint().unwrap();
    let resumed =
        async |size| reversed(numbers(), size, true, Work::default()).resume(&saved).await;
    assert_error(&resumed(3).await.unwrap_err(), Checkpoint, "reverse 3");
    assert_error(&failure(resumed(2).await.unwrap()).await, Checkpoint, "another type of state");
}

#[tokio::test]
#[should_panic(expected = "at ")]
async fn the_checker_finds_a_state_that_is_not_restored() {
    struct Forgetful(i64);

    impl Stage<i64> for Forgetful {
        type Output = i64;
        type State = ();

        fn push(&mut self, element: i64, out: &mut Vec<i64>) -> Result<(), BoxError> {
            self.0 += element;
            out.push(self.0);
            Ok(())
        }

        fn save(&self) -> Option<()> {
            Some(())
        }

        fn restore(&mut self, (): ()) {}
    }

    check_operator(|numbers| numbers.stage("sum", |_| Forgetful(0))).await;
}
