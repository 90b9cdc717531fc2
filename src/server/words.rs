//! The four-letter words, in the shapes that monitoring tools parse.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Gauges, ZOOKEEPER_VERSION};
use crate::net::Monitor;

pub(super) struct Words {
    pub(super) gauges: Arc<Gauges>,
    pub(super) allowed: Vec<String>,
}

impl Monitor for Words {
    fn answer(&self, word: &str, _asker: SocketAddr) -> Option<String> {
        let answer = match word {
            "ruok" => "imok".into(),
            "isro" => "rw".into(),
            "envi" => format!("Environment:\nzookeeper.version={ZOOKEEPER_VERSION}\n"),
            "srvr" => {
                let status = self.gauges.status();
                format!(
                    "Zookeeper version: {ZOOKEEPER_VERSION}\nConnections: {}\nZxid: {:#x}\nMode: {}\nNode count: {}\n",
                    status.connections,
                    status.zxid,
                    status.role,
                    status.nodes + 1
                )
            }
            _ => return None,
        };
        let is_allowed = word == "srvr" || self.allowed.iter().any(|it| it == word || it == "*");
        Some(if is_allowed {
            answer
        } else {
            format!("{word} is not executed because it is not in the whitelist.\n")
        })
    }
}
