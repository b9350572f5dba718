use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, TryFutureExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    Dataset,
    engine::{Flow, Items, Node, Opened, Pace},
};

const COUNTED: &str = "{msg} {wide_bar} {human_pos}/{human_len} [{elapsed}, {eta} left, {per_sec}]";
const OPEN_ENDED: &str = "{msg} {spinner} {human_pos} [{elapsed}, {per_sec}]";

pub(crate) fn with_progress<T: Send + 'static>(mut input: Dataset<T>, label: &str) -> Dataset<T> {
    let (open, label) = (input.plan.open.clone(), label.to_owned());
    input.plan.parts = None;
    input.plan.open = Arc::new(move |stage, start| {
        Ok(with_bar(open(stage, start)?, stage.node.clone(), label.clone()))
    });
    input
}

fn with_bar<T: 'static>(opened: Opened<T>, node: Arc<Node>, label: String) -> Opened<T> {
    let (mut position, mut run) = match opened {
        Opened::Running(position, run) => (position, run),
        Opened::Later(later) => {
            return Opened::Later(later.map_ok(|opened| with_bar(opened, node, label)).boxed());
        }
    };
    let bar = ProgressBar::no_length().with_style(style(OPEN_ENDED)).with_message(label);
    let bar = bar.with_position(position).with_finish(ProgressFinish::Abandon);
    let mut pace = Pace::new(Duration::from_millis(10));
    Opened::at(position, move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
        let base = out.len();
        let polled = run.poll_fill(cx, out, max);
        position += (out.len() - base) as u64;
        if pace.is_due() || !matches!(polled, Poll::Ready(Ok(Flow::More))) {
            // The count becomes known when the files have been listed.
            if let (None, Some(len)) = (bar.length(), node.cardinality().exact()) {
                bar.set_length(len);
                bar.set_style(style(COUNTED));
            }
            bar.set_position(position);
        }
        polled
    })
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}
