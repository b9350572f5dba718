//! Compiles and runs every Rust snippet in the README and docs/ as a doctest.

macro_rules! pages {
    ($($(#[$condition:meta])? $name:ident: $path:literal,)+) => {
        $($(#[$condition])? #[doc = include_str!($path)] mod $name {})+
    };
}

pages! {
    readme: "../README.md",
    archives: "../docs/archives.md",
    batching: "../docs/batching.md",
    distributed: "../docs/distributed.md",
    example: "../docs/example.md",
    #[cfg(feature = "testing")]
    extending: "../docs/extending.md",
    formats: "../docs/formats.md",
    #[cfg(feature = "image")]
    images: "../docs/images.md",
    operators: "../docs/operators.md",
    #[cfg(feature = "arrow-60")]
    parquet: "../docs/parquet.md",
    performance: "../docs/performance.md",
    #[cfg(feature = "image")]
    recipes: "../docs/recipes.md",
    resume: "../docs/resume.md",
    service: "../docs/service.md",
    storage: "../docs/storage.md",
    tfrecord: "../docs/tfrecord.md",
    trainers: "../docs/trainers.md",
    writing: "../docs/writing.md",
}
