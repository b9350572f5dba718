//! Where work runs, and the threads and memory that it may take.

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
    clock::{Clock, Pace},
    depth::DepthTuner,
    gauge::{Allowance, Occupancy, Side},
    load::SharedLoad,
    meter::{Meter, Role},
    pipe::{Readers, Sender, pipe, read_ahead},
    pool::Pool,
    process::{PerProcess, Process, ProcessBound},
    queue::TaskQueue,
    recycler::Recycler,
    resources::{Lease, cores},
    task::{Executor, Pipeline, Task},
    warm::{CACHE_LINE, warm, warm_head},
};
