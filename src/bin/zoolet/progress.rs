//! A progress bar, which shows only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use zoolet::StorageError;
use zoolet::migrate::Progress;

fn spinner() -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

/// Shows `step` and the time that it has taken, for work that cannot say how far it has come.
pub(crate) fn spin<T>(
    step: &'static str,
    work: impl FnOnce() -> Result<T, StorageError>,
) -> anyhow::Result<T> {
    let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}")?;
    let _shown = spinner().with_style(style).with_message(step);
    Ok(work()?)
}

/// The bar goes when the result is dropped.
pub(crate) fn bar() -> anyhow::Result<impl FnMut(Progress)> {
    let measured = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent}%")?;
    let (bar, mut shown) = (spinner(), "");
    Ok(move |Progress { step, done, total, .. }| {
        if std::mem::replace(&mut shown, step) != step {
            bar.set_style(if total > 0 {
                measured.clone()
            } else {
                ProgressStyle::default_spinner()
            });
            bar.set_message(step);
        }
        bar.set_length(total);
        bar.set_position(done);
    })
}
