//! What a statement says that it writes, from its syntax alone. A plan would not do: it shows the
//! statement after rules have rewritten it, and so would approve the rewrite.

use crate::catalog::Table;
use crate::constant::Constant;
use crate::ddl::Ddl;
use crate::formula::Formula;
use crate::scrubbed::is_scrubbed;
use crate::tokens::{is_word, tokens, words};
use crate::writes;
use attestor_sdk::postgres::{Operation, Statement};
use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

/// In tokens. The parser nests a chain such as `a + 1 + 1` without limit, and its trees are dropped and printed by recursion.
const MAX_CHAIN: usize = 10_000;

pub enum Footprint {
    /// It names no table to write, though it may call a function that does.
    Read,
    Write(Write),
    /// A join, a CTE or a MERGE: its tables are known, and not which rows it means.
    Joined(Vec<Write>),
    /// Not even its tables are known.
    Opaque,
    Ddl(Ddl),
    /// Anything else, such as CREATE ROLE, by its first word.
    Other(String),
}

#[derive(Default)]
pub struct Write {
    /// As SQL.
    pub table: String,
    pub operations: Vec<Operation>,
    /// The columns that it inserts or sets. Empty for an INSERT that fills them in order.
    pub columns: Vec<String>,
    /// For each column: one list for an UPDATE, and one for each row of an INSERT's VALUES.
    pub values: Vec<Vec<Option<Constant>>>,
    /// The columns whose value it computes, each with how, if that can be done again.
    pub computed: Vec<(String, Option<Formula>)>,
    /// Columns that the WHERE clause ties to constants.
    pub conditions: Vec<(String, Vec<Constant>)>,
    /// Whether the WHERE clause says anything more.
    pub has_other_conditions: bool,
    /// For ON CONFLICT, the rows in VALUES, and whether each of them must be written.
    pub offered: Option<(u64, bool)>,
    /// For a MERGE, ON CONFLICT or INSERT … SELECT, each clause that is alone in its operation.
    /// A lone list of values is for every row.
    pub clauses: Vec<Write>,
    /// Whether the values are a SELECT's. It may bring any number of rows, so they need not all be kept.
    pub is_selected: bool,
    /// For DO UPDATE, the columns that it sets to their own value in `EXCLUDED`.
    pub copied: Vec<String>,
    /// For DO UPDATE, the columns of the conflict target that it does not set.
    pub found_by: Vec<String>,
}

impl Write {
    pub fn clause(&self, operation: Operation) -> Option<&Write> {
        self.clauses.iter().find(|it| it.operations == [operation])
    }

    /// Whether it may match no row, though the row with its key is there.
    pub fn is_conditional(&self, table: &Table) -> bool {
        self.has_other_conditions || self.conditions.len() > table.key().count()
    }
}

impl Footprint {
    pub fn of(statement: &Statement) -> Self {
        let words =
            words(statement.sql.as_deref().or(statement.tag.as_deref()).unwrap_or_default());
        match (words.first().map(String::as_str), &statement.sql) {
            (
                Some("SELECT" | "VALUES" | "TABLE" | "FETCH" | "MOVE" | "DECLARE" | "NOTIFY"),
                Some(_),
            ) => Self::Read,
            (
                Some(
                    word @ ("CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "COMMENT" | "GRANT"
                    | "REVOKE"),
                ),
                Some(sql),
            ) => Ddl::of(sql, || parse(sql))
                .filter(|_| !is_scrubbed(sql) || !words.iter().any(|word| is_scrubbed(word)))
                .map_or_else(|| Self::Other(word.to_owned()), Self::Ddl),
            (Some("INSERT" | "UPDATE" | "DELETE" | "MERGE" | "WITH" | "COPY"), Some(sql)) => {
                let has_join = words.iter().any(|word| word == "JOIN");
                match parse(sql).and_then(|it| writes::of(&it, &statement.parameters)) {
                    None => Self::Opaque,
                    Some((writes, is_joined)) if (is_joined || has_join) && !writes.is_empty() => {
                        Self::Joined(writes)
                    }
                    Some((mut writes, _)) => writes.pop().map_or(Self::Read, Self::Write),
                }
            }
            (
                None
                | Some(
                    "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "COPY" | "SELECT" | "DO" | "CALL"
                    | "EXECUTE" | "EXPLAIN",
                ),
                _,
            ) => Self::Opaque,
            (Some(word), _) => Self::Other(word.to_owned()),
        }
    }

    /// Whether it is an index's, which commits by itself and writes no row.
    pub fn is_concurrent(&self) -> bool {
        matches!(self, Self::Ddl(ddl) if ddl.is_concurrent)
    }

