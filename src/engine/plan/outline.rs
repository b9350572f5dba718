//! The stages of a pipeline as checkpoints and caches know them. Part of their formats.

use super::{Identity, Label, Node, Variable};
use crate::engine::{random, with_stack};

/// Follows the labels of a corpus whose weight is 0, and says how many they are.
pub(crate) const RETIRED: &str = "retired";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// Every stage that runs, under its own name. A stored cache may have its key from this.
    Literal,
    /// What decides the elements.
    Cache,
    /// What decides the positions, and the corpora that may be read again.
    Checkpoint,
}

/// A stage in an outline. A fold is a stage for each pair.
pub(crate) struct Stage<'a> {
    pub(crate) node: &'a Node,
    pinned: Option<u64>,
    /// The numbers of its inputs, and the lowest number upstream.
    pub(crate) inputs: Vec<usize>,
    pub(crate) first: usize,
    is_retired: bool,
}

/// Each stage after its inputs. Its place there is its number.
pub(crate) struct Outline<'a> {
    pub(crate) stages: Vec<Stage<'a>>,
    view: View,
}

impl<'a> Outline<'a> {
    pub(crate) fn of(node: &'a Node, view: View) -> Self {
        let mut outline = Self { stages: Vec::with_capacity(node.numbered), view };
        outline.add(node);
        outline
    }

    fn add(&mut self, node: &'a Node) -> usize {
        let is_left_out = match node.identity {
            Identity::Unseen => self.view != View::Literal,
            Identity::Continuation => self.view == View::Checkpoint,
            Identity::Own | Identity::Map => false,
        };
        if is_left_out {
            let number = with_stack(|| self.add(&node.inputs[0]));
            self.stages[number].pinned = self.stages[number].pinned.or(node.pinned);
            return number;
        }
        let (first, mut inputs) = (self.stages.len(), Vec::new());
        let shown = if self.view == View::Checkpoint { &node.inputs } else { node.live_inputs() };
        for (place, input) in shown.iter().enumerate() {
            if node.is_fold && place > 1 {
                self.stages.push(Stage { node, pinned: None, inputs, first, is_retired: false });
                inputs = vec![self.root()];
            }
            let number = with_stack(|| self.add(input));
            self.stages[number].is_retired = place >= node.live_inputs().len();
            inputs.push(number);
        }
        self.stages.push(Stage { node, pinned: node.pinned, inputs, first, is_retired: false });
        self.root()
    }

    pub(crate) fn root(&self) -> usize {
        self.stages.len() - 1
    }

    /// The stages that a stage's log has as its inputs, by key. `flat` is the layout of a long chain.
    pub(crate) fn inputs_of(&self, number: usize, flat: Option<u64>) -> Vec<usize> {
        let mut inputs = self.stages[number].inputs.clone();
        inputs.reverse();
        while (inputs.len() as u64) < flat.unwrap_or(0)
            && let Some(pair) = inputs.pop_if(|last| self.stages[*last].inputs.len() == 2)
        {
            inputs.extend(self.stages[pair].inputs.iter().rev());
        }
        inputs.reverse();
        inputs
    }

    /// For a chain: how many parts it joins, with no other stage between them.
    pub(crate) fn parts_of(&self, number: usize) -> u64 {
        let node = self.stages[number].node;
        let spine =
            std::iter::successors(Some(number), |&at| self.stages[at].inputs.first().copied());
        1 + spine.take_while(|&at| std::ptr::eq(self.stages[at].node, node)).count() as u64
    }

    pub(crate) fn label(&self, number: usize) -> Label {
        let Stage { node, pinned, .. } = self.stages[number];
        let is_map = node.identity == Identity::Map && self.view != View::Literal;
        let params = match (&node.variable, self.view) {
            (Some(Variable::Weights(all)), View::Checkpoint) => {
                let listed = Vec::from_iter(all.iter().map(f64::to_string)).join(", ");
                format!("weights=[{listed}]{}", node.params.split_once(']').unwrap_or_default().1)
            }
            _ => node.params.clone(),
        };
        Label { name: if is_map { "map" } else { node.name }.to_owned(), params, pinned }
    }

    /// What a checkpoint stores.
    pub(crate) fn labels(&self) -> Vec<String> {
        let mut labels = Vec::with_capacity(self.stages.len());
        let mut starts = Vec::with_capacity(self.stages.len());
        for (number, stage) in self.stages.iter().enumerate() {
            starts.push(labels.len());
            labels.push(self.label(number).to_string());
            if stage.is_retired {
                let upstream = &self.stages[stage.first..=number];
                let sources = upstream.iter().filter(|stage| stage.node.source.is_some()).count();
                labels
                    .push(format!("{RETIRED}({}, {sources})", labels.len() - starts[stage.first]));
            }
        }
        labels
    }

    /// A hash of the names and parameters of all stages.
    pub(crate) fn digest(&self) -> u64 {
        let mut digests = Vec::with_capacity(self.stages.len());
        for (number, stage) in self.stages.iter().enumerate() {
            let Label { name, params, pinned } = self.label(number);
            let own = [name, params].map(|text| random::hash_bytes(text.as_bytes()));
            let inputs = stage.inputs.iter().map(|&input| digests[input]);
            let digest = random::hash(own.into_iter().chain(pinned).chain(inputs));
            digests.push(digest);
        }
        digests[self.root()]
    }
}
