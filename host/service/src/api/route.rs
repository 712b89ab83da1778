//! From a method, a path and a query to what is asked.

use super::{Operation, Page, Problem};
use attestor_engine::config::Right;
use attestor_engine::log::{Selection, VERDICTS};
use attestor_ledger::Filter;
use hyper::Method;
use percent_encoding::percent_decode_str;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

const ANY: RangeInclusive<u64> = 0..=u64::MAX;

/// Each path, with `*` for one segment, and the methods that it takes.
const ROUTES: &[(&str, &str)] = &[
    ("/v1/actions", "GET, HEAD, POST"),
    ("/v1/actions/*", READS),
    ("/v1/actions/*/evidence", READS),
    ("/v1/actions/*/rows", READS),
    ("/v1/actions/*/undo", READS),
    ("/v1/approvals", READS),
    ("/v1/approvals/*", READS),
    ("/v1/approvals/*/rows", READS),
    ("/v1/approvals/*/approve", "POST"),
    ("/v1/approvals/*/deny", "POST"),
    ("/v1/attempts", "GET, HEAD, POST"),
    ("/v1/attempts/*/report", "POST"),
    ("/v1/timeline", READS),
    ("/v1/summary", READS),
    ("/v1/filters", READS),
    ("/v1/codes", READS),
    ("/v1/caller", READS),
    ("/v1/key", READS),
    ("/v1/key/rotations", READS),
    ("/v1/checkpoint", READS),
    ("/v1/proofs/inclusion/*", READS),
    ("/v1/proofs/consistency", READS),
    ("/healthz", READS),
    ("/metrics", READS),
];

pub(crate) const READS: &str = "GET, HEAD";

pub(crate) struct Route<'a> {
    pub pattern: &'static str,
    methods: &'static str,
    segment: &'a str,
}

pub(crate) fn allow(method: &Method, methods: &'static str) -> Result<(), Problem> {
    let refusal = || Problem {
        allow: Some(methods),
        ..Problem::new(405, format!("This takes only {methods}."))
    };
    methods.split(", ").any(|allowed| allowed == method).then_some(()).ok_or_else(refusal)
}

fn bad(detail: String) -> Problem {
    Problem::new(400, detail)
}

impl<'a> Route<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        ROUTES.iter().copied().find_map(|(pattern, methods)| {
            let segment = match pattern.split_once('*') {
                Some((before, after)) => path
                    .strip_prefix(before)?
                    .strip_suffix(after)
                    .filter(|segment| !segment.is_empty() && !segment.contains('/'))?,
                None => (path == pattern).then_some("")?,
            };
            Some(Self { pattern, methods, segment })
        })
    }

    /// Any one of them is enough.
    pub fn rights(&self, method: &Method) -> Result<&'static [Right], Problem> {
        allow(method, self.methods)?;
        Ok(match self.pattern {
            "/v1/approvals/*/approve" | "/v1/approvals/*/deny" => &[Right::Approve],
            _ if method == Method::POST => &[Right::Submit],
            "/healthz" => &[],
            "/v1/caller" => &[Right::Read, Right::Submit, Right::Evidence, Right::Approve],
            "/v1/approvals" | "/v1/approvals/*" => &[Right::Read, Right::Approve],
            "/v1/approvals/*/rows" => &[Right::Approve, Right::Evidence],
            "/v1/actions/*/evidence" | "/v1/actions/*/rows" | "/v1/actions/*/undo" => {
                &[Right::Evidence]
            }
            _ => &[Right::Read],
        })
    }

    /// `body` is a POST's.
    pub fn operation(&self, query: &str, body: Option<String>) -> Result<Operation, Problem> {
        let mut query = Query::parse(query)?;
        let segment =
            percent_decode_str(self.segment).decode_utf8().ok().filter(|id| !id.contains('\0'));
        let id = segment.ok_or_else(|| bad("The path is not UTF-8 text.".to_owned()))?.into_owned();
        let operation = match (self.pattern, body) {
            ("/v1/actions", Some(action)) => Operation::Submit { action },
            ("/v1/attempts", Some(action)) => Operation::Open {
                action,
                lease: Duration::from_secs(query.number("lease", 1..=86_400)?.unwrap_or(60)),
            },
            ("/v1/approvals/*/approve", Some(body)) => {
                Operation::Answer { id, approves: true, body }
            }
            ("/v1/approvals/*/deny", Some(body)) => Operation::Answer { id, approves: false, body },
            (_, Some(report)) => Operation::Report { id, report },
            ("/v1/actions", _) => Operation::List {
                filter: query.filter()?,
                before: query.number("before", ANY)?.unwrap_or(u64::MAX),
                limit: query.number("limit", 1..=200)?.unwrap_or(50),
            },
            ("/v1/timeline", _) => {
                let length = match query.choice("period", &["minute", "hour", "day"])?.as_deref() {
                    Some("minute") => "2027-01-05T10:00".len(),
                    Some("day") => "2027-01-05".len(),
                    _ => "2027-01-05T10".len(),
                };
                Operation::Timeline { filter: query.filter()?, length }
            }
            ("/v1/actions/*", _) => Operation::Deeds { id },
            ("/v1/actions/*/evidence", _) => Operation::Evidence { id },
            ("/v1/actions/*/rows", _) => {
                Operation::Rows { id, page: query.page()?, only_asked: false }
            }
            ("/v1/approvals/*/rows", _) => {
                Operation::Rows { id, page: query.page()?, only_asked: true }
            }
            ("/v1/actions/*/undo", _) => Operation::Undo { id, page: query.page()? },
            ("/v1/approvals", _) => Operation::Approvals,
            ("/v1/approvals/*", _) => Operation::Approval { id },
            ("/v1/attempts", _) => Operation::Attempts,
            ("/v1/summary", _) => {
                let [since, until] = query.times()?;
                Operation::Summary { filter: Filter { since, until, ..Filter::default() } }
            }
            ("/v1/filters", _) => Operation::Filters,
            ("/v1/codes", _) => Operation::Codes,
            ("/v1/caller", _) => Operation::Caller,
            ("/v1/key", _) => Operation::Key,
            ("/v1/key/rotations", _) => Operation::Rotations,
            ("/v1/checkpoint", _) => Operation::Checkpoint,
            ("/v1/proofs/inclusion/*", _) => Operation::Inclusion {
                index: id
                    .parse()
                    .map_err(|_| bad("A deed's index is a whole number.".to_owned()))?,
            },
            ("/v1/proofs/consistency", _) => Operation::Consistency {
                from: query
                    .number("from", ANY)?
                    .ok_or_else(|| bad("`from` is missing.".to_owned()))?,
                to: query.number("to", ANY)?,
            },
            ("/metrics", _) => return Ok(Operation::Metrics),
            _ => return Ok(Operation::Health),
        };
        // A mistyped filter would otherwise list everything.
        query
            .0
            .into_keys()
            .next()
            .map_or(Ok(operation), |key| Err(bad(format!("This takes no parameter `{key}`."))))
    }
}

