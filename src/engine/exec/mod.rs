//! Where work runs, and the threads and memory that it may take.

mod allowance;
mod clock;
mod depth;
mod gauge;
mod headroom;
mod load;
mod meter;
mod pipe;
mod pool;
mod process;
mod queue;
mod recycler;
pub(super) mod resources;
pub(crate) mod task;
mod usage;
mod warm;

pub(crate) use self::{
    allowance::Allowance,
    clock::{Clock, Pace},
    depth::DepthTuner,
    gauge::{Occupancy, Side},
    load::SharedLoad,
    meter::{Meter, Role},
    pipe::{Readers, Sender, pipe, read_ahead},
    pool::{Pool, cores},
    process::{PerProcess, Process, ProcessBound},
    queue::TaskQueue,
    recycler::Recycler,
    resources::Lease,
    task::{Executor, Pipeline, Task},
    warm::{CACHE_LINE, warm, warm_head},
};
