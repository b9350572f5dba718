use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use crate::{
    Dataset,
    engine::{Flow, Items, Machine, Node, Restart, Words, machine},
};

#[track_caller]
pub(crate) fn group_by_window<T: Send + 'static, K: Ord + Send + 'static>(
    input: Dataset<T>,
    size: usize,
    key: impl Fn(&T) -> K + Send + Sync + 'static,
) -> Dataset<(K, Vec<T>)> {
    assert!(size > 0, "the size of a group must not be 0");
    let key = Arc::new(key);
    input.then(|input| {
        let node = Node::new("group_by_window", &[&input.node]);
        machine(node.params(size.to_string()).uncounted(), input, move |_, mark| Grouper {
            size,
            key: key.clone(),
            groups: BTreeMap::new(),
            starts: BTreeSet::from_iter(mark.state::<Vec<u64>>()),
            refill_to: mark.input(0).read,
            marked: mark.input(0).read.into(),
        })
    })
}

struct Grouper<T, K, F> {
    size: usize,
    key: Arc<F>,
    /// Each open group, with the position of its first element.
    groups: BTreeMap<K, (u64, Vec<T>)>,
    /// Where the groups that were open at the mark began. Below `refill_to`, no other group is wanted.
    starts: BTreeSet<u64>,
    refill_to: u64,
    marked: Cell<u64>,
}

impl<T, K, F> Machine<T> for Grouper<T, K, F>
where
    T: Send + 'static,
    K: Ord + Send + 'static,
    F: Fn(&T) -> K + Send + Sync + 'static,
{
    type Out = (K, Vec<T>);

    fn accept(&mut self, index: u64, element: T, out: &mut Items<Self::Out>) {
        let mut group = match self.groups.entry((self.key)(&element)) {
            Entry::Occupied(group) => group,
            Entry::Vacant(_) if index < self.refill_to && !self.starts.contains(&index) => return,
            Entry::Vacant(place) if self.size == 1 => {
                return out.push(Ok((place.into_key(), vec![element])));
            }
            Entry::Vacant(place) => {
                place.insert((index, vec![element]));
                return;
            }
        };
        group.get_mut().1.push(element);
        if group.get().1.len() == self.size {
            let (key, (_, elements)) = group.remove_entry();
            out.push(Ok((key, elements)));
        }
    }

    fn finish(&mut self, _: u64, out: &mut Items<Self::Out>) -> Flow {
        let groups = std::mem::take(&mut self.groups).into_iter();
        out.extend(groups.map(|(key, (_, elements))| Ok((key, elements))));
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        // A mark visits every group, so it is left only once in as many elements.
        if read - self.marked.get() < self.groups.len() as u64 {
            return None;
        }
        self.marked.set(read);
        let state: Vec<_> = self.groups.values().map(|(start, _)| *start).collect();
        Some(Restart { from: state.iter().copied().fold(read, u64::min), state })
    }
}
