//! `budgeted_batch`.

use std::{cmp::Reverse, sync::Arc};

use super::{
    batch::weigh,
    offload::{Reach, offload},
};
use crate::{
    Dataset, Error, Padding, Result,
    engine::{Flow, Items, Machine, Node, Restart, Words, machine, mark_state, random::Draws},
    tensor::{BatchOf, Field},
};

/// How [`budgeted_batch`](crate::DatasetExt::budgeted_batch) fills its batches. A number of tokens
/// converts to this.
///
/// ```
/// use tensorfeed::{Padding, TokenBudget};
///
/// let padding = Padding::multiple_of([8]).pad_value(50_256);
/// let budget = TokenBudget::new(16_384).window(1 << 20).max_padding(0.2).seed(7).padding(padding);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TokenBudget {
    tokens: usize,
    window: usize,
    max_padding: f64,
    seed: u64,
    padding: Padding,
}

impl TokenBudget {
    /// Batches whose rows, padded to the longest, have at most so many `tokens` in all.
    ///
    /// # Panics
    /// If `tokens` is zero.
    #[track_caller]
    pub fn new(tokens: usize) -> Self {
        assert!(tokens > 0, "a batch's budget must be at least 1 token");
        let (window, padding) = (tokens.saturating_mul(256), Padding::longest());
        Self { tokens, window, max_padding: 0.1, seed: 0, padding }
    }

    /// Sorts as many elements at a time as have this many `tokens`. A larger window gives fuller
    /// batches. The default is 256 times the budget, and `usize::MAX` means all.
    ///
    /// # Panics
    /// If `tokens` is zero.
    #[track_caller]
    pub fn window(self, tokens: usize) -> Self {
        assert!(tokens > 0, "the window must be at least 1 token");
        Self { window: tokens, ..self }
    }

    /// Ends a batch early, where a shorter element would make more than this share of it padding.
    /// The default is 0.1. With 1, each batch but a window's last is as full as the budget allows.
    ///
    /// # Panics
    /// If `share` is not from 0 to 1.
    #[track_caller]
    pub fn max_padding(self, share: f64) -> Self {
        assert!((0.0..=1.0).contains(&share), "a share must be from 0 to 1, but is {share}");
        Self { max_padding: share, ..self }
    }

    /// Seeds the order of each window's batches. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the shapes and values to pad with. The default is [`Padding::longest`]. Where it rounds
    /// the first axis of any field up, each element counts with its rounded length.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// The form that checkpoints store.
    fn describe(&self) -> String {
        let Self { tokens, window, max_padding, seed, .. } = *self;
        let window = if window == usize::MAX { "all".to_owned() } else { window.to_string() };
        format!("tokens={tokens}, window={window}, max_padding={max_padding}, seed={seed}")
    }

    /// Whether a batch has room for `rows`, which have `real` tokens and are padded to `longest`.
    fn allows(&self, rows: usize, longest: usize, real: usize) -> bool {
        let padded = rows.checked_mul(longest).filter(|&padded| padded <= self.tokens);
        padded.is_some_and(|padded| (padded - real) as f64 <= self.max_padding * padded as f64)
    }
}

impl From<usize> for TokenBudget {
    #[track_caller]
    fn from(tokens: usize) -> Self {
        Self::new(tokens)
    }
}

pub(crate) fn budgeted_batch<T: Send + 'static, B: BatchOf<T>>(
    dataset: Dataset<T>,
    budget: TokenBudget,
    length: impl Fn(&T) -> usize + Send + Sync + 'static,
) -> Dataset<B> {
    let (weighed, padding, length) =
        (budget.padding.clone(), budget.padding.clone(), Arc::new(length));
    dataset.then(|input| {
        let node = Node::new("gather", &[&input.node]).params(budget.describe());
        let groups =
            machine(node.shuffling().uncounted(), input, move |stage, mark| SortedWindow {
                draws: stage.draws(budget.seed),
                budget: budget.clone(),
                length: length.clone(),
                number: mark.state::<Progress>().window,
                held: Vec::new(),
                tokens: 0,
                oldest: None,
            });
        offload(
            Node::new("budgeted_batch", &[&groups.node]).params(padding.describe()),
            groups,
            Reach::Next,
            move |group| group.as_ref().map_or(0, |items| weigh::<T, B>(items, Some(&weighed))),
            move |group| B::join(group?, Field::root(Some(&padding))),
        )
    })
}

/// An error travels as a value, so that it bears the name that the user knows.
type Group<T> = Result<Vec<T>>;

mark_state! { struct Progress { window: u64 } }

struct SortedWindow<T, F> {
    budget: TokenBudget,
    length: Arc<F>,
    draws: Draws,
    /// The open window: its number, its elements after their lengths, and the sum of those.
    number: u64,
    held: Vec<(usize, T)>,
    tokens: usize,
    /// The position of its first element.
    oldest: Option<u64>,
}

impl<T, F> SortedWindow<T, F> {
    fn flush(&mut self, out: &mut Items<Group<T>>) {
        self.held.sort_by_key(|(length, _)| Reverse(*length));
        let (mut groups, mut longest, mut real) = (Vec::<Vec<T>>::new(), 0, 0usize);
        for (length, item) in self.held.drain(..) {
            real = real.saturating_add(length);
            match groups.last_mut() {
                Some(group) if self.budget.allows(group.len() + 1, longest, real) => {
                    group.push(item)
                }
                _ => {
                    groups.push(vec![item]);
                    (longest, real) = (length, length);
                }
            }
        }
        self.draws.branch(self.number).permute(&mut groups);
        out.extend(groups.into_iter().map(|group| Ok(Ok(group))));
        (self.number, self.tokens, self.oldest) = (self.number.wrapping_add(1), 0, None);
    }
}

impl<T: Send + 'static, F: Fn(&T) -> usize + Send + Sync + 'static> Machine<T>
    for SortedWindow<T, F>
{
    type Out = Group<T>;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        // No element that is kept is longer than the budget, so these cannot pass the window's end.
        ((self.budget.window - self.tokens) / self.budget.tokens).clamp(1, 256)
    }

    fn accept(&mut self, index: u64, item: T, out: &mut Items<Group<T>>) {
        let length = self.budget.padding.most_padded_len((self.length)(&item)).max(1);
        if length > self.budget.tokens {
            return out.push(Ok(Err(Error::bad_element(format!(
                "an element takes {length} tokens, but a batch holds {}: raise the budget, or \
                 truncate or filter the elements first",
                self.budget.tokens
            )))));
        }
        self.oldest.get_or_insert(index);
        self.held.push((length, item));
        self.tokens = self.tokens.saturating_add(length);
        if self.tokens >= self.budget.window {
            self.flush(out);
        }
    }

    fn finish(&mut self, _len: u64, out: &mut Items<Group<T>>) -> Flow {
        self.flush(out);
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: self.oldest.unwrap_or(read), state: Progress { window: self.number } })
    }
}
