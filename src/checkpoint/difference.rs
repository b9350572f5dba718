//! How a pipeline differs from the one that saved a checkpoint, stage by stage.

use super::fingerprint::Fingerprint;
use crate::{
    Error, ErrorKind, Result,
    engine::{
        Keys, Label, Outline, Reliance, Setting, Variable,
        align::{Alignment, Former, Mismatch, is_numbered},
        keys_by_place,
    },
};

/// A label is cut to this many characters in a message.
const LONGEST_SHOWN: usize = 160;

pub(super) struct Difference {
    pub(super) stage: usize,
    pub(super) was: Was,
    /// For messages.
    pub(super) text: String,
}

pub(super) enum Was {
    /// The count of a `take`.
    Count(u64),
    Setting(Setting),
}

impl Difference {
    /// Whether the elements change, so that the user must ask for it.
    pub(super) fn is_a_change(&self) -> bool {
        use Setting::{BatchSizes, Files, Weights};
        matches!(self.was, Was::Setting(BatchSizes(_) | Weights(_) | Files(_)))
    }

    pub(super) fn refuse(&self, advice: &str) -> Error {
        match self.was {
            Was::Setting(Setting::Files(_)) => Error::new(
                ErrorKind::Changed,
                format!("the files have changed since the checkpoint: {}. {advice}", self.text),
            ),
            _ => refusal(&self.text, advice),
        }
    }
}

fn refusal(difference: &str, advice: &str) -> Error {
    Error::checkpoint(format!(
        "the checkpoint comes from other stages or seeds: {difference}. {advice}"
    ))
}

fn describe(stage: usize, then: Option<&Label>, now: Option<&Label>) -> String {
    let [then, now] = [then, now].map(|label| match label.map(Label::to_string) {
        Some(text) if text.chars().count() > LONGEST_SHOWN => {
            format!("`{}...`", String::from_iter(text.chars().take(LONGEST_SHOWN)))
        }
        Some(text) => format!("`{text}`"),
        None => "nothing".into(),
    });
    format!("stage {} was {then} and is now {now}", stage + 1)
}

fn unacceptable(stage: usize, then: Option<&Label>, now: Option<&Label>) -> Error {
    let advice = match (then, now) {
        (None, _) => "Call `resume` on the pipeline without it, and add it to the result",
        (Some(then), Some(now))
            if then.name == now.name
                && then.weights().len() > now.weights().len()
                && then.params.starts_with("weights=") =>
        {
            "Retire a corpus with a weight of 0 and `resume_with_changes`. Later, all retired ones \
             can leave the list together, with no other change of weights"
        }
        (Some(then), Some(now)) if then.name == now.name && then.params.contains("size=") => {
            "`resume_with_changes` does not take that either. For another batch size, call `resume` \
             on the pipeline as it was, and add `rebatch` to the result"
        }
        _ => {
            "No call takes that change, so build the stage as it was. Stages can be added to the \
              result of `resume`"
        }
    };
    refusal(&describe(stage, then, now), advice)
}

/// The error for stages of other kinds. `now` has a label for each stage of the outline.
pub(super) fn other_stages(
    stored: &[Label],
    outline: &Outline<'_>,
    now: &[Label],
    at: Mismatch,
) -> Error {
    let then = Vec::from_iter(stored.iter().filter(|label| is_numbered(label)));
    let corpora =
        |label: &&Label| (label.name == "sample_from_datasets").then(|| label.weights().len());
    // With other corpora, the two lists differ in more than the fault.
    if let Some(stage) = at.stage
        && !then.iter().filter_map(corpora).eq(now.iter().filter_map(|label| corpora(&label)))
    {
        return unacceptable(stage, at.stored.as_ref(), now.get(stage));
    }
    let is_same = |stage: usize| {
        let (Some(then), Some(now)) = (then.get(stage), now.get(stage)) else { return false };
        then.name == now.name
            && (then.params == now.params || outline.stages[stage].node.variable.is_some())
    };
    let stage = (0..).find(|&stage| !is_same(stage)).unwrap_or(0);
    unacceptable(stage, then.get(stage).copied(), now.get(stage))
}

