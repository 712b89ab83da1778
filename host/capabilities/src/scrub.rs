//! Takes credentials out of what a target or a tool says, in the ways that they get echoed.

use attestor_common::lock;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use regex::bytes::{Regex, RegexBuilder};
use std::borrow::Cow;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

/// It keeps the escape that `AFTER_ESCAPE` has taken in.
const REDACTED: &[u8] = b"${1}[redacted]";

/// A shorter secret turns up inside ordinary words, so it counts only as a word of its own.
const DISTINCT_LENGTH: usize = 8;

/// An escape ends in a letter or a digit, and yet a word begins after it.
const AFTER_ESCAPE: &str = r"(\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2})";

/// A key in the form of its file is known by its shape, so any ledger's goes, and one made after a rotation too.
const SIGNING_KEY: &str = r"PRIVATE\+KEY\+[!-*,-~]+\+[0-9a-f]{8}\+(?:[A-Za-z0-9+]|\\*/){44}";

/// Of each owner. An expired token may still be echoed for a while.
const LEARNED_KEPT: usize = 8;

/// A secret that came while Attestor ran, such as a renewed token.
#[derive(Clone)]
struct Learned {
    owner: String,
    secret: String,
    regex: Regex,
}

/// Its clones share what it learns.
#[derive(Clone)]
pub struct Scrubber {
    known: Regex,
    learned: Arc<Mutex<Arc<Vec<Learned>>>>,
}

impl Scrubber {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Result<Self, &'static str> {
        Ok(Self { known: Self::regex(secrets)?, learned: Arc::default() })
    }

    /// Knows other secrets from the start, and learns along with this one.
    pub fn with_others<'a>(
        &self,
        secrets: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, &'static str> {
        Ok(Self { known: Self::regex(secrets)?, ..self.clone() })
    }

    pub fn learn(&self, owner: &str, secret: &str) -> Result<(), &'static str> {
        if self.learned().iter().any(|it| it.owner == owner && it.secret == secret) {
            return Ok(());
        }
        let new = Learned {
            owner: owner.to_owned(),
            secret: secret.to_owned(),
            regex: Self::regex([secret])?,
        };
        let mut shared = lock(&self.learned);
        let (all, mut kept) = (Arc::make_mut(&mut shared), 0);
        all.insert(0, new);
        all.retain(|it| {
            kept += usize::from(it.owner == owner);
            it.owner != owner || kept <= LEARNED_KEPT
        });
        Ok(())
    }

    fn learned(&self) -> Arc<Vec<Learned>> {
        Arc::clone(&lock(&self.learned))
    }

    fn regex<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Result<Regex, &'static str> {
        let mut forms: Vec<String> = Vec::new();
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            forms.push(secret.to_owned());
            forms.extend(inside_base64(secret).filter(|form| form.len() >= DISTINCT_LENGTH));
        }
        // Longest first, so that a secret which starts with another goes whole.
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        let patterns = Vec::from_iter(forms.iter().map(|form| pattern(form)));
        let mut pattern =
            patterns.iter().fold(SIGNING_KEY.to_owned(), |all, form| all + "|" + form);
        if patterns.iter().any(|it| it.starts_with(r"\b")) {
            let unbounded = Vec::from_iter(patterns.iter().map(|it| it.trim_start_matches(r"\b")));
            write!(pattern, "|{AFTER_ESCAPE}(?:{})", unbounded.join("|")).ok();
        }
        let regex = RegexBuilder::new(&pattern).unicode(false).size_limit(256 << 20).build();
        regex.map_err(|_| "a credential is too long to be scrubbed from replies")
    }

    pub fn finds(&self, text: &str) -> bool {
        self.known.is_match(text.as_bytes())
            || self.learned().iter().any(|it| it.regex.is_match(text.as_bytes()))
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.learned().iter().fold(self.known.replace_all(bytes, REDACTED), |bytes, it| {
            match it.regex.is_match(&bytes) {
                true => Cow::Owned(it.regex.replace_all(&bytes, REDACTED).into_owned()),
                false => bytes,
            }
        })
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }
}

