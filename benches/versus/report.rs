//! Medians and Markdown tables.

use std::time::Duration;

use crate::support::process::Product;

/// Each side's median of one figure.
pub(crate) fn medians<T>(sides: &[Vec<T>; 2], figure: impl Fn(&T) -> f64) -> [f64; 2] {
    sides.each_ref().map(|rounds| median(rounds.iter().map(&figure).collect()))
}

pub(crate) fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub(crate) fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// Starts a table whose first column names the row and whose others hold numbers.
pub(crate) fn print_header(columns: &[&str]) {
    println!("| {} |", columns.join(" | "));
    println!("|---|{}", "---:|".repeat(columns.len() - 1));
}

/// Starts a table of costs, where less is better.
pub(crate) fn print_cost_header(title: &str, [reference, subject]: [Product; 2]) {
    print_header(&[title, &reference.to_string(), &subject.to_string(), "ratio"]);
}

pub(crate) fn print_cost(name: &str, [reference, subject]: [f64; 2]) {
    println!("| {name} | {reference:.1} | {subject:.1} | {:.1}x |", reference / subject);
}
