//! Judges a peer's certificate.
//!
//! It adds to rustls two things that Java allows and ZooKeeper's set-ups rely on: a self-signed
//! certificate may be trusted as itself, and a certificate with no alternative names is for the
//! host in its common name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

use super::store::Certificates;
use super::{ClientAuth, Settings};

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Certificates,
    roots: Arc<RootCertStore>,
    clients: Arc<dyn ClientCertVerifier>,
    algorithms: WebPkiSupportedAlgorithms,
    client_auth: ClientAuth,
    checks_host_names: bool,
}

impl Verifier {
    pub(super) fn new(
        trusted: Certificates,
        settings: &Settings,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let mut roots = RootCertStore::empty();
        trusted.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
        let roots = Arc::new(roots);
        Ok(Self {
            clients: WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
                .build()?,
            trusted,
            roots,
            algorithms: provider.signature_verification_algorithms,
            client_auth: settings.client_auth,
            checks_host_names: settings.checks_host_names,
        })
    }

    fn trusts_as_itself(&self, certificate: &CertificateDer<'_>, now: UnixTime) -> bool {
        self.trusted.contains(certificate)
            && Certificate::from_der(certificate).is_ok_and(|it| {
                let validity = it.tbs_certificate().validity();
                let [start, end] = [validity.not_before, validity.not_after]
                    .map(|time| time.to_unix_duration().as_secs());
                (start..=end).contains(&now.as_secs())
            })
    }
}

fn is_named_by_common_name(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> bool {
    Certificate::from_der(certificate).is_ok_and(|it| {
        let fields = it.tbs_certificate();
        let name = fields.subject().common_name().ok().flatten();
        matches!(fields.get_extension::<SubjectAltName>(), Ok(None))
            && name.is_some_and(|name| name.value().eq_ignore_ascii_case(&host.to_str()))
    })
}

/// The same in both directions.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.clients.verify_tls12_signature(message, certificate, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.clients.verify_tls13_signature(message, certificate, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.clients.supported_verify_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        if !self.trusts_as_itself(leaf, now) {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
        }
        if self.checks_host_names && !is_named_by_common_name(leaf, host) {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        self.client_auth == ClientAuth::Need
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.clients.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.trusts_as_itself(leaf, now) {
            return Ok(ClientCertVerified::assertion());
        }
        self.clients.verify_client_cert(leaf, chain, now)
    }

    signature_checks!();
}
