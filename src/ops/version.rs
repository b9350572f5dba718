use std::task::Context as TaskContext;

use super::remap::Remap;
use crate::{
    Dataset,
    engine::{Items, Node, Opened, Plan},
};

pub(crate) fn version<T: Send + 'static>(input: Dataset<T>, version: &str) -> Dataset<T> {
    input.then(|input| {
        let node = Node::new("version", &[&input.node]).params(version);
        let access = Remap::new(&input, |_, _| |row| row);
        let plan = Plan::new(node, move |cx, start| {
            let mut input = cx.input(&input, start);
            Ok(Opened::at(start, move |cx: &mut TaskContext<'_>, out: &mut Items<T>, max| {
                input.poll_forward(cx, out, max)
            }))
        });
        match access {
            Some(access) => access.extend(plan),
            None => plan,
        }
    })
}
