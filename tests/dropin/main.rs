//! zoolet in ZooKeeper's place: its configuration, security, monitoring and data files.
#![cfg(all(feature = "cli", feature = "testing"))]

mod auth;
mod config;
mod fuzz;
#[path = "../support/mod.rs"]
pub mod support;
mod tls;
mod transfer;
mod words;
mod zookeeper_files;

use zoolet::{Server, ServerBuilder};

type TestResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

const ANY_PORT: &str = "127.0.0.1:0";

fn listening() -> ServerBuilder {
    Server::builder().in_memory().listen(ANY_PORT)
}

fn ask(server: &Server, word: &str) -> String {
    let address = server.local_addr().unwrap();
    support::wire::four_letter_word(address, word, support::wire::PATIENCE).unwrap()
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text:?}"));
}
