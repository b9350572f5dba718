//! Random access to rows that several inputs share among them.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    task::{Context, Poll},
};

use crate::{
    Error, ErrorKind, Result,
    engine::{Cursor, Flow, Items, Plan, Polled, Rows, Run, StageContext},
};

/// Rows are shared out this many at a time, since an input may have none for a very long way.
const BLOCK: usize = 16 << 10;
/// While one row is awaited, the inputs of this many after it are started.
const STARTED_AHEAD: usize = 16;

/// `route` gives the place of a row's input among `inputs`, and its row there.
pub(super) fn routed<T: Send + 'static>(
    stage: &StageContext,
    inputs: Arc<Vec<Plan<T>>>,
    rows: Rows,
    route: impl Fn(u64) -> (usize, u64) + Send + 'static,
) -> Box<dyn Run<T>> {
    let (stage, (turns, unopened, open)) = (stage.clone(), Default::default());
    Box::new(Routed { stage, inputs, rows, route, turns, unopened, open })
}

struct Routed<T, F> {
    stage: StageContext,
    inputs: Arc<Vec<Plan<T>>>,
    rows: Rows,
    route: F,
    /// The input of each row that is left in the block.
    turns: VecDeque<usize>,
    unopened: BTreeMap<usize, Vec<u64>>,
    open: BTreeMap<usize, Cursor<T>>,
}

impl<T, F> Routed<T, F> {
    fn cursor(&mut self, place: usize) -> Result<&mut Cursor<T>> {
        if let Some(rows) = self.unopened.get(&place) {
            // The end of an input's rows is not that of the pass.
            let stage = self.stage.with(|stage| stage.end_signal = None);
            let rows = Rows::listed(rows.clone());
            let input = stage.rows_of(place as u64, &self.inputs[place], rows)?;
            self.unopened.remove(&place);
            self.open.insert(place, Cursor::new(input));
        }
        Ok(self.open.get_mut(&place).expect("each turn has an input"))
    }

    fn start_ahead(&mut self, cx: &mut Context<'_>) {
        for turn in 1..self.turns.len().min(STARTED_AHEAD) {
            let place = self.turns[turn];
            // An input that cannot open says so in its turn.
            if self.unopened.contains_key(&place)
                && self.stage.exec.has_room_for(0)
                && let Ok(cursor) = self.cursor(place)
            {
                let _ = cursor.poll_ready(cx, 1);
            }
        }
    }
}

impl<T: Send, F: Fn(u64) -> (usize, u64) + Send> Run<T> for Routed<T, F> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        if self.turns.is_empty() {
            self.open.clear();
            for (place, row) in self.rows.by_ref().take(BLOCK).map(&self.route) {
                self.turns.push_back(place);
                self.unopened.entry(place).or_default().push(row);
            }
            return Poll::Ready(Ok(if self.turns.is_empty() { Flow::End } else { Flow::More }));
        }
        let count = max.min(self.turns.len()).min(1024);
        let share = count.div_ceil(self.open.len() + self.unopened.len());
        for _ in 0..count {
            let Poll::Ready(item) = self.cursor(self.turns[0])?.poll_next(cx, share)? else {
                self.start_ahead(cx);
                return Poll::Pending;
            };
            let lost = || Error::new(ErrorKind::Io, "an input cannot go on after its last error");
            out.push(item.ok_or_else(lost)?);
            self.turns.pop_front();
        }
        Poll::Ready(Ok(Flow::More))
    }
}
