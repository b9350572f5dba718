use super::reindex::prefix;
use crate::{Dataset, engine::Node};

pub(crate) fn version<T: Send + 'static>(input: Dataset<T>, version: &str) -> Dataset<T> {
    input
        .then(|input| prefix(Node::new("version", &[&input.node]).params(version), input, u64::MAX))
}
