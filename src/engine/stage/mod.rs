//! Opening and polling stages, and the bases that operators are written on.

mod context;
mod continued;
mod cursor;
mod each;
mod input;
mod machine;
mod plan;
mod root;

pub(crate) use self::{
    context::{EndSignal, StageContext},
    continued::{Begun, continued, seed_log},
    cursor::Cursor,
    each::{each, one_to_one},
    input::Input,
    machine::{Machine, Restart, machine, open_machine},
    plan::{Opened, Plan, ReadRows},
    root::Root,
};
