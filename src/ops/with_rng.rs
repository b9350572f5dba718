use std::{convert::Infallible, fmt, ops::Range};

use crate::{
    Dataset,
    engine::{
        Node, each,
        random::{self, Draws},
    },
};

pub(crate) fn with_rng<T: Send + 'static>(
    input: Dataset<T>,
    seed: u64,
) -> Dataset<(T, ElementRng)> {
    input.then(|input| {
        let node = Node::new("with_rng", &[&input.node]);
        let node = node.params(format!("seed={seed}")).random();
        each(node, input, move |stage| {
            let draws = stage.draws(seed);
            move |position, element| {
                Ok((element, ElementRng { draws: draws.branch(position), drawn: 0 }))
            }
        })
    })
}

/// A random generator that belongs to one element. See [`with_rng`](crate::DatasetExt::with_rng).
///
/// The draws of its own methods are the same on every platform and in every release. It also
/// implements `Rng` of rand 0.10, whose distributions make no such promise. It is not for secrets.
///
/// ```
/// let mut rng = tensorfeed::ElementRng::from_seed(7);
/// assert!(rng.below(6) < 6);
/// assert!((0.8..1.2).contains(&rng.uniform(0.8..1.2)));
/// ```
#[derive(Clone)]
pub struct ElementRng {
    draws: Draws,
    drawn: u64,
}

crate::tensor::collate::always! { [] ElementRng => Vec<Self>; }

impl ElementRng {
    /// A generator outside any dataset, such as for testing an augmentation.
    pub fn from_seed(seed: u64) -> Self {
        Self { draws: Draws(random::hash([seed])), drawn: 0 }
    }

    /// 64 random bits.
    pub fn next_u64(&mut self) -> u64 {
        self.draws.word(self.step())
    }

    /// A whole number in `0..bound`.
    ///
    /// # Panics
    /// If `bound` is 0.
    #[track_caller]
    pub fn below(&mut self, bound: u64) -> u64 {
        assert!(bound > 0, "no number is below 0");
        self.draws.below(self.step(), bound)
    }

    /// A number from 0 up to but without 1.
    pub fn fraction(&mut self) -> f64 {
        self.draws.fraction(self.step())
    }

    /// A number in `range`, or its start if it is empty.
    pub fn uniform(&mut self, range: Range<f64>) -> f64 {
        let value = range.start + self.fraction() * (range.end - range.start);
        if range.contains(&value) { value } else { range.start }
    }

    /// True with the given probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    fn step(&mut self) -> u64 {
        self.drawn += 1;
        self.drawn
    }
}

impl rand::TryRng for ElementRng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.next_u64() >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next_u64())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next_u64().to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

impl fmt::Debug for ElementRng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ElementRng").finish_non_exhaustive()
    }
}
