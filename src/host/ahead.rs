//! Making the items of a long sequence on one thread while another uses them.

use std::panic::resume_unwind;
use std::thread;

use super::thread::named;

/// A sequence of no more items than this is not worth a thread.
const MADE_ON_THE_SPOT: usize = 16;
/// Besides the one being made and the one in use. An item can be as large as a request.
const MOST_AHEAD: usize = 1;

/// Like `try_for_each`, but unless `inline` most items are made a little ahead, on a thread that ends
/// with the call.
pub(crate) fn try_for_each_ahead<T: Send, E>(
    name: &str,
    inline: bool,
    items: impl Iterator<Item = T> + Send,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let mut items = items.fuse().peekable();
    items.by_ref().take(MADE_ON_THE_SPOT).try_for_each(&mut consume)?;
    if !inline && items.peek().is_some() {
        thread::scope(|scope| {
            let ((sender, made), rest) = (crossbeam_channel::bounded(MOST_AHEAD), &mut items);
            let make = move || drop(rest.try_for_each(|item| sender.send(item)));
            let maker = named(name).spawn_scoped(scope, make);
            let consumed = made.into_iter().try_for_each(&mut consume);
            if let Ok(Err(panic)) = maker.map(|maker| maker.join()) {
                resume_unwind(panic);
            }
            consumed
        })?;
    }
    // This also stands in for a thread that could not be started.
    items.try_for_each(consume)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::catch_panic;

    #[test]
    fn every_item_comes_in_order_and_only_a_long_sequence_takes_a_thread() {
        let few = MADE_ON_THE_SPOT;
        for (count, inline) in
            [(0, false), (few, false), (few + 2, false), (999, false), (999, true)]
        {
            let items = (0..count).map(|number| (number, thread::current().id()));
            let mut seen = Vec::new();
            let see = |item| {
                seen.push(item);
                Ok::<(), ()>(())
            };
            assert_eq!(try_for_each_ahead("test", inline, items, see), Ok(()));
            assert!(seen.iter().map(|&(number, _)| number).eq(0..count));
            let is_ahead = seen.iter().any(|&(_, maker)| maker != thread::current().id());
            assert_eq!(is_ahead, count > few && !inline);
        }
    }

    #[test]
    fn an_error_stops_the_making() {
        let mut last_made = 0;
        let items = (0..10_000).inspect(|&number| last_made = number);
        let refuse = |number| if number < 100 { Ok(()) } else { Err(number) };
        assert_eq!(try_for_each_ahead("test", false, items, refuse), Err(100));
        assert!(last_made <= 100 + MOST_AHEAD + 1);
    }

    #[test]
    fn a_panic_in_the_making_is_not_taken_for_the_end() {
        let items = (0..).inspect(|&number| assert!(number < 100, "the disk is gone"));
        let ended = catch_panic("reading", || try_for_each_ahead("test", false, items, |_| Ok(())));
        assert_eq!(ended.unwrap_err().to_string(), "reading panicked: the disk is gone");
    }
}
