//! What monitoring reports of the process and its host.

use super::ZOOKEEPER_VERSION;
use super::facts::{Fact, Facts};

/// What `envi` shows.
pub(crate) fn environment_facts() -> Facts {
    let mut facts = vec![
        ("zookeeper.version", Fact::text(ZOOKEEPER_VERSION)),
        ("zoolet.version", Fact::text(env!("CARGO_PKG_VERSION"))),
        ("os.name", Fact::text(std::env::consts::OS)),
        ("os.arch", Fact::text(std::env::consts::ARCH)),
    ];
    #[cfg(unix)]
    {
        let system = rustix::system::uname();
        facts.push(("os.version", Fact::text(system.release().to_string_lossy())));
        facts.push(("host.name", Fact::text(system.nodename().to_string_lossy())));
    }
    facts.extend(std::env::current_dir().map(|dir| ("user.dir", Fact::text(dir.display()))));
    facts
}

#[cfg(unix)]
pub(super) fn file_descriptors() -> impl Iterator<Item = (&'static str, Fact)> {
    // One of those listed is the listing's own.
    let open = std::fs::read_dir("/dev/fd").map(|entries| entries.skip(1).count());
    let most = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    open.into_iter()
        .map(|open| ("open_file_descriptor_count", Fact::whole(open)))
        .chain(most.map(|most| ("max_file_descriptor_count", Fact::whole(most))))
}

#[cfg(not(unix))]
pub(super) fn file_descriptors() -> impl Iterator<Item = (&'static str, Fact)> {
    std::iter::empty()
}
