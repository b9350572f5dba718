//! Tokenises two corpora with GPT-2's tokenizer, mixes them by tokens, packs them, and resumes.
//!
//! ```text
//! cargo run --manifest-path examples/tokenizer/Cargo.toml -- [TOKENIZER [PATTERN PATTERN]]
//! ```
//!
//! `TOKENIZER` is a model's name on huggingface.co, or a folder with its `tokenizer.json`. Each line
//! of the files that a pattern matches is a document. By default they are this library's manual and
//! its source.

use std::{path::Path, sync::Arc};

use tensorfeed::{BoxError, Checkpoint, Packing, ndarray::Array2, prelude::*, text};
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

const END_OF_TEXT: &str = "<|endoftext|>";
const SHARES: [f64; 2] = [0.7, 0.3];
const STEPS: usize = 50;

/// The tokens, and beside each the number of the corpus that it comes from.
type Batch = (Array2<u32>, Array2<usize>);

fn main() -> Result<(), BoxError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let own = |pattern| format!("{}/../../{pattern}", env!("CARGO_MANIFEST_DIR"));
    let patterns = match &arguments[..] {
        [] | [_] => [own("docs/*.md"), own("src/**/*.rs")],
        [_, first, second] => [first.clone(), second.clone()],
        _ => return Err("the arguments are [TOKENIZER [PATTERN PATTERN]]".into()),
    };
    // The download blocks, so it comes before the runtime.
    let name = arguments.first().map_or("openai-community/gpt2", String::as_str);
    let tokenizer = match Path::new(name) {
        folder if folder.is_dir() => tokenizers::from_file(folder.join("tokenizer.json")),
        _ => tokenizers::from_pretrained(name, None),
    };
    let tokenizer =
        tokenizer.map_err(|error| format!("cannot load the tokenizer {name}: {error}"))?;
    train(Arc::new(tokenizer), name, &patterns)
}

fn batches(
    tokenizer: &Arc<Tokenizer>,
    name: &str,
    patterns: &[String; 2],
) -> Result<Dataset<Batch>, BoxError> {
    let end = tokenizer.token_to_id(END_OF_TEXT).ok_or(format!("{name} has no {END_OF_TEXT}"))?;
    let corpus = |number: usize| {
        let (tokenizer, reader) = (tokenizer.clone(), text::Reader::new().skip_blank_lines());
        // A document that spells a special token stays text.
        let mut options = EncodeOptions::no_specials();
        options.encode_special_tokens = true;
        Dataset::list_files(&patterns[number])
            .shuffle(1_000, 7)
            .interleave(4, move |file| reader.read(file))
            .shuffle(1_000, 7)
            .repeat_forever()
            .try_par_map(Auto, move |text| {
                let mut tokens = Vec::new();
                tokenizer.encode_into(&text, &options, &mut tokens)?;
                let ids = Vec::from_iter(tokens.into_iter().map(u32::from).chain([end]));
                let sources = vec![number; ids.len()];
                Ok::<_, BoxError>((ids, sources))
            })
    };
    let corpora = (0..2).map(corpus).zip(SHARES);
    Ok(Dataset::sample_from_datasets_by_size(corpora, 7, |(ids, _)| ids.len())
        // A checkpoint cannot see into a closure, so this makes it refuse another tokenizer.
        .version(name)
        .packed_batch(Packing::concatenated(256), 8)
        .take(STEPS)
        .prefetch(Auto))
}

#[tokio::main]
async fn train(
    tokenizer: Arc<Tokenizer>,
    name: &str,
    patterns: &[String; 2],
) -> Result<(), BoxError> {
    let build = || batches(&tokenizer, name, patterns);
    let (mut stopped, mut seen) = (build()?, Vec::new());
    while seen.len() < STEPS / 2
        && let Some(batch) = stopped.try_next().await?
    {
        seen.push(batch);
    }
    let saved = stopped.checkpoint()?.to_bytes();
    drop(stopped);
    println!("stopped after {} batches, with a checkpoint of {} bytes", seen.len(), saved.len());

    seen.extend(build()?.resume(&Checkpoint::from_bytes(&saved)?).await?.to_vec().await?);
    if seen != build()?.to_vec().await? {
        return Err("the resumed run differs from an unbroken one".into());
    }
    println!("resumed: all {} batches equal those of an unbroken run", seen.len());

    let start = Vec::from_iter(seen.iter().flat_map(|(ids, _)| ids).copied().take(24));
    println!("the first row starts {:?}", tokenizer.decode(&start, &DecodeOptions::default())?);
    let sources = Vec::from_iter(seen.iter().flat_map(|(_, sources)| sources));
    let first = sources.iter().filter(|&&&source| source == 0).count();
    println!(
        "share: {:.3} of {} tokens are from the first corpus",
        first as f64 / sources.len() as f64,
        sources.len()
    );
    Ok(())
}
