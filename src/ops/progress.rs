use std::{
    task::{Context as TaskContext, Poll},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    Dataset,
    engine::{Flow, Items, Pace},
};

const COUNTED: &str = "{msg} {wide_bar} {human_pos}/{human_len} [{elapsed}, {eta} left, {per_sec}]";
const OPEN_ENDED: &str = "{msg} {spinner} {human_pos} [{elapsed}, {per_sec}]";

pub(crate) fn with_progress<T: Send + 'static>(input: Dataset<T>, label: &str) -> Dataset<T> {
    let label = label.to_owned();
    let plan = input.plan.clone().wrapped(move |cx, mut opened| {
        let bar =
            ProgressBar::no_length().with_style(style(OPEN_ENDED)).with_message(label.clone());
        let bar = bar.with_position(opened.position).with_finish(ProgressFinish::Abandon);
        let (node, mut pace) = (cx.node.clone(), Pace::new(Duration::from_millis(10)));
        move |cx: &mut TaskContext<'_>, out: &mut Items<T>, max| {
            let base = out.len();
            let polled = opened.run.poll_fill(cx, out, max);
            opened.position += (out.len() - base) as u64;
            if pace.is_due() || !matches!(polled, Poll::Ready(Ok(Flow::More))) {
                // The count becomes known when the files have been listed.
                if let (None, Some(len)) = (bar.length(), node.cardinality().exact()) {
                    bar.set_length(len);
                    bar.set_style(style(COUNTED));
                }
                bar.set_position(opened.position);
            }
            polled
        }
    });
    input.with_plan(plan)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}
