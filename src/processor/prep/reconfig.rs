//! The rules for changing a cluster's members.

use std::collections::BTreeSet;

use super::rules::Judge;
use crate::model::{Change, Error, Members, MembersChange, Permission, Result, is_majority, path};
use crate::tree::Usage;

/// What the leader knows of the servers that are in touch with it.
#[derive(Default)]
pub(crate) struct Candidates {
    pub(crate) caught_up: BTreeSet<u64>,
    /// They would forget what they had acknowledged.
    pub(crate) without_log: BTreeSet<u64>,
}

impl Candidates {
    pub(crate) fn have_quorum(&self, members: &Members) -> bool {
        is_majority(members.voters().map(|id| self.caught_up.contains(&id)))
    }
}

impl Judge<'_> {
    pub(super) fn reconfig(
        &mut self,
        change: &MembersChange,
        version: Option<i64>,
    ) -> Result<Change> {
        let mut node = self.view.get(path::CONFIG).ok_or_else(|| Error::no_node(path::CONFIG))?;
        let old = node.data.take().unwrap_or_default();
        let actual = Members::version(&old);
        if let Some(expected) = version.filter(|&expected| expected != actual) {
            return Err(Error::BadConfigVersion { expected, actual });
        }
        let members = Members::read(&old).changed(change)?;
        self.check_voters(&members)?;
        self.caller.require(Permission::WRITE, &node.acls, path::CONFIG)?;

        let data = members.text(self.view.zxid());
        let growth = Usage { count: 0, bytes: data.len() as i64 - old.len() as i64 };
        (node.data_length, node.data) = (data.len(), Some(data.clone()));
        (node.version, node.mtime) = (-1, self.time);
        self.view.put(path::CONFIG, Some(node), growth);
        Ok(Change::Configure { data })
    }

    fn check_voters(&self, members: &Members) -> Result<()> {
        let (fewest, candidates) =
            (self.engine.settings.fewest_voters, self.engine.candidates.lock());
        let refuse = |reason: String| Err(Error::bad_arguments(path::CONFIG, &reason));
        if members.voters().count() < fewest {
            refuse(format!("at least {fewest} members must vote"))
        } else if let Some(id) = members.voters().find(|id| candidates.without_log.contains(id)) {
            refuse(format!("member {id} keeps no log on disk, so it cannot vote"))
        } else if candidates.have_quorum(members) {
            Ok(())
        } else {
            Err(Error::NewConfigNoQuorum)
        }
    }
}
