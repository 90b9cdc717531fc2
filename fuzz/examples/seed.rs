//! Starts each target's corpus with its samples.

use std::path::Path;
use std::{fs, io};

use zoolet::testing::fuzz::{CONNECTION, LOG, REQUEST, SNAPSHOT};

fn main() -> io::Result<()> {
    for target in [REQUEST, CONNECTION, LOG, SNAPSHOT] {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
        fs::create_dir_all(&corpus)?;
        for (number, sample) in (target.samples)().iter().enumerate() {
            fs::write(corpus.join(format!("sample-{number}")), sample)?;
        }
    }
    Ok(())
}
