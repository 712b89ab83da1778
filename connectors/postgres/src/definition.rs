//! Whether a definition in the catalog is the one that a statement gave. It errs towards no.

use crate::tokens::{name, tokens};
use sqlparser::tokenizer::Token;

/// What Postgres leaves out or spells otherwise when it prints a definition.
const RESPELT: [(&[&str], &[&str]); 6] = [
    (&["using", "btree"], &[]),
    (&["asc"], &[]),
    (&["or", "replace"], &[]),
    (&["execute", "procedure"], &["execute", "function"]),
    (&["inner", "join"], &["join"]),
    (&[";"], &[]),
];

/// The words that go on a type's name.
const OF_TYPE: [&str; 8] = ["varying", "precision", "with", "without", "time", "zone", "[", "]"];

/// `stored` is printed with as few parentheses as it needs. A function's body is compared as it is.
pub fn is_same(requested: &[Token], stored: &str) -> bool {
    if let [Token::SingleQuotedString(body)] = requested
        && body == stored
    {
        return true;
    }
    let [requested, stored] = [requested, &tokens(stored)].map(spelled);
    let [requested, stored] =
        [&requested, &stored].map(|it| Vec::from_iter(it.iter().map(String::as_str)));
    let (mut requested, mut stored, mut last) = (requested.as_slice(), stored.as_slice(), ["", ""]);
    loop {
        (requested, stored) = match (requested, stored) {
            ([], []) => return !last[1].is_empty(),
            // Only one of them may give a name its schema or its table.
            ([_, ".", rest @ ..], [_, next, ..]) if *next != "." => (rest, stored),
            ([_, ".", rest @ ..], [_]) => (rest, stored),
            (_, [_, ".", rest @ ..]) if requested.get(1) != Some(&".") => (requested, rest),
            ([one, requested @ ..], [other, stored @ ..]) if one == other => {
                last = [last[1], one];
                (requested, stored)
            }
            // Postgres gives each literal its type, and compares `varchar` as `text`.
            (_, ["::", to, rest @ ..]) if last[1].starts_with('\'') || *to == "text" => {
                let length = rest.iter().take_while(|it| OF_TYPE.contains(it)).count();
                (requested, rest.split_at(length).1)
            }
            // It also names the key that a foreign key refers to.
            (_, ["(", rest @ ..]) if last[0] == "references" => {
                let length = rest.iter().position(|it| *it == ")").map_or(rest.len(), |at| at + 1);
                (requested, rest.split_at(length).1)
            }
            _ => return false,
        };
    }
}

fn spelled(tokens: &[Token]) -> Vec<String> {
    let mut words = Vec::new();
    for token in tokens {
        words.push(name(token).unwrap_or_else(|| token.to_string()));
        for (from, to) in RESPELT {
            let start = words.len().saturating_sub(from.len());
            if words.get(start..).is_some_and(|end| end == from) {
                words.splice(start.., to.iter().map(|it| (*it).to_owned()));
            }
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_postgres_adds_may_differ() {
        for (requested, stored, expected) in [
            ("(A ASC)", " USING btree (a)", true),
            ("(lower(a)) WHERE s = 'x'", " USING btree (lower(a::text)) WHERE s = 'x'::text", true),
            ("FOREIGN KEY (p) REFERENCES public.t", "FOREIGN KEY (p) REFERENCES t(id)", true),
            ("SELECT a FROM t", " SELECT t.a\n FROM t;", true),
            ("(b)", " USING btree (a)", false),
            ("(a)", " USING btree (a DESC)", false),
            ("(a)", " USING btree (a, b)", false),
            ("(a)", " USING btree ((a::text))", false),
            ("(a)", " USING hash (a)", false),
            ("(a)", " USING btree (a) WHERE a > 0", false),
            ("unique (a)", " USING btree (a)", false),
            ("a + b * c", "(a + b) * c", false),
            ("SELECT x.a", "SELECT y.a", false),
            ("", "", false),
        ] {
            assert_eq!(is_same(&tokens(requested), stored), expected, "{requested} and {stored}");
        }
    }
}
