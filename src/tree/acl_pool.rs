//! One copy of each ACL, however many nodes have it.

use hashbrown::HashMap;

use crate::model::Acls;

#[derive(Default)]
pub(super) struct AclPool {
    uses: HashMap<Acls, usize>,
}

impl AclPool {
    /// Counts a use, and points `acls` at the shared copy.
    pub(super) fn intern(&mut self, acls: &mut Acls) {
        if acls.is_open() {
            return;
        }
        match self.uses.get_key_value_mut(acls) {
            Some((shared, uses)) => (*acls, *uses) = (shared.clone(), *uses + 1),
            None => drop(self.uses.insert(acls.clone(), 1)),
        }
    }

    pub(super) fn release(&mut self, acls: &Acls) {
        if acls.is_open() {
            return;
        }
        match self.uses.get_mut(acls) {
            Some(uses) if *uses > 1 => *uses -= 1,
            _ => drop(self.uses.remove(acls)),
        }
    }
}
