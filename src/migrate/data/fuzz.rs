//! The bodies of the fuzz targets for ZooKeeper's files. Each returns whether the input was sound.

use std::path::Path;

use super::draft::Draft;
use super::source::Source;
use super::{log, snapshot};
use crate::migrate::jaas::Jaas;
use crate::wire::Input;

/// The snapshot reader, in each compression, and with a right checksum added.
pub fn zookeeper_snapshot(bytes: &[u8]) -> bool {
    let mut seal = i64::from(adler2::adler32_slice(bytes)).to_be_bytes().to_vec();
    seal.extend(b"\0\0\0\x01/");
    let sealed = [bytes, &seal].concat();
    let forms = [("it", bytes), ("it.gz", bytes), ("it.snappy", bytes), ("it", &sealed)];
    let read = |(name, bytes)| snapshot::read(&mut Source::new(Path::new(name), bytes), 0);
    forms.map(|form| read(form).is_ok_and(survives_export)).contains(&true)
}

/// The log reader, on the input as a file and as entries that have no checksums.
pub fn zookeeper_log(bytes: &[u8]) -> bool {
    let (mut whole, mut by_entry) = (Draft::fresh(), Draft::fresh());
    let is_sound = log::replay(&mut Source::new(Path::new("log"), bytes), &mut whole, true).is_ok();
    let mut input = Input(bytes.get(16..).unwrap_or_default());
    while let (Ok(_), Ok(Some(entry)), Ok(_)) = (input.long(), input.buffer(), input.bool()) {
        let _ = log::apply_entry(entry, &mut by_entry);
    }
    survives_export(by_entry);
    is_sound && survives_export(whole)
}

/// The reader of JAAS files.
pub fn jaas(bytes: &[u8]) -> bool {
    Jaas::parse(&String::from_utf8_lossy(bytes)).is_ok_and(|it| it.section("Server").count() > 0)
}

/// Whatever is imported can be exported, and is then read back with the same digest.
fn survives_export(draft: Draft) -> bool {
    let Ok(tree) = draft.into_tree() else { return false };
    let mut file = Vec::new();
    let written = snapshot::write(&tree, |bytes, _| std::io::Write::write_all(&mut file, bytes));
    assert!(written.is_ok());
    let again = snapshot::read(&mut Source::new(Path::new("it"), &file[..]), tree.zxid())
        .and_then(|draft| draft.check_digest().and(draft.into_tree()));
    assert_eq!(again.map(|it| it.node_count()).map_err(|it| it.to_string()), Ok(tree.node_count()));
    true
}
