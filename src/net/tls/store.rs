//! Key stores and trust stores, as PEM or PKCS#12.

use std::fmt;
use std::path::{Path, PathBuf};

use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::der::Decode;
use x509_cert::der::asn1::{ObjectIdentifier, UintRef};
use x509_cert::{Certificate, Version};

use super::TlsError;
use crate::host::read_small_file;

const LARGEST_MIB: u64 = 8;

pub(super) type Certificates = Vec<CertificateDer<'static>>;

/// A PEM or PKCS#12 file of certificates, with a private key if it is a key store.
#[derive(Clone)]
#[must_use]
pub struct TlsStore {
    path: PathBuf,
    password: String,
}

impl TlsStore {
    /// The store in this file. Its content tells its format.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), password: String::new() }
    }

    /// The password of a PKCS#12 file, or of an encrypted PKCS#8 key in a PEM file.
    pub fn with_password(self, password: impl Into<String>) -> Self {
        Self { password: password.into(), ..self }
    }

    pub(super) fn error(&self, cause: impl ToString) -> TlsError {
        TlsError::Store { path: self.path.clone(), cause: cause.to_string() }
    }

    fn locked(&self, cause: impl fmt::Display) -> TlsError {
        self.error(format_args!("the password is wrong, or the file is damaged ({cause})"))
    }

    pub(super) fn read(&self) -> Result<Vec<u8>, TlsError> {
        let bytes = read_small_file(&self.path, LARGEST_MIB).map_err(|error| self.error(error))?;
        if let [0xFE, 0xED, 0xFE, 0xED, ..] | [0xCE, 0xCE, 0xCE, 0xCE, ..] = *bytes {
            let (from, to) = (&self.path, self.path.with_extension("p12"));
            return Err(self.error(format_args!(
                "it is in Java's own format; convert it with `keytool -importkeystore \
                 -srckeystore {from:?} -destkeystore {to:?} -deststoretype PKCS12`"
            )));
        }
        Ok(bytes)
    }

    pub(super) fn certificates(&self, bytes: &[u8]) -> Result<Certificates, TlsError> {
        let certificates: Certificates = if is_pkcs12(bytes) {
            let archive = Pkcs12Archive::from_pkcs12(bytes, &self.password);
            let bags = archive.map_err(|error| self.locked(error))?.certs;
            bags.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect()
        } else {
            let blocks = CertificateDer::pem_slice_iter(bytes);
            blocks.collect::<Result<_, _>>().map_err(|_| self.error("its PEM is damaged"))?
        };
        if certificates.is_empty() {
            return Err(self.error("it holds no certificate, as PEM or PKCS#12"));
        }
        Ok(certificates)
    }

    /// The certificate chain, leaf first, and the private key.
    pub(super) fn identity(
        &self,
        bytes: &[u8],
    ) -> Result<(Certificates, PrivateKeyDer<'static>), TlsError> {
        let (chain, key) = self.chain_and_key(bytes)?;
        let Some(leaf) = chain.first().and_then(|leaf| Certificate::from_der(leaf).ok()) else {
            return Ok((chain, key));
        };
        // OpenSSL before 3.2 makes these unless it is told otherwise, and Java takes them.
        if leaf.tbs_certificate().version() != Version::V3 {
            return Err(self.error(
                "its certificate is not X.509 version 3; issue it again with an extension such \
                 as subjectAltName (`openssl x509 -req -extfile`)",
            ));
        }
        if let Some(bits) = rsa_bits(&leaf).filter(|bits| ![2048, 3072, 4096].contains(bits)) {
            return Err(self.error(format_args!(
                "its RSA key has {bits} bits; issue the certificate again with an RSA key of \
                 2048, 3072 or 4096 bits, or with an ECDSA or Ed25519 key"
            )));
        }
        Ok((chain, key))
    }

    fn chain_and_key(
        &self,
        bytes: &[u8],
    ) -> Result<(Certificates, PrivateKeyDer<'static>), TlsError> {
        if !is_pkcs12(bytes) {
            return Ok((self.certificates(bytes)?, self.pem_key(bytes)?));
        }
        let store = KeyStore::from_pkcs12(bytes, &self.password, Pkcs12ImportPolicy::Strict)
            .map_err(|error| self.locked(error))?;
        let (_, entry) = store.private_key_chain().ok_or_else(|| self.keyless())?;
        let chain = entry.certs().iter().map(|it| it.as_der().to_vec().into()).collect();
        Ok((chain, PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into())))
    }

    fn keyless(&self) -> TlsError {
        self.error("it holds no private key beside its certificate")
    }

    fn pem_key(&self, bytes: &[u8]) -> Result<PrivateKeyDer<'static>, TlsError> {
        const END: &str = "-----END ENCRYPTED PRIVATE KEY-----";
        let text = String::from_utf8_lossy(bytes);
        let block = text
            .find("-----BEGIN ENCRYPTED PRIVATE KEY-----")
            .zip(text.find(END))
            .and_then(|(start, end)| text.get(start..end + END.len()));
        let Some(block) = block else {
            return PrivateKeyDer::from_pem_slice(bytes).map_err(|_| self.keyless());
        };
        let decrypt = || -> pkcs8::Result<_> {
            let (_, document) = SecretDocument::from_pem(block)?;
            EncryptedPrivateKeyInfoRef::try_from(document.as_bytes())?.decrypt(&self.password)
        };
        let key = decrypt().map_err(|error| self.locked(error))?;
        Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
    }
}

/// The size of the certificate's key, if that is an RSA key.
fn rsa_bits(certificate: &Certificate) -> Option<usize> {
    const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
    let key = certificate.tbs_certificate().subject_public_key_info();
    let bytes = key.subject_public_key.as_bytes().filter(|_| key.algorithm.oid == RSA)?;
    let modulus = *Vec::<UintRef>::from_der(bytes).ok()?.first()?;
    Some(8 * modulus.as_bytes().len())
}

/// It opens with an ASN.1 sequence of more than 127 bytes, as no text does.
fn is_pkcs12(bytes: &[u8]) -> bool {
    matches!(bytes, [0x30, 0x80..=0x84, ..])
}

impl<P: AsRef<Path>> From<P> for TlsStore {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

impl fmt::Debug for TlsStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TlsStore").field("path", &self.path).finish_non_exhaustive()
    }
}
