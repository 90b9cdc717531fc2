//! Turns each call into an operation, and its reply into the call's result.

use std::sync::Arc;

use super::chroot::Chroot;
use super::pending::convert;
use super::watcher::Subscription;
use super::{AddWatchMode, Client, OneshotWatcher, Pending, PersistentWatcher};
use crate::model::path::name_start;
use crate::model::{
    Acls, AuthUser, CreateOptions, CreateSequence, Data, Error, Names, Operation, Reply, Result,
    Stat,
};
use crate::processor::{Bringer, Destination, Reader, Request};
use crate::session::{Mailbox, Wakeups};

/// The calls of a [`Client`] in the form that does not wait. See [`Client::pipeline`].
#[derive(Clone, Copy, Debug)]
pub struct Pipeline<'a> {
    pub(super) client: &'a Client,
    /// The caller is about to wait, and so may as well do the work.
    pub(super) blocks: bool,
}

/// Picks the expected kind of reply apart.
macro_rules! pick {
    ($pattern:pat => $result:expr) => {
        move |reply| if let $pattern = reply { Some($result) } else { None }
    };
}
pub(super) use pick;

impl Pipeline<'_> {
    #[inline]
    pub(super) fn call<T>(
        self,
        operation: Result<Operation>,
        watcher: Option<Arc<Mailbox>>,
        into: impl FnOnce(Reply) -> Option<T> + Send + 'static,
    ) -> Pending<T> {
        let (chain, caller, root) =
            (&self.client.session.chain, &self.client.session.attachment, &self.client.root);
        let operation = match operation {
            Ok(operation) => operation,
            Err(error) => return Pending::ready(chain, Err(error)),
        };
        if let Err(error) = self.admit(&operation) {
            return Pending::ready(chain, Err(error));
        }
        // Inside the chain, the session's earlier writes may be deferred and not yet counted.
        if chain.lets_skip(caller, &operation) && !chain.is_inside() {
            let (engine, mut wakeups) = (&*chain.engine, Wakeups::default());
            let result = engine.read_tree().and_then(|tree| {
                Reader { engine, tree: &tree, caller, watcher: watcher.as_ref() }
                    .read(&operation, &mut wakeups)
            });
            return Pending::ready(chain, convert(result, into, root));
        }
        chain.wait_for_room();
        let mut request = Request::new(caller.clone(), operation, Destination::Nowhere);
        let slot = request.reply_to_slot();
        request.watcher = watcher;
        chain.submit(vec![request], if self.blocks { Bringer::Waits } else { Bringer::Pipelines });
        Pending::sent(chain, slot, into, root, self.blocks)
    }

    fn admit(self, operation: &Operation) -> Result<()> {
        let (chain, caller) = (&self.client.session.chain, &self.client.session.attachment);
        if self.blocks && chain.is_inside() {
            return Err(Error::WouldDeadlock);
        }
        if !matches!(operation, Operation::OpenSession { .. }) {
            caller.check_connected()?;
        }
        chain.engine.settings.limits.admit(operation)
    }

    fn on<T>(
        self,
        path: &str,
        operation: impl FnOnce(Arc<str>) -> Operation,
        into: impl FnOnce(Reply) -> Option<T> + Send + 'static,
    ) -> Pending<T> {
        self.call(self.client.root.to_server(path).map(operation), None, into)
    }

    fn watching<T>(
        self,
        path: &str,
        operation: impl FnOnce(Arc<str>) -> Operation,
        into: impl FnOnce(Reply, Subscription) -> Option<T> + Send + 'static,
    ) -> Pending<T> {
        let subscription = Subscription::new(self.client, path);
        let mailbox = subscription.mailbox.clone();
        self.call(self.client.root.to_server(path).map(operation), Some(mailbox), |reply| {
            into(reply, subscription)
        })
    }

    /// See [`Client::create`].
    pub fn create(
        self,
        path: &str,
        data: impl AsRef<[u8]>,
        options: impl Into<CreateOptions>,
    ) -> Pending<(Stat, CreateSequence)> {
        let options = options.into();
        let name_length = options.mode.is_sequential().then(|| name(path).len());
        let sequence = move |path: &str| name(path).get(name_length?..)?.parse().ok();
        let operation = self.client.root.create(path, data.as_ref(), options);
        self.call(
            operation,
            None,
            pick!(Reply::Created(path, stat) => (stat, CreateSequence(sequence(&path)))),
        )
    }

    /// See [`Client::delete`].
    pub fn delete(self, path: &str, version: Option<i32>) -> Pending<()> {
        self.on(path, |path| Operation::Delete { path, version }, pick!(Reply::Done => ()))
    }

    /// See [`Client::set_data`].
    pub fn set_data(
        self,
        path: &str,
        data: impl AsRef<[u8]>,
        version: Option<i32>,
    ) -> Pending<Stat> {
        let data = data.as_ref().into();
        self.on(
            path,
            |path| Operation::SetData { path, data, version },
            pick!(Reply::Stat(stat) => stat),
        )
    }

    /// See [`Client::get_data`].
    pub fn get_data(self, path: &str) -> Pending<(Data, Stat)> {
        let into = pick!(Reply::Data(data, stat) => (data, stat));
        self.on(path, |path| Operation::GetData { path, watch: false }, into)
    }

    /// See [`Client::get_and_watch_data`].
    pub fn get_and_watch_data(self, path: &str) -> Pending<(Data, Stat, OneshotWatcher)> {
        let into = |reply, it: Subscription| {
            pick!(Reply::Data(data, stat) => (data, stat, it.into()))(reply)
        };
        self.watching(path, |path| Operation::GetData { path, watch: true }, into)
    }

    /// See [`Client::check_stat`].
    pub fn check_stat(self, path: &str) -> Pending<Option<Stat>> {
        self.on(path, |path| Operation::Exists { path, watch: false }, existence)
    }

    /// See [`Client::check_and_watch_stat`].
    pub fn check_and_watch_stat(self, path: &str) -> Pending<(Option<Stat>, OneshotWatcher)> {
        self.watching(
            path,
            |path| Operation::Exists { path, watch: true },
            |reply, it| Some((existence(reply)?, it.into())),
        )
    }

    /// See [`Client::list_children`].
    pub fn list_children(self, path: &str) -> Pending<Vec<String>> {
        self.on(
            path,
            |path| Operation::GetChildren { path, watch: false },
            |reply| Some(listing(reply)?.0),
        )
    }

    /// See [`Client::list_children_page`].
    pub fn list_children_page(self, path: &str, after: &str, limit: usize) -> Pending<Vec<String>> {
        let page = |path| Operation::GetChildrenPage { path, after: after.into(), limit };
        self.on(path, page, |reply| Some(listing(reply)?.0))
    }

    /// See [`Client::get_children`].
    pub fn get_children(self, path: &str) -> Pending<(Vec<String>, Stat)> {
        self.on(path, |path| Operation::GetChildren { path, watch: false }, listing)
    }

    /// See [`Client::get_and_watch_children`].
    pub fn get_and_watch_children(
        self,
        path: &str,
    ) -> Pending<(Vec<String>, Stat, OneshotWatcher)> {
        let into =
            |reply, it: Subscription| listing(reply).map(|(names, stat)| (names, stat, it.into()));
        self.watching(path, |path| Operation::GetChildren { path, watch: true }, into)
    }

    /// See [`Client::count_descendants_number`].
    pub fn count_descendants_number(self, path: &str) -> Pending<usize> {
        self.on(
            path,
            |path| Operation::CountDescendants { path },
            pick!(Reply::Count(count) => count),
        )
    }

    /// See [`Client::list_ephemerals`].
    pub fn list_ephemerals(self, prefix: &str) -> Pending<Vec<String>> {
        let root = self.client.root.clone();
        let operation =
            root.prefix_to_server(prefix).map(|prefix| Operation::GetEphemerals { prefix });
        self.call(
            operation,
            None,
            pick!(Reply::Paths(paths) => paths.iter().map(|it| root.to_view(it).into()).collect()),
        )
    }

    /// See [`Client::get_acl`].
    pub fn get_acl(self, path: &str) -> Pending<(Acls, Stat)> {
        self.on(
            path,
            |path| Operation::GetAcl { path },
            pick!(Reply::Acls(acls, stat) => (acls, stat)),
        )
    }

    /// See [`Client::set_acl`].
    pub fn set_acl(self, path: &str, acls: Acls, version: Option<i32>) -> Pending<Stat> {
        self.on(
            path,
            |path| Operation::SetAcl { path, acls, version },
            pick!(Reply::Stat(stat) => stat),
        )
    }

    /// See [`Client::watch`].
    pub fn watch(self, path: &str, mode: AddWatchMode) -> Pending<PersistentWatcher> {
        let recursive = mode == AddWatchMode::PersistentRecursive;
        let into = |reply, it| pick!(Reply::Done => PersistentWatcher(it))(reply);
        self.watching(path, |path| Operation::AddWatch { path, recursive }, into)
    }

    /// See [`Client::sync`].
    pub fn sync(self, path: &str) -> Pending<()> {
        self.on(path, |path| Operation::Sync { path }, pick!(Reply::Synced(_) => ()))
    }

    /// See [`Client::list_auth_users`].
    pub fn list_auth_users(self) -> Pending<Vec<AuthUser>> {
        self.call(Ok(Operation::WhoAmI), None, pick!(Reply::Users(users) => users))
    }

    /// See [`Client::close`].
    pub fn close(self) -> Pending<()> {
        self.call(Ok(Operation::CloseSession), None, pick!(Reply::Done => ()))
    }
}

impl Chroot {
    pub(super) fn create(
        &self,
        path: &str,
        data: &[u8],
        options: CreateOptions,
    ) -> Result<Operation> {
        let path = if options.mode.is_sequential() {
            self.prefix_to_server(path)
        } else {
            self.to_server(path)
        };
        Ok(Operation::Create { path: path?, data: data.into(), options })
    }
}

fn name(path: &str) -> &str {
    &path[name_start(path)..]
}

fn existence(reply: Reply) -> Option<Option<Stat>> {
    match reply {
        Reply::Stat(stat) => Some(Some(stat)),
        Reply::Absent => Some(None),
        _ => None,
    }
}

pub(super) fn strings(names: &Names) -> Vec<String> {
    names.iter().map(String::from).collect()
}

fn listing(reply: Reply) -> Option<(Vec<String>, Stat)> {
    pick!(Reply::Children(names, stat) => (strings(&names), stat))(reply)
}
