//! Reads a JAAS login configuration: `Section { Module flag name="value" ...; ... };`.
//!
//! Any token may be a password, so an error gives a line number and never the text.

use std::collections::BTreeMap;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: expected {expected}")]
pub(super) struct SyntaxError {
    line: usize,
    expected: &'static str,
}

/// One login module of a section.
pub(super) struct Module {
    pub(super) section: usize,
    pub(super) class: String,
    pub(super) options: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Jaas {
    sections: Vec<String>,
    modules: Vec<Module>,
}

impl Jaas {
    pub(super) fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (mut parser, mut jaas) = (Parser { text, rest: text }, Self::default());
        while !parser.skip_blanks().is_empty() {
            let name = parser.word("a section's name")?;
            parser.expect('{', "`{`")?;
            while !parser.take('}') {
                jaas.modules.push(parser.module(jaas.sections.len())?);
            }
            parser.expect(';', "`;` after `}`")?;
            jaas.sections.push(name);
        }
        Ok(jaas)
    }

    pub(super) fn section<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Module> {
        self.modules.iter().filter(move |module| self.sections[module.section] == name)
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn error(&self, expected: &'static str) -> SyntaxError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let expected =
            if self.rest.starts_with('#') { "`//` to start a comment" } else { expected };
        SyntaxError { line: read.matches('\n').count() + 1, expected }
    }

    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start();
            let parts = match self.rest.split_at_checked(2) {
                Some(("//", comment)) => comment.split_once(['\n', '\r']),
                Some(("/*", comment)) => comment.split_once("*/"),
                _ => return self.rest,
            };
            self.rest = parts.map_or("", |(_, rest)| rest);
        }
    }

    fn take(&mut self, mark: char) -> bool {
        self.skip_blanks().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char, expected: &'static str) -> Result<(), SyntaxError> {
        if self.take(mark) { Ok(()) } else { Err(self.error(expected)) }
    }

    fn module(&mut self, section: usize) -> Result<Module, SyntaxError> {
        const FLAGS: &str = "required, requisite, sufficient or optional";
        let class = self.word("a login module or `}`")?;
        let flag = self.word(FLAGS)?.to_lowercase();
        if !matches!(&*flag, "required" | "requisite" | "sufficient" | "optional") {
            return Err(self.error(FLAGS));
        }
        let mut options = BTreeMap::new();
        while !self.take(';') {
            let name = self.word("an option or `;`")?;
            self.expect('=', "`=`")?;
            options.insert(name, self.word("a value")?);
        }
        Ok(Module { section, class, options })
    }

    /// A bare word, or text in double quotes.
    fn word(&mut self, expected: &'static str) -> Result<String, SyntaxError> {
        if self.take('"') {
            return self.quoted();
        }
        let is_part = |it: char| it.is_alphanumeric() || "._-$*".contains(it);
        let (word, rest) =
            self.rest.split_at(self.rest.find(|it| !is_part(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        if word.is_empty() { Err(self.error(expected)) } else { Ok(word.into()) }
    }

    fn quoted(&mut self) -> Result<String, SyntaxError> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            text.push(match characters.next() {
                Some('"') => break,
                Some('\\') => match characters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some('a' | 'b' | 'f' | 'v' | '0'..='7') | None => {
                        return Err(self.error("`\\\\` for a backslash"));
                    }
                    Some(other) => other,
                },
                Some('\n' | '\r') | None => return Err(self.error("a closing `\"`")),
                Some(char::REPLACEMENT_CHARACTER) => return Err(self.error("text in UTF-8")),
                Some(other) => other,
            });
        }
        self.rest = characters.as_str();
        Ok(text)
    }
}
