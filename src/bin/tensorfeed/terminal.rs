//! Messages and progress bars. Text from a file never reaches a terminal as control characters.

use std::{
    fmt::{self, Display, Write as _},
    io::{self, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tensorfeed::storage::File;

/// Whether a terminal would act on it, or would show the text around it in another order.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows a value on one line, with its control characters written as escapes.
pub(crate) struct Escaped<T>(pub(crate) T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match is_control(c) {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}

pub(crate) fn tell(message: impl Display) {
    // There is nowhere else to report a failure of this.
    writeln!(io::stderr(), "tensorfeed: {}", Escaped(message)).ok();
}

/// Has the library's warnings and any panic go through `tell`.
pub(crate) fn capture_messages() {
    struct Log;

    impl Write for Log {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            tell(String::from_utf8_lossy(line).trim());
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(|| Log);
    log.without_time().with_target(false).init();
    std::panic::set_hook(Box::new(|panic| tell(panic)));
}

/// A bar of the records of `files`, which is drawn only on a terminal and cleared when it is dropped.
pub(crate) fn record_bar(label: &'static str, files: &[File]) -> ProgressBar {
    bar(label, files.iter().map(File::records).sum())
}

pub(crate) fn bar(label: &'static str, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{msg} {wide_bar} {human_pos}/{human_len} [{elapsed}, {eta} left]",
        None => "{msg} {spinner} {human_pos} [{elapsed}]",
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
    let bar = bar.with_message(label).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
