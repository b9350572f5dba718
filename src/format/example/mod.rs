//! `tf.train.Example` and `tf.train.SequenceExample`, the usual contents of a TFRecord file.
//!
//! | To | Use |
//! |---|---|
//! | parse records into arrays | [`Schema`], [`SequenceSchema`] |
//! | see what a record holds | [`ExampleView`], [`SequenceExampleView`] |
//! | write a record | [`Example`], [`SequenceExample`] |
//!
//! A schema is made of one [`Spec`] for each feature, and the types of its results follow from
//! them. Parsing is fastest after batching, as in
//! `.batch(256).try_par_map(Auto, move |records| schema.parse_batch(&records))`.
//!
//! ```
//! use tensorfeed::example::{Example, FixedLen, Padded, Schema};
//! use tensorfeed::ndarray::array;
//!
//! let records = [
//!     Example::new().with("tokens", [5, 6, 7]).with("score", 0.5).encode(),
//!     Example::new().with("tokens", [8]).with("score", 1.5).encode(),
//! ];
//! let schema = Schema::new((Padded::<i64>::new("tokens"), FixedLen::<f32>::new("score")));
//!
//! let (tokens, scores) = schema.parse_batch(&records)?;
//! assert_eq!(tokens, array![[5, 6, 7], [8, 0, 0]]);
//! assert_eq!(scores, array![0.5, 1.5]);
//! # tensorfeed::ok(())
//! ```

mod builder;
mod cell;
mod encoded;
mod feature;
mod index;
mod keys;
mod message;
mod predictor;
mod proto;
mod schema;
mod spec;
mod value;
mod varints;
mod view;
mod wire;

pub use self::{
    builder::{Example, SequenceExample},
    feature::Feature,
    schema::{Schema, SequenceSchema},
    spec::{
        FixedLen, ListSpec, NestedFeature, Padded, PaddedWithLengths, Partition, RaggedFeature,
        SparseFeature, Spec, VarLen,
    },
    value::{Record, Value},
    view::{ExampleView, FeatureView, SequenceExampleView},
};
