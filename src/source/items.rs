use super::in_memory;
use crate::{Dataset, engine::Node};

impl<T: Clone + Send + Sync + 'static> Dataset<T> {
    /// Items held in memory, which are cloned as they are read. It has random access.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::from_items(["a", "b"]).repeat(2).to_vec().await?, ["a", "b", "a", "b"]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "from_list")]
    pub fn from_items(items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<T> = items.into_iter().collect();
        let node = Node::new("from_items", &[]).params(format!("len={}", items.len()));
        Self::from_plan(in_memory(node, items.len() as u64, usize::MAX, move |row| {
            Ok(items[row as usize].clone())
        }))
    }

    /// One item.
    #[doc(alias = "from_tensors")]
    pub fn once(item: T) -> Self {
        Self::from_items([item])
    }
}
