//! A certificate's subject as Java's `X500Principal::getName` spells it.
//!
//! `x509` ACLs are compared as text, so those made under ZooKeeper need exactly this form of
//! RFC 2253: fewer keywords and more escapes than other libraries use.

use x509_cert::Certificate;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::{Decode, Encode, Tag, Tagged};

pub(super) fn of(certificate: &[u8]) -> Option<String> {
    let certificate = Certificate::from_der(certificate).ok()?;
    let names = certificate.tbs_certificate().subject().iter_rdn().map(|name| {
        name.iter().map(attribute).collect::<Option<Vec<_>>>().map(|parts| parts.join("+"))
    });
    let mut names = names.collect::<Option<Vec<_>>>()?;
    names.reverse();
    Some(names.join(",")).filter(|subject| !subject.is_empty())
}

fn attribute(AttributeTypeAndValue { oid, value }: &AttributeTypeAndValue) -> Option<String> {
    let oid = oid.to_string();
    let keyword = match &*oid {
        "2.5.4.3" => Some("CN"),
        "2.5.4.6" => Some("C"),
        "2.5.4.7" => Some("L"),
        "2.5.4.8" => Some("ST"),
        "2.5.4.9" => Some("STREET"),
        "2.5.4.10" => Some("O"),
        "2.5.4.11" => Some("OU"),
        "0.9.2342.19200300.100.1.1" => Some("UID"),
        "0.9.2342.19200300.100.1.25" => Some("DC"),
        _ => None,
    };
    let is_text = matches!(
        value.tag(),
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::TeletexString
    );
    let text = str::from_utf8(value.value()).ok().filter(|_| is_text && keyword.is_some());
    let value = match text {
        Some(text) => escape(text),
        None => value.to_der().ok()?.iter().fold("#".into(), |hex, it| format!("{hex}{it:02x}")),
    };
    Some(format!("{}={value}", keyword.unwrap_or(&oid)))
}

fn escape(text: &str) -> String {
    let inner = text.len() - text.trim_start_matches(' ').len()..text.trim_end_matches(' ').len();
    let escaped = text.char_indices().map(|(place, character)| match character {
        '\0' => "\\00".into(),
        _ if ",=+<>#;\"\\".contains(character) || !inner.contains(&place) => {
            format!("\\{character}")
        }
        _ => character.to_string(),
    });
    escaped.collect()
}
