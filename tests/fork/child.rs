//! Runs assertions in a forked child.

use std::{
    fs,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind, set_hook},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Instant,
};

/// Only turns a hang into a failure.
const DEADLINE_SECONDS: u32 = 60;

/// One test's turn at forking.
pub(crate) struct Parent {
    _turn: MutexGuard<'static, ()>,
}

impl Parent {
    pub(crate) fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Gives the child's copy of `value` to `check`, and returns the parent's.
    #[track_caller]
    pub(crate) fn fork<T>(&self, value: T, check: impl FnOnce(T)) -> T {
        let mut value = Some(value);
        self.run(|| check(value.take().unwrap()));
        value.unwrap()
    }

    #[track_caller]
    pub(crate) fn run(&self, check: impl FnOnce()) {
        assert!(self.passes(check), "the child failed or hung");
    }

    pub(crate) fn passes(&self, check: impl FnOnce()) -> bool {
        // A thread that starts or ends holds a lock of the standard library, which the child needs.
        let started = Instant::now();
        while threads_awake() > 1 {
            assert!(started.elapsed().as_secs() < DEADLINE_SECONDS.into(), "a thread never rests");
            thread::yield_now();
        }
        // SAFETY: the other threads are asleep, and the child leaves without returning.
        let child = unsafe { libc::fork() };
        assert!(child >= 0, "{}", io::Error::last_os_error());
        if child == 0 {
            // SAFETY: it only sets a timer.
            unsafe { libc::alarm(DEADLINE_SECONDS) };
            // The harness captures panics in memory, which ends with the child.
            set_hook(Box::new(|panic| drop(writeln!(io::stderr(), "the child {panic}"))));
            let has_failed = catch_unwind(AssertUnwindSafe(check)).is_err();
            // SAFETY: it ends the process, and runs none of the parent's handlers.
            unsafe { libc::_exit(has_failed.into()) };
        }
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        unsafe { libc::waitpid(child, &mut status, 0) == child && status == 0 }
    }
}

fn threads_awake() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let states = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    states.filter(|state| !state.contains(") S ")).count()
}
