//! Building, viewing and parsing `Example` and `SequenceExample`.

mod building;
mod errors;
mod parsing;
mod protobuf;
mod reference;
mod spelling;
mod tensorflow;