struct Query(BTreeMap<String, String>);

impl Query {
    fn parse(text: &str) -> Result<Self, Problem> {
        let mut all = BTreeMap::new();
        for (key, value) in form_urlencoded::parse(text.as_bytes()) {
            if value.contains('\0') || all.insert(key.to_string(), value.into_owned()).is_some() {
                return Err(bad(format!("`{key}` is given twice, or holds a zero byte.")));
            }
        }
        Ok(Self(all))
    }

    fn read<T>(
        &mut self,
        key: &str,
        wanted: &str,
        read: impl FnOnce(String) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        self.0
            .remove(key)
            .map(|text| read(text).ok_or_else(|| bad(format!("`{key}` must be {wanted}."))))
            .transpose()
    }

    fn number(&mut self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Problem> {
        let bounds = if range == ANY {
            String::new()
        } else {
            format!(" from {} to {}", range.start(), range.end())
        };
        self.read(key, &format!("a whole number{bounds}"), |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    fn choice(&mut self, key: &str, choices: &[&str]) -> Result<Option<String>, Problem> {
        self.read(key, &format!("one of {}", choices.join(", ")), |text| {
            choices.contains(&text.as_str()).then_some(text)
        })
    }

    fn page(&mut self) -> Result<Page, Problem> {
        let mut number = |key, range| Ok(self.number(key, range)?.map(|it| it as usize));
        Ok(Page {
            table: number("table", ANY)?,
            offset: number("offset", ANY)?.unwrap_or(0),
            limit: number("limit", 1..=100_000)?.unwrap_or(50),
        })
    }

    fn times(&mut self) -> Result<[Option<String>; 2], Problem> {
        let [since, until] = ["since", "until"].map(|key| {
            self.read(key, "a time in RFC 3339", |text| {
                Some(format!("{:.3}", text.parse::<jiff::Timestamp>().ok()?))
            })
        });
        Ok([since?, until?])
    }

    fn filter(&mut self) -> Result<Filter, Problem> {
        let [since, until] = self.times()?;
        let [target, verb, actor, code] =
            ["target", "verb", "actor", "code"].map(|key| self.0.remove(key));
        let (verdict, level) =
            (self.choice("verdict", &VERDICTS)?, self.choice("level", &["L0", "L1", "L2"])?);
        let filter =
            Filter { verdict, level, target, verb, actor, since, until, codes: Vec::new() };
        Ok(Selection { filter, code }.into())
    }
}
