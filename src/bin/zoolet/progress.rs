//! A progress bar, which shows only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use zoolet::migrate::Progress;

/// The bar goes when the result is dropped.
pub(crate) fn bar() -> anyhow::Result<impl FnMut(Progress)> {
    let measured = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent}%")?;
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let mut shown = "";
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
