//! Stats as a tree.

use std::fmt;

use super::{StageStats, Stats};
use crate::engine::with_stack;

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["stage", "elements", "own", "waiting", "buffer", "parallel", ""];
        let mut rows = vec![header.map(str::to_owned)];
        add_rows(&self.root, "", "", &mut rows);
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths = [0, 1, 2, 3, 4, 5].map(|column| width(column).unwrap_or(0));
        for [stage, figures @ .., notes] in &rows {
            let figures = figures.iter().zip(&widths[1..]);
            let figures: Vec<_> = figures.map(|(text, width)| format!("{text:>width$}")).collect();
            let line = format!("{stage:<0$}  {1}  {notes}", widths[0], figures.join("  "));
            writeln!(f, "{}", line.trim_end())?;
        }
        let [held, budget] = [self.memory_held, self.memory_budget].map(|bytes| bytes as f64 / 1e6);
        writeln!(f, "{held:.1} MB are held, of a budget of {budget:.1} MB")?;
        write!(f, "the consumer waited {:.1?} of {:.1?}", self.waiting, self.elapsed)?;
        self.bottleneck.iter().try_for_each(|bottleneck| write!(f, "\n{bottleneck}"))
    }
}

fn add_rows(stage: &StageStats, branch: &str, indent: &str, rows: &mut Vec<[String; 7]>) {
    let buffer = match stage.capacity {
        Some(capacity) if capacity < u64::from(u32::MAX) => {
            format!("{}/{capacity}", stage.buffered)
        }
        Some(_) => stage.buffered.to_string(),
        None => String::new(),
    };
    let notes = [
        (stage.bytes > 0).then(|| format!("{:.1} MB read", stage.bytes as f64 / 1e6)),
        (stage.errors > 0).then(|| format!("{} failed", stage.errors)),
        (stage.skipped > 0).then(|| format!("{} skipped", stage.skipped)),
        (stage.cut_sequences > 0).then(|| format!("{} overlong cut", stage.cut_sequences)),
        (stage.dropped_sequences > 0)
            .then(|| format!("{} overlong dropped", stage.dropped_sequences)),
    ];
    rows.push([
        format!("{branch}{}", stage.name),
        stage.elements.to_string(),
        format!("{:.1?}", stage.own_time),
        format!("{:.1?}", stage.waiting),
        buffer,
        stage.parallelism.map_or_else(String::new, |count| count.to_string()),
        notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ]);
    for (index, input) in stage.inputs.iter().enumerate() {
        let (branch, rest) =
            if index + 1 == stage.inputs.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        with_stack(|| {
            add_rows(input, &format!("{indent}{branch}"), &format!("{indent}{rest}"), rows)
        });
    }
}
