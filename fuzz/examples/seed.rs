//! Starts each target's corpus with its samples.

#[path = "../../tests/dropin/zookeeper_files.rs"]
mod zookeeper_files;

use std::path::Path;
use std::{fs, io};

use zoolet::testing::fuzz::{CONNECTION, LOG, REQUEST, SNAPSHOT};

fn main() -> io::Result<()> {
    let own = [REQUEST, CONNECTION, LOG, SNAPSHOT].map(|target| (target.name, (target.samples)()));
    let foreign = [
        ("zookeeper_log", vec![zookeeper_files::log(1, &zookeeper_files::history())]),
        ("zookeeper_snapshot", vec![zookeeper_files::unsealed_snapshot()]),
        ("jaas", vec![zookeeper_files::JAAS.into()]),
    ];
    for (name, samples) in own.into_iter().chain(foreign) {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        for (number, sample) in samples.iter().enumerate() {
            fs::write(corpus.join(format!("sample-{number}")), sample)?;
        }
    }
    Ok(())
}
