//! What must hold for every case.

use std::{path::Path, time::Duration};

use tensorfeed::{Dataset, Error, ErrorKind};

use crate::{
    builder::Builder,
    case::{Case, Distance},
    corpus::Corpus,
    job::{Item, Job},
};

/// No pipeline makes a negative number.
const SENTINEL: i64 = -1;
/// It only lets stages read ahead. No outcome may depend on it.
const PAUSE: Duration = Duration::from_millis(3);

#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) details: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FaultKind {
    Hang,
    Panic,
    PassEndsWithoutCause,
    SkippableErrorEndsPass,
    RandomAccessChangesItems,
    RestartFails,
    BreaksChangeItems,
}

impl FaultKind {
    pub(crate) fn with(self, details: impl ToString) -> Fault {
        Fault { kind: self, details: details.to_string() }
    }
}

/// `scratch` is an empty folder for disk caches.
pub(crate) async fn verify(case: &Case, corpus: &Corpus, scratch: &Path) -> Result<(), Fault> {
    let builder = |caches| Builder::new(corpus, &scratch.join(caches));
    let first = builder("unbroken");
    let unbroken = rest(Job::start(case, &first)).await;

    // The last item of one lane may lie anywhere among the steps.
    let last_items = match case.lanes {
        Some(_) => &unbroken[..],
        None => &unbroken[unbroken.len().saturating_sub(1)..],
    };
    if let Some(error) = unbroken.last().and_then(pass_ending) {
        // Every file is there and readable, so only a stage that refuses its input ends a pass.
        if error.kind() != ErrorKind::InvalidInput || !first.may_refuse() {
            return Err(
                FaultKind::PassEndsWithoutCause.with(format!("{:?}: {error}", error.kind()))
            );
        }
    } else if last_items.iter().any(Result::is_err) {
        check_pass_goes_on(case, &builder("sentinel")).await?;
    }
    if !first.may_refuse() {
        let in_order = rest(Job::start(case, &builder("in order").without_random_access())).await;
        compare(&unbroken, &in_order, FaultKind::RandomAccessChangesItems)?;
    }
    let second = builder(if case.warm_caches { "unbroken" } else { "broken" });
    check_breaks(case, &second, &unbroken).await
}

/// A pass that ends with a skippable error has run out of items, so what is chained to it follows.
async fn check_pass_goes_on(case: &Case, builder: &Builder) -> Result<(), Fault> {
    let job = Job::start_with(case, builder, |dataset| dataset.chain(Dataset::once(SENTINEL)));
    let items = rest(job).await;
    let found = items.iter().flatten().flatten().filter(|&&element| element == SENTINEL).count();
    let expected = case.lanes.map_or(1, |sharing| sharing.lanes);
    if found == expected {
        return Ok(());
    }
    let last = show(&items[items.len().saturating_sub(2)..]);
    Err(FaultKind::SkippableErrorEndsPass
        .with(format!("{found} sentinels of {expected}, and last {last}")))
}

async fn check_breaks(case: &Case, builder: &Builder, unbroken: &[Item]) -> Result<(), Fault> {
    let (mut job, mut items, mut positions) = (Job::start(case, builder), Vec::new(), Vec::new());
    let placed = |fault: Fault, positions: &[usize]| {
        fault.kind.with(format!("with breaks at {positions:?}: {}", fault.details))
    };
    for stop in &case.breaks {
        let left = unbroken.len().saturating_sub(items.len());
        let steps = match stop.after {
            Distance::Items(count) => count.min(left),
            Distance::PercentOfRest(percent) => left * percent / 100,
            Distance::PastTheEnd => left + 1,
        };
        for _ in 0..steps {
            items.extend(job.next().await);
        }
        // A checkpoint after the error that ends a pass lies just before it.
        items.pop_if(|item| pass_ending(item).is_some());
        positions.push(items.len());
        if stop.pause {
            tokio::time::sleep(PAUSE).await;
        }
        let restarted =
            job.restart(stop.by, case, &builder.retuned(positions.len() as u64 / 2)).await;
        job = restarted.map_err(|error| placed(FaultKind::RestartFails.with(error), &positions))?;
    }
    items.extend(rest(job).await);
    compare(&items, unbroken, FaultKind::BreaksChangeItems).map_err(|f| placed(f, &positions))
}

fn pass_ending(item: &Item) -> Option<&Error> {
    item.as_ref().err().filter(|error| !error.kind().is_skippable())
}

async fn rest(mut job: Job) -> Vec<Item> {
    let mut items = Vec::new();
    while let Some(item) = job.next().await {
        items.push(item);
    }
    items
}

/// Errors are equal if their kinds are.
fn compare(found: &[Item], expected: &[Item], kind: FaultKind) -> Result<(), Fault> {
    let same = |(a, b): &(&Item, &Item)| {
        a.as_ref().map_err(|error| error.kind()) == b.as_ref().map_err(|error| error.kind())
    };
    let at = found.iter().zip(expected).take_while(same).count();
    if at == found.len() && at == expected.len() {
        return Ok(());
    }
    Err(kind.with(format!(
        "{} items for {}, and from item {at} on\n    found    {}\n    expected {}",
        found.len(),
        expected.len(),
        show(&found[at..]),
        show(&expected[at..]),
    )))
}

fn show(items: &[Item]) -> String {
    let shown = items.iter().take(4).map(|item| match item {
        Ok(elements) => format!("{elements:?}"),
        Err(error) => format!("{:?}({error})", error.kind()),
    });
    let end = if items.len() > 4 { "..." } else { "the end" };
    shown.chain([end.to_owned()]).collect::<Vec<_>>().join(", ")
}
