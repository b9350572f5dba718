use std::collections::VecDeque;

use crate::{
    Dataset,
    engine::{Flow, Items, Machine, Node, Restart, Words, machine, mark_state},
};

/// The shape of a [`window`](crate::DatasetExt::window). A number converts to a size.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Window {
    size: usize,
    shift: usize,
    stride: usize,
    drop_remainder: bool,
}

impl Window {
    /// Windows of `size` elements, each of which starts `size` elements after the one before.
    ///
    /// # Panics
    /// If `size` is 0.
    #[track_caller]
    pub fn new(size: usize) -> Self {
        assert!(size > 0, "the size of a window must not be 0");
        Self { size, shift: size, stride: 1, drop_remainder: false }
    }

    /// Starts each window `shift` input elements after the one before.
    ///
    /// # Panics
    /// If `shift` is 0.
    #[track_caller]
    pub fn shift(self, shift: usize) -> Self {
        assert!(shift > 0, "the shift of a window must not be 0");
        Self { shift, ..self }
    }

    /// Puts every `stride`-th element into a window. The default is 1.
    ///
    /// # Panics
    /// If `stride` is 0.
    #[track_caller]
    pub fn stride(self, stride: usize) -> Self {
        assert!(stride > 0, "the stride of a window must not be 0");
        Self { stride, ..self }
    }

    /// Drops the short windows at the end.
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }
    }

    /// The number of input elements from a full window's first to its last.
    fn span(&self) -> usize {
        (self.size - 1).saturating_mul(self.stride).saturating_add(1)
    }

    fn count(&self, len: u64) -> u64 {
        let short = if self.drop_remainder { self.span() as u64 - 1 } else { 0 };
        len.saturating_sub(short).div_ceil(self.shift as u64)
    }
}

impl From<usize> for Window {
    #[track_caller]
    fn from(size: usize) -> Self {
        Self::new(size)
    }
}

pub(crate) fn window<T: Clone + Send + 'static>(
    input: Dataset<T>,
    shape: Window,
) -> Dataset<Vec<T>> {
    input.then(|input| {
        let Window { size, shift, stride, drop_remainder } = shape;
        let remainder = if drop_remainder { ", drop_remainder" } else { "" };
        let node = Node::new("window", &[&input.node])
            .params(format!("{size}, shift={shift}, stride={stride}{remainder}"))
            .count(move |inputs| inputs[0].map(|len| Some(shape.count(len))));
        machine(node, input, move |_, mark| {
            let Progress { gap } = mark.state();
            Slider { shape, held: VecDeque::new(), gap }
        })
    })
}

mark_state! { struct Progress { gap: usize } }

struct Slider<T> {
    shape: Window,
    /// The elements from the next window's start on, with their positions.
    held: VecDeque<(u64, T)>,
    /// The elements to drop before the next window starts.
    gap: usize,
}

impl<T: Clone> Slider<T> {
    fn slide(&mut self, out: &mut Items<Vec<T>>) {
        let Window { shift, stride, .. } = self.shape;
        let leaving = shift.min(self.held.len());
        let mut window: Vec<_> =
            self.held.drain(..leaving).step_by(stride).map(|(_, x)| x).collect();
        let staying = self.held.iter().skip((stride - leaving % stride) % stride).step_by(stride);
        window.extend(staying.map(|(_, element)| element.clone()));
        self.gap = shift - leaving;
        out.push(Ok(window));
    }
}

impl<T: Clone + Send + 'static> Machine<T> for Slider<T> {
    type Out = Vec<T>;

    fn demand(&self, _: usize) -> usize {
        self.gap.saturating_add(self.shape.span() - self.held.len()).min(256)
    }

    fn accept(&mut self, index: u64, element: T, out: &mut Items<Vec<T>>) {
        if self.gap > 0 {
            self.gap -= 1;
            return;
        }
        self.held.push_back((index, element));
        if self.held.len() == self.shape.span() {
            self.slide(out);
        }
    }

    /// The short windows come one at a time, since together they can be quadratic in the size.
    fn finish(&mut self, _: u64, out: &mut Items<Vec<T>>) -> Flow {
        if self.shape.drop_remainder || self.held.is_empty() {
            return Flow::End;
        }
        self.slide(out);
        Flow::More
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        let from = self.held.front().map_or(read, |(index, _)| *index);
        Some(Restart { from, state: Progress { gap: self.gap } })
    }
}