/// The differences in the order of the stages, or an error for the first that no call takes.
pub(super) async fn differences(
    aligned: &Alignment<'_>,
    (outline, labels): (&Outline<'_>, &[Label]),
    fingerprint: &Fingerprint,
) -> Result<Vec<Difference>> {
    let paired = aligned.former.iter().enumerate().filter_map(|(at, f)| Some((at, f.as_ref()?)));
    let (paired, mut found) = (Vec::from_iter(paired), Vec::new());
    for &(stage, former) in &paired {
        let (then, now) = (Some(&former.label), Some(&labels[stage]));
        let was = parameter(outline, stage, former, &labels[stage]);
        let was = was.ok_or_else(|| unacceptable(stage, then, now))?;
        found.extend(was.map(|was| Difference { stage, was, text: describe(stage, then, now) }));
    }
    for &(stage, former) in &paired {
        let Some(source) = &outline.stages[stage].node.source else { continue };
        if let Some(count) = fingerprint.check(source, former.later_sources).await? {
            let files = source.files.listed().unwrap_or_default();
            let first = files.get(count as usize).map_or("", |file| &file.name);
            let text = format!(
                "stage {} listed {count} files and now lists {}, the new ones from `{first}` on",
                stage + 1,
                files.len()
            );
            found.push(Difference { stage, was: Was::Setting(Setting::Files(count)), text });
        }
    }
    found.sort_by_key(|difference| difference.stage);
    found.extend(draw_keys(aligned, outline));
    Ok(found)
}

/// What a stage's parameter was, if that differs. `None` if the stage differs in any other way.
fn parameter(
    outline: &Outline<'_>,
    stage: usize,
    former: &Former,
    now: &Label,
) -> Option<Option<Was>> {
    let (node, then) = (outline.stages[stage].node, &former.label);
    if then.pinned != now.pinned {
        return None;
    }
    let (was, is_rest_same) = match (&node.variable, node.keys) {
        (Some(Variable::Weights(all)), _) => {
            let [rest, same] = [then, now].map(|label| label.params.split_once(']').map(|p| p.1));
            let weights = former.weights(all.len());
            let bits = Setting::Weights(weights.iter().map(|weight| weight.to_bits()).collect());
            ((*weights != **all).then_some(Was::Setting(bits)), rest == same)
        }
        _ if then.params == now.params => (None, true),
        (Some(Variable::Count(_)), _) => (Some(Was::Count(then.params.parse().ok()?)), true),
        (Some(variable), _) => {
            let ((sizes, rest), (_, same)) =
                (batch_sizes(&then.params)?, batch_sizes(&now.params)?);
            let was = Was::Setting(Setting::BatchSizes(sizes));
            (matches!(variable, Variable::BatchSizes).then_some(was), rest == same)
        }
        // The `repeat` was added to a dataset that had been resumed in a later epoch.
        (None, Keys::Passes { first_epoch: 0 }) => {
            let (count, first) = then.params.split_once("from=")?;
            let was = Was::Setting(Setting::FirstEpoch(first.parse().ok()?));
            (Some(was), count.trim_end_matches(", ") == now.params)
        }
        (None, _) => (None, false),
    };
    is_rest_same.then_some(was)
}

/// The sizes in `size=8` or `sizes=[8, 4]`, and the parameters around them.
fn batch_sizes(params: &str) -> Option<(Vec<usize>, [&str; 2])> {
    let (before, (sizes, after)) = match params.strip_prefix("size=") {
        Some(rest) => ("", rest.split_once(',').unwrap_or((rest, ""))),
        None => {
            params.split_once("sizes=[").and_then(|(a, rest)| Some((a, rest.split_once(']')?)))?
        }
    };
    Some((sizes.split(", ").map(str::parse).collect::<Result<_, _>>().ok()?, [before, after]))
}

/// A corpus that comes or goes changes what the draws of every later stage are made from.
fn draw_keys(aligned: &Alignment<'_>, outline: &Outline<'_>) -> Vec<Difference> {
    let (mut keys, mut found) = (Vec::<(u64, u64)>::new(), Vec::new());
    for (number, (stage, former)) in outline.stages.iter().zip(&aligned.former).enumerate() {
        let node = stage.node;
        let read = match (&node.variable, former) {
            (Some(Variable::Weights(all)), Some(former)) => {
                let (weights, keys) = (former.weights(all.len()), keys_by_place(all));
                (0..all.len())
                    .filter(|&at| weights[at] > 0.0)
                    .map(|at| stage.inputs[keys[at]])
                    .collect()
            }
            _ => stage.inputs[..stage.inputs.len().min(node.live_inputs().len())].to_vec(),
        };
        let upstream = read.iter().map(|&input| keys[input]);
        let random_stages =
            upstream.clone().fold(node.is_random.into(), |sum: u64, key| sum.wrapping_add(key.0));
        let share = match node.reliance {
            Some(Reliance::SharedOrder) => node.share,
            _ => upstream.map(|key| key.1).find(|&share| share != 0).unwrap_or(0),
        };
        keys.push((random_stages, share));
        let draws = node.is_random || node.keys == Keys::Inner;
        if draws && former.is_some() && (random_stages, share) != (node.random_stages, node.share) {
            let was = Was::Setting(Setting::DrawKey { random_stages, share });
            found.push(Difference { stage: number, was, text: String::new() });
        }
    }
    found
}