/// The part of a longer base64 text that depends on the secret alone, for each way it can be aligned.
fn inside_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3_usize).filter_map(move |offset| {
        let encoded = BASE64.encode([&vec![0; offset], secret.as_bytes()].concat());
        Some(encoded.get((offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6)?.to_owned())
    })
}

/// Each character may come as it is, or escaped for JSON, a URL or HTML.
fn pattern(secret: &str) -> String {
    let characters = secret.chars().map(|character| {
        let utf8 = character.to_string().into_bytes();
        let each = |prefix: &str| {
            utf8.iter().fold(String::new(), |text, byte| text + &format!("{prefix}{byte:02x}"))
        };
        let mut escapes = each("%(?:25)?");
        escapes.push('|');
        for unit in character.encode_utf16(&mut [0; 2]) {
            write!(escapes, r"\\+u{unit:04x}").ok();
        }
        let point = u32::from(character);
        let other = match character {
            '/' => r"|\\+/|_",
            '+' => "|-",
            '"' => r#"|\\+"|&quot;"#,
            '\\' => r"|\\+",
            '&' => "|&amp;",
            '<' => "|&lt;",
            '>' => "|&gt;",
            ' ' => r"|\+",
            _ => "",
        };
        // The optional zero byte finds it in UTF-16 too.
        format!(r"(?:(?i:{escapes}|&#0*{point};|&#x0*{point:x};){other}|{})\x00?", each(r"\x"))
    });
    let boundary = |edge: Option<char>| match edge {
        Some(edge) if secret.len() < DISTINCT_LENGTH && edge.is_ascii_alphanumeric() => r"\b",
        _ => "",
    };
    format!(
        "{}{}{}",
        boundary(secret.chars().next()),
        characters.collect::<String>(),
        boundary(secret.chars().last())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "k3y/+&é-0123456789";

    #[test]
    fn a_secret_goes_in_every_spelling() {
        let scrubber = Scrubber::new([SECRET]).unwrap();
        for echo in [
            SECRET,
            r"k3y\/\u002B\u0026\u00e9-0123456789",
            r"k3y\\\/+&\\u00E9-0123456789",
            "k3y%2F%2b%26%C3%A9-0123456789",
            "k3y%252F%252B%2526%25C3%25A9-0123456789",
            "k3y&#x2F;&#43;&amp;é-0123456789",
        ] {
            assert_eq!(scrubber.text(&format!("<{echo}>x{echo}x")), "<[redacted]>x[redacted]x");
        }
    }

    #[test]
    fn a_secret_goes_from_base64_at_any_offset() {
        let scrubber = Scrubber::new([SECRET]).unwrap();
        for prefix in ["", "a", "ab", "Bearer "] {
            let scrubbed = scrubber.text(&BASE64.encode(format!("{prefix}{SECRET}!")));
            let (before, after) = scrubbed.split_once("[redacted]").unwrap();
            assert!(before.len() <= prefix.len() * 2 && after.len() <= 3, "{scrubbed}");
        }
    }

    #[test]
    fn a_short_secret_goes_only_as_a_word() {
        let scrubber = Scrubber::new(["t"]).unwrap();
        assert_eq!(
            scrubber.text(r#"{"status": true, "auth": "Bearer t"}"#),
            r#"{"status": true, "auth": "Bearer [redacted]"}"#
        );
    }

    #[test]
    fn a_short_secret_goes_after_an_escape() {
        let scrubber = Scrubber::new(["hunter2", "hunter2-and-more"]).unwrap();
        assert_eq!(
            scrubber.text(r"a\nhunter2 b%3Dhunter2 c\u0020hunter2-and-more nhunter2"),
            r"a\n[redacted] b%3D[redacted] c\u0020[redacted] nhunter2"
        );
    }

    #[test]
    fn a_token_of_several_kilobytes_is_scrubbed() {
        let token: String = (0..1500).map(|n| format!("{n:x}")).collect();
        assert_eq!(
            Scrubber::new([token.as_str()]).unwrap().text(&format!("({token})")),
            "([redacted])"
        );
    }
}
