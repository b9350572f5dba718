//! Weights that are shares of the tokens.

use tensorfeed::{ErrorKind, prelude::*};

use crate::{all, assert_says, read, save};

/// Its corpus, its number there, and its tokens.
type Document = (usize, i64, usize);

/// Documents of about 50, 800 and 200 tokens, some of them empty.
fn corpus(number: usize) -> Dataset<Document> {
    let most = [100, 1_600, 400][number];
    Dataset::counter(0, 1).map(move |n| (number, n, (n * n * 7 + n) as usize % most))
}

fn mix(weights: &[f64], seed: u64) -> Dataset<Document> {
    let corpora = (0..).map(corpus).zip(weights.iter().copied());
    Dataset::sample_from_datasets_by_size(corpora, seed, |document| document.2)
}

/// Checks each corpus's share of the first million tokens.
#[track_caller]
fn assert_shares(documents: &[Document], weights: &[f64]) {
    let mut tokens = vec![0.0; weights.len()];
    let mut documents = documents.iter();
    while tokens.iter().sum::<f64>() < 1e6 {
        let &(corpus, _, len) = documents.next().expect("a million tokens");
        tokens[corpus] += len as f64;
    }
    for (count, weight) in tokens.iter().zip(weights) {
        let wanted = 1e6 * weight / weights.iter().sum::<f64>();
        assert!((count - wanted).abs() <= 3_000.0, "{tokens:?} for {weights:?}");
    }
}

#[tokio::test]
async fn the_shares_hold_over_a_million_tokens() {
    for weights in [&[0.7, 0.3][..], &[1.0, 8.0, 1.0], &[0.02, 0.0, 0.98], &[1e300, 1e300]] {
        for seed in 0..3 {
            assert_shares(
                &all(mix(weights, seed).take(30_000)).await,
                &weights.iter().map(|w| w / weights[0]).collect::<Vec<_>>(),
            );
        }
    }
    assert_ne!(all(mix(&[1.0; 3], 1).take(99)).await, all(mix(&[1.0; 3], 2).take(99)).await);
}

#[tokio::test]
async fn the_rest_divide_the_share_of_a_corpus_that_ends() {
    let corpora = [(corpus(0), 3.0), (corpus(1), 1.0), (corpus(2).take(20), 96.0)];
    let mixed = Dataset::sample_from_datasets_by_size(corpora, 1, |document| document.2);
    assert_shares(&all(mixed.skip(100).take(30_000)).await, &[3.0, 1.0, 0.0]);
}

#[tokio::test]
async fn a_corpus_of_empty_elements_holds_up_no_other() {
    let corpora = [0, 5].map(|len| (Dataset::once(len).repeat_forever(), 1.0));
    let lengths = all(Dataset::sample_from_datasets_by_size(corpora, 1, |len| *len).take(60)).await;
    assert!((9..=11).contains(&lengths.iter().filter(|&&len| len == 5).count()));
}

#[tokio::test]
async fn a_corpus_of_little_weight_is_not_forced_into_the_first_draws() {
    let mut rare = 0;
    for seed in 0..200 {
        let corpora = [(0, 0.999), (1, 0.001)].map(|(n, w)| (Dataset::once(n).repeat_forever(), w));
        let mixed = Dataset::sample_from_datasets_by_size(corpora, seed, |_| 100);
        rare += all(mixed.take(8)).await.into_iter().sum::<i32>();
    }
    assert!(rare < 8, "{rare}");
}

#[tokio::test]
async fn changed_shares_hold_and_no_document_is_lost_or_repeated() {
    let build = |weights| mix(weights, 1).shuffle(20, 2).prefetch(4);
    let (mut seen, mut saved) = read(build(&[0.7, 0.3]), 500).await;
    for weights in [&[0.2, 0.8][..], &[0.0, 0.5, 0.5], &[0.3, 0.3, 0.4]] {
        let changed = build(weights).resume_with_changes(&saved).await.unwrap();
        // A plain resume just after the change replays the old weights and then the new.
        let (first, early) = read(changed.clone(), 3).await;
        let rest;
        (rest, saved) = read(build(weights).resume(&early).await.unwrap(), 12_000).await;
        assert_eq!(rest, all(changed.skip(3).take(12_000)).await);
        assert_shares(&rest[300..], weights);
        seen.extend(first.into_iter().chain(rest));
    }
    for corpus in 0..3 {
        let mut numbers = Vec::from_iter(seen.iter().filter(|d| d.0 == corpus).map(|d| d.1));
        numbers.sort_unstable();
        // The shuffle still holds some of the last.
        numbers.truncate(numbers.len() - 300);
        assert!(numbers.iter().copied().eq(0..numbers.len() as i64));
    }
}

#[tokio::test]
async fn a_mix_by_elements_is_another_stage() {
    let by_elements = Dataset::sample_from_datasets((0..).map(corpus).zip([1.0, 1.0]), 1);
    let error = mix(&[1.0, 1.0], 1).resume_with_changes(&save(&by_elements)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_says(&error, &["by_size"]);
}
