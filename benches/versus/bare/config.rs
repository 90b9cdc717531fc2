//! The little that the bare server takes from the zoo.cfg that the benchmark wrote.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub(super) struct Config {
    pub(super) address: SocketAddr,
    pub(super) tls: Option<(SocketAddr, Arc<ServerConfig>)>,
    pub(super) data_dir: PathBuf,
    /// Voters come first, and the first of them leads.
    pub(super) place: usize,
    pub(super) voters: usize,
    pub(super) members: usize,
    pub(super) leader: Option<SocketAddr>,
}

impl Config {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let values = BTreeMap::from_iter(text.lines().filter_map(|line| line.split_once('=')));
        let value = |key| values.get(key).with_context(|| format!("`{key}` is missing"));
        let address = |key| anyhow::Ok((Ipv4Addr::LOCALHOST, value(key)?.parse()?).into());
        let lines = values.iter().filter(|(key, _)| key.starts_with("server."));
        let lines = Vec::from_iter(lines.map(|(_, line)| Vec::from_iter(line.split(':'))));
        let data_dir = PathBuf::from(value("dataDir")?);
        let id = lines.first().map(|_| fs::read_to_string(data_dir.join("myid"))).transpose()?;
        let tls = |keys| anyhow::Ok((address("secureClientPort")?, tls_config(keys)?));
        Ok(Self {
            address: address("clientPort")?,
            tls: values.get("ssl.keyStore.location").copied().map(tls).transpose()?,
            place: id.map_or(Ok(1), |id| id.trim().parse::<usize>())? - 1,
            voters: lines.iter().filter(|line| !line.contains(&"observer")).count().max(1),
            members: lines.len().max(1),
            leader: lines.first().map(|line| line[..2].join(":").parse()).transpose()?,
            data_dir,
        })
    }

    pub(super) fn mode(&self) -> &'static str {
        match self.place {
            0 if self.members == 1 => "standalone",
            0 => "leader",
            place if place < self.voters => "follower",
            _ => "observer",
        }
    }
}

fn tls_config(keys: &str) -> Result<Arc<ServerConfig>> {
    let pem = fs::read(keys)?;
    let (chain, key) =
        (CertificateDer::from_pem_slice(&pem)?, PrivateKeyDer::from_pem_slice(&pem)?);
    let builder = ServerConfig::builder_with_provider(crate::wide::tls_provider())
        .with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_no_client_auth().with_single_cert(vec![chain], key)?))
}