    pub fn writes(&self) -> &[Write] {
        match self {
            Self::Write(write) => std::slice::from_ref(write),
            Self::Joined(writes) => writes,
            Self::Read | Self::Opaque | Self::Ddl(_) | Self::Other(_) => &[],
        }
    }
}

/// `None` too if a name in it was scrubbed, since that names nothing.
fn parse(sql: &str) -> Option<ast::Statement> {
    if is_scrubbed(sql) && words(sql).iter().any(|word| is_scrubbed(word)) {
        return None;
    }
    // The parser wants to see where a COPY ends.
    let ended = format!("{}\n;", sql.trim_end().trim_end_matches(';'));
    let dialect = &PostgreSqlDialect {};
    let all = Tokenizer::new(dialect, &ended).tokenize_with_location().ok()?;
    if longest_chain(all.iter().map(|it| &it.token)) > MAX_CHAIN {
        return None;
    }
    let parsed =
        Parser::new(dialect).with_tokens_with_locations(all).parse_statements().or_else(|_| {
            Parser::new(dialect).with_tokens(without_subscripts(&ended)).parse_statements()
        });
    let [statement] = parsed.ok()?.try_into().ok()?;
    Some(statement)
}

/// The most tokens in one item of a list or one branch of a CASE, with its longest group and each set operation.
fn longest_chain<'a>(tokens: impl Iterator<Item = &'a Token>) -> usize {
    #[derive(Default)]
    struct Group {
        item: usize,
        longest_inner: usize,
        longest: usize,
    }
    let (mut group, mut outer, mut set_operations) = (Group::default(), Vec::new(), 0);
    for token in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        match (token, keyword) {
            (Token::Whitespace(_), _) => {}
            (Token::Comma, _) | (_, Keyword::WHEN) => (group.item, group.longest_inner) = (0, 0),
            (_, Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS) => {
                set_operations += 1
            }
            (Token::LParen | Token::LBracket, _) | (_, Keyword::CASE) => {
                outer.push(std::mem::take(&mut group))
            }
            (Token::RParen | Token::RBracket, _) | (_, Keyword::END)
                if let Some(next) = outer.pop() =>
            {
                let longest_inner = group.longest.max(next.longest_inner);
                group = Group { item: next.item + 1, longest_inner, ..next };
            }
            _ => group.item += 1,
        }
        group.longest = group.longest.max(group.item + group.longest_inner);
    }
    set_operations + group.longest + outer.iter().map(|it| it.longest + 1).sum::<usize>()
}

/// The parser knows `SET a.field = …` and not `SET a[1] = …`. Both set a part of the column.
fn without_subscripts(sql: &str) -> Vec<Token> {
    let all = tokens(sql);
    let (mut kept, mut rest) = (Vec::new(), all.as_slice());
    while let Some(token) = rest.split_off_first() {
        let is_target =
            kept.last().is_some_and(|last| *last == Token::Comma || is_word(last, "set"));
        kept.push(token.clone());
        if !is_target || rest.first() != Some(&Token::LBracket) {
            continue;
        }
        let mut depth = 0_usize;
        let is_of_target = |it: &&Token| {
            depth = (depth + usize::from(**it == Token::LBracket))
                .saturating_sub(usize::from(**it == Token::RBracket));
            depth > 0 || matches!(it, Token::RBracket | Token::Period | Token::Word(_))
        };
        let (_, after) = rest.split_at(rest.iter().take_while(is_of_target).count());
        let is_keyword = |it: &Token| ["from", "where"].iter().any(|word| is_word(it, word));
        if after.first() == Some(&Token::Eq)
            && !rest.iter().take(rest.len() - after.len()).any(is_keyword)
        {
            kept.extend([Token::Period, Token::make_word("part", None)]);
            rest = after;
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read_back::as_given;

    #[test]
    fn no_chain_overflows_the_stack_and_a_long_list_is_still_read() {
        let of = |start: &str, link: &str, times, end: &str| {
            Footprint::of(&as_given([start, &link.repeat(times), end].concat(), Vec::new()))
        };
        for link in ["+1", "::int", " OR b"] {
            assert!(matches!(of("UPDATE t SET a = a", link, 4000, ""), Footprint::Write(_)));
            assert!(matches!(of("UPDATE t SET a = a", link, 50_000, ""), Footprint::Opaque));
        }
        let unions = of("INSERT INTO t SELECT 1, 2", " UNION SELECT 1, 2", 50_000, "");
        assert!(matches!(unions, Footprint::Opaque));
        for list in [
            of("INSERT INTO t VALUES (0)", ", (1)", 20_000, ""),
            of("UPDATE t SET a = CASE", " WHEN b = 1 THEN 2", 20_000, " END"),
        ] {
            assert!(matches!(list, Footprint::Write(_)));
        }
    }
}
