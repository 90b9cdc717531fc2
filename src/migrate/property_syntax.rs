//! The syntax of `java.util.Properties`.
//!
//! A zoo.cfg must mean here what it meant to ZooKeeper. The crates for this format do not agree with
//! Java on lines that are indented with a tab, or that have `\u` in a comment.

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];
const SEPARATORS: [char; 2] = ['=', ':'];

/// It shows none of the line, which may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {0} has a `\\u` with no character's code after it; write a backslash as `\\\\`")]
pub(super) struct BadEscape(usize);

/// The keys and their values, in the order of the text.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, BadEscape> {
    let read = |(number, line): (usize, String)| {
        let (key, value) = split(&line);
        unescape(key).zip(unescape(value)).ok_or(BadEscape(number))
    };
    logical_lines(text).into_iter().map(read).collect()
}

/// Drops comments, and joins a line that ends in a backslash to the next. Each comes with the
/// number of its first.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut goes_on) = (Vec::<(usize, String)>::new(), false);
    for (line, number) in text.split("\r\n").flat_map(|it| it.split(['\r', '\n'])).zip(1..) {
        let line = line.trim_start_matches(BLANKS);
        let has_mark = line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        let content = &line[..line.len() - usize::from(has_mark)];
        match lines.last_mut().filter(|_| goes_on) {
            Some((_, earlier)) => earlier.push_str(content),
            None if content.is_empty() || content.starts_with(['#', '!']) => continue,
            None => lines.push((number, content.into())),
        }
        goes_on = has_mark;
    }
    lines
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let ends_key = |letter: char| {
        let was_escaped = is_escaped;
        is_escaped = letter == '\\' && !was_escaped;
        !was_escaped && (BLANKS.contains(&letter) || SEPARATORS.contains(&letter))
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(SEPARATORS).unwrap_or(rest).trim_start_matches(BLANKS))
}

/// Escapes stand for units of UTF-16, so one character may take two.
fn unescape(text: &str) -> Option<String> {
    let (mut letters, mut units) = (text.chars(), Vec::new());
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { letters.next() } else { None };
        let letter = match escaped {
            Some('u') => {
                let add_digit = |code, _| Some(code << 4 | letters.next()?.to_digit(16)? as u16);
                units.push((0..4).try_fold(0, add_digit)?);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            _ => escaped.unwrap_or(letter),
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_java_reads() {
        for (text, entries) in [
            ("a=1\r\nb:2\rc 3\nd", &[("a", "1"), ("b", "2"), ("c", "3"), ("d", "")][..]),
            ("\t a \t= = 1 \n\n", &[("a", "= 1 ")]),
            ("# C:\\users\\\n\t! too\na=1 # kept", &[("a", "1 # kept")]),
            ("a=1,\\\r\n  #2,\\\n\nb=3\\", &[("a", "1,#2,"), ("b", "3")]),
            ("a=C:\\\\zk\\\\\nb=2", &[("a", "C:\\zk\\"), ("b", "2")]),
            ("a\\ \\=\\\\=\\t\\n\\r\\f\\q", &[("a =\\", "\t\n\r\x0cq")]),
            ("é=\\u00E9\\ud83d\\ude00😀", &[("é", "é😀😀")]),
        ] {
            let entries = entries.iter().map(|&(key, value)| (key.into(), value.into()));
            assert_eq!(parse(text), Ok(entries.collect()), "{text:?}");
        }
    }

    #[test]
    fn a_bad_escape_is_found_by_its_line() {
        for value in ["C:\\users", "\\u12", "\\u+123", "\\ud83d"] {
            assert_eq!(parse(&format!("# one\r\na=\\\n2\nb={value}")), Err(BadEscape(4)));
        }
    }
}
