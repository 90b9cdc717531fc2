//! The rules of every write. Checks come in ZooKeeper's order, since the first to fail is reported.

use std::sync::Arc;
use std::time::Duration;

use super::outstanding::{Facts, View};
use crate::model::{
    Acls, Change, CreateMode, CreateOptions, CreateSequence, Data, Error, Lifetime, Limits,
    Operation, Password, Permission, Result, Role, SessionTerms, Zxid, path,
};
use crate::processor::Engine;
use crate::session::Attachment;
use crate::tree::{Usage, due, next_version};

const LONGEST_TTL_MILLIS: u128 = (1 << 40) - 1;

/// Decides one transaction.
pub(super) struct Judge<'a> {
    pub(super) engine: &'a Engine,
    pub(super) view: View<'a>,
    pub(super) caller: &'a Attachment,
    pub(super) time: i64,
    /// The ids in the ACLs stored so far. `auth` entries can make them longer than the request.
    pub(super) acl_bytes: usize,
}

impl Judge<'_> {
    pub(super) fn decide(&mut self, operation: &Operation, generation: Zxid) -> Result<Change> {
        let terms = self.view.session(self.caller.session);
        match (operation, terms) {
            (Operation::Reap { path }, _) => Ok(self.reap(path)),
            // The leader's own, when the members' settings have been edited.
            #[cfg(feature = "cluster")]
            (Operation::Reconfig { change, .. }, _) if self.caller.session.0 == 0 => {
                self.reconfig(change, None)
            }
            (Operation::OpenSession { timeout }, None) => {
                Ok(self.attach(*timeout, self.engine.new_password()?))
            }
            (Operation::ResumeSession { timeout, password }, Some(terms))
                if terms.password == *password =>
            {
                Ok(self.attach(*timeout, *password))
            }
            (Operation::ResumeSession { .. }, _) | (_, None) => Err(Error::SessionExpired),
            (_, Some(terms)) if terms.generation != generation => Err(Error::SessionMoved),
            (Operation::CloseSession, _) => Ok(self.close(false)),
            (Operation::ExpireSession, _) => Ok(self.close(true)),
            (Operation::Multi(parts), _) => self.multi(parts),
            (Operation::SetAcl { path, acls, version }, _) => self.set_acl(path, acls, *version),
            (Operation::Reconfig { .. }, _) if !self.engine.settings.allows_reconfig => {
                Err(Error::ReconfigDisabled)
            }
            #[cfg(feature = "cluster")]
            (Operation::Reconfig { change, version }, _) if self.is_member() => {
                self.reconfig(change, *version)
            }
            (Operation::Reconfig { .. }, _) => Err(Error::Unimplemented),
            (single, _) => self.part(single),
        }
    }

    fn multi(&mut self, parts: &[Operation]) -> Result<Change> {
        self.view.begin_multi(parts.len());
        let mut changes = Vec::with_capacity(parts.len());
        let decided = parts.iter().enumerate().try_for_each(|(index, part)| {
            let failed = |cause| Error::Multi { index, cause: Box::new(cause) };
            self.part(part).map(|change| changes.push(change)).map_err(failed)
        });
        self.view.finish_multi(decided.is_ok());
        decided.map(|()| Change::Multi(changes))
    }

    fn part(&mut self, operation: &Operation) -> Result<Change> {
        match operation {
            Operation::Create { path, data, options } => self.create(path, data, options),
            Operation::Delete { path, version } => self.delete(path, *version),
            Operation::SetData { path, data, version } => self.set_data(path, data, *version),
            Operation::Check { path, version } => {
                let node = self.valid_and_permitted(path, Permission::READ)?;
                check_version(path, *version, node.version).map(|()| Change::Nothing)
            }
            Operation::Malformed(error) => Err((**error).clone()),
            _ => Err(Error::MarshallingError),
        }
    }

    fn create(&mut self, asked: &Arc<str>, data: &Data, options: &CreateOptions) -> Result<Change> {
        let lifetime = self.lifetime(asked, options)?;
        let parent_path = path::checked_parent(asked)?;
        let acls = self.resolve(asked, &options.acls)?;
        let mut parent = self.permitted(parent_path, Permission::CREATE)?;
        let path = match options.mode.is_sequential() {
            true => format!("{asked}{}", CreateSequence(Some(parent.created))).into(),
            false => asked.clone(),
        };
        path::validate(&path)?;
        if self.view.get(&path).is_some() {
            return Err(Error::NodeExists { path: path.to_string() });
        }
        if let Lifetime::Ephemeral(_) = parent.lifetime {
            return Err(Error::NoChildrenForEphemerals { path: parent_path.into() });
        }
        let growth = Usage::of_node(data.len());
        self.check_quotas(&path, growth)?;

        (parent.created, parent.children) = (parent.created.wrapping_add(1), parent.children + 1);
        self.view.put(parent_path, Some(parent), Usage::default());
        let node = Facts {
            data_length: data.len(),
            data: Facts::kept(&path, data),
            acls: acls.clone(),
            lifetime,
            mtime: self.time,
            version: 0,
            aversion: 0,
            created: 0,
            children: 0,
        };
        self.view.put(path.clone(), Some(node), growth);
        Ok(Change::Create { path, data: data.clone(), acls, lifetime })
    }

    fn lifetime(&self, path: &str, options: &CreateOptions) -> Result<Lifetime> {
        use CreateMode::*;
        match (options.mode, options.ttl.map(|ttl| ttl.as_millis())) {
            (Persistent | PersistentSequential, None) => Ok(Lifetime::Persistent),
            (Ephemeral | EphemeralSequential, None) => Ok(Lifetime::Ephemeral(self.caller.session)),
            (Container | ContainerSequential, None) => Ok(Lifetime::Container),
            (Persistent | PersistentSequential, Some(millis @ 1..=LONGEST_TTL_MILLIS)) => {
                Ok(Lifetime::Ttl(millis as i64))
            }
            _ => {
                Err(Error::bad_arguments(path, "a TTL needs a persistent mode, and 1 to 2^40-1 ms"))
            }
        }
    }

    fn delete(&mut self, path: &Arc<str>, version: Option<i32>) -> Result<Change> {
        let parent_path = path::checked_parent(path)?;
        if path::is_built_in(path) {
            return Err(Error::bad_arguments(path, "a built-in node cannot be deleted"));
        }
        let parent = self.view.get(parent_path).ok_or_else(|| Error::no_node(path))?;
        self.caller.require(Permission::DELETE, &parent.acls, parent_path)?;
        let node = self.view.get(path).ok_or_else(|| Error::no_node(path))?;
        check_version(path, version, node.version)?;
        if node.children > 0 {
            return Err(Error::NotEmpty { path: path.to_string() });
        }
        Ok(self.remove(path, &node, parent))
    }

    fn remove(&mut self, path: &Arc<str>, node: &Facts, mut parent: Facts) -> Change {
        parent.children -= 1;
        self.view.put(path::parent(path), Some(parent), Usage::default());
        self.view.put(path.clone(), None, -Usage::of_node(node.data_length));
        Change::Delete { path: path.clone() }
    }

    /// Deletes the node, with no check of ACLs, if it exists and `is_wanted` says so.
    fn remove_if(&mut self, path: &Arc<str>, is_wanted: impl Fn(&Facts) -> bool) -> Change {
        let found = self.view.get(path).filter(is_wanted).zip(self.view.get(path::parent(path)));
        found.map_or(Change::Nothing, |(node, parent)| self.remove(path, &node, parent))
    }

    fn reap(&mut self, path: &Arc<str>) -> Change {
        let now = self.time;
        self.remove_if(path, |it| {
            due(it.lifetime, it.children, it.created, it.mtime).is_some_and(|due| due <= now)
        })
    }

    fn set_data(&mut self, path: &Arc<str>, data: &Data, version: Option<i32>) -> Result<Change> {
        let mut node = self.valid_and_permitted(path, Permission::WRITE)?;
        if **path == *path::CONFIG && self.is_member() {
            return Err(Error::bad_arguments(path, "the members change only through reconfig"));
        }
        let growth = Usage { count: 0, bytes: data.len() as i64 - node.data_length as i64 };
        self.check_quotas(path, growth)?;
        check_version(path, version, node.version)?;
        (node.data_length, node.data) = (data.len(), Facts::kept(path, data));
        (node.version, node.mtime) = (next_version(node.version), self.time);
        self.view.put(path.clone(), Some(node), growth);
        Ok(Change::SetData { path: path.clone(), data: data.clone() })
    }

    fn set_acl(&mut self, path: &Arc<str>, asked: &Acls, version: Option<i32>) -> Result<Change> {
        path::validate(path)?;
        let acls = self.resolve(path, asked)?;
        let mut node = self.permitted(path, Permission::ADMIN)?;
        check_version(path, version, node.aversion)?;
        (node.acls, node.aversion) = (acls.clone(), next_version(node.aversion));
        self.view.put(path.clone(), Some(node), Usage::default());
        Ok(Change::SetAcl { path: path.clone(), acls })
    }

    fn attach(&mut self, timeout: Duration, password: Password) -> Change {
        let terms = SessionTerms {
            timeout: self.engine.allowed_timeout(timeout),
            password,
            generation: self.view.zxid(),
            home: self.caller.home,
        };
        self.view.put_session(self.caller.session, Some(terms));
        Change::AttachSession(terms)
    }

    fn close(&mut self, expired: bool) -> Change {
        for path in self.view.ephemerals(self.caller.session) {
            self.remove_if(&path, |_| true);
        }
        self.view.put_session(self.caller.session, None);
        Change::CloseSession { expired }
    }

    fn is_member(&self) -> bool {
        self.engine.role.load() != Role::Standalone
    }

    fn permitted(&self, path: &str, wanted: Permission) -> Result<Facts> {
        let node = self.view.get(path).ok_or_else(|| Error::no_node(path))?;
        self.caller.require(wanted, &node.acls, path).map(|()| node)
    }

    /// The path of a node that exists is valid, so it needs checking only after a failure.
    fn valid_and_permitted(&self, path: &str, wanted: Permission) -> Result<Facts> {
        self.permitted(path, wanted).or_else(|error| path::validate(path).and(Err(error)))
    }

    fn resolve(&mut self, path: &str, asked: &Acls) -> Result<Acls> {
        if asked.is_open() {
            return Ok(Acls::anyone_all());
        }
        let settings = &self.engine.settings;
        let acls = settings.authenticator.resolve(
            &self.caller.identities.read(),
            path,
            asked,
            &settings.limits,
        )?;
        self.acl_bytes += acls.id_bytes();
        Limits::check("request_bytes", self.acl_bytes, settings.limits.request_bytes).map(|()| acls)
    }

    fn check_quotas(&self, path: &str, growth: Usage) -> Result<()> {
        if !self.view.quotas().concern(path) {
            return Ok(());
        }
        for (governed, quota) in self.view.quotas().enclosing(path) {
            if self.engine.settings.enforces_quotas && quota.forbids(growth) {
                return Err(Error::QuotaExceeded { path: governed.to_string() });
            }
            if quota.crosses_soft_limit(growth) {
                tracing::warn!(node = &**governed, "a soft quota is exceeded");
            }
        }
        Ok(())
    }
}

fn check_version(path: &str, expected: Option<i32>, actual: i32) -> Result<()> {
    match expected {
        Some(expected) if expected != actual && expected != -1 => {
            Err(Error::BadVersion { path: path.into(), expected, actual })
        }
        _ => Ok(()),
    }
}
