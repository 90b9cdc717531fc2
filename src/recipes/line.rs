//! The order of the sequential nodes in a folder, whichever library made them.

use super::link::{child, parent_and_name};
use super::ticket::Ticket;
use crate::Result;

/// The number at the end of a name. It is negative once the parent's counter has wrapped.
fn sequence(name: &str) -> Option<i32> {
    let digits = name.bytes().rev().take(10).take_while(u8::is_ascii_digit).count();
    let stem = &name[..name.len() - digits];
    let is_negative = stem.ends_with("--") || stem.ends_with("_-");
    let number = &name[stem.len() - usize::from(is_negative)..];
    number.parse().ok().filter(|_| number.len() >= 10)
}

/// The sequential names, oldest first.
pub(super) fn sorted(names: Vec<String>) -> Vec<String> {
    let mut line = Vec::from_iter(names.into_iter().filter_map(|it| Some((sequence(&it)?, it))));
    let origin = line.first().map_or(0, |(number, _)| *number);
    line.sort_unstable_by_key(|(number, _)| number.wrapping_sub(origin));
    line.into_iter().map(|(_, name)| name).collect()
}

/// Curator's and kazoo's marks for the read side of a lock.
fn is_shared(name: &str) -> bool {
    name.contains("__READ__") || name.contains("__rlock__")
}

impl Ticket {
    /// Those of the folder's `names` that are older than this, each with a negative distance.
    pub(super) fn ahead<'a>(
        &self,
        names: &'a [String],
    ) -> Result<impl Iterator<Item = (i32, &'a str)> + use<'a>> {
        let name = parent_and_name(&self.path).1;
        let own = sequence(name).filter(|_| names.iter().any(|it| it == name));
        let own = own.ok_or_else(|| self.gone())?;
        let placed =
            names.iter().filter_map(move |it| Some((sequence(it)?.wrapping_sub(own), &**it)));
        Ok(placed.filter(|(distance, _)| *distance < 0))
    }

    /// The nearest node that this must wait for, and whether that is the only one.
    pub(super) async fn blocker(&self) -> Result<Option<(String, bool)>> {
        let (folder, name) = parent_and_name(&self.path);
        let (names, shares) = (self.link().list(folder).await?, is_shared(name));
        let blockers =
            Vec::from_iter(self.ahead(&names)?.filter(|it| !(shares && is_shared(it.1))));
        Ok(blockers.iter().max().map(|(_, name)| (child(folder, name), blockers.len() == 1)))
    }

    /// Waits until nothing ahead excludes this, watching only the nearest node that does.
    pub(super) async fn wait_turn(&self) -> Result<()> {
        while let Some((blocker, is_last)) = self.blocker().await? {
            self.link().outlast(&blocker).await?;
            // No node can get in ahead, so there is no need to list again.
            if is_last {
                return self.link().read(&self.path).await?.map(drop).ok_or_else(|| self.gone());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_holds_across_libraries_and_a_wrapped_counter() {
        let line = [
            "z-lock-2147483646",
            "9f__lock__2147483647",
            "y-lock--2147483648",
            "x-__READ__-2147483647",
        ];
        let names = line.iter().rev().chain(&["config", "v2", "é"]).map(|it| it.to_string());
        assert_eq!(sorted(names.collect()), line);
        assert_eq!(sequence("lock--000000001"), Some(-1));
        assert_eq!(sequence("n10000000003"), Some(3));
    }
}
