//! An index of the deeds, for finding and counting them. No signature covers it.

use crate::{Error, View};
use attestor_pg_wire::Argument;

/// What a deed can be found by.
#[derive(Default)]
pub struct Listing<'a> {
    pub time: &'a str,
    pub verdict: &'a str,
    pub level: &'a str,
    pub target: &'a str,
    pub verb: &'a str,
    pub actor: Option<&'a str>,
}

/// Times are as deeds write them.
#[derive(Default)]
pub struct Filter {
    pub verdict: Option<String>,
    pub level: Option<String>,
    pub target: Option<String>,
    pub verb: Option<String>,
    pub actor: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Filter {
    /// The condition on latest deeds, and all the arguments, of which `first` come first.
    fn condition<'a>(&'a self, first: &[Argument<'a>]) -> (String, Vec<Argument<'a>>) {
        let terms = [
            ("verdict =", &self.verdict),
            ("level =", &self.level),
            ("target =", &self.target),
            ("verb =", &self.verb),
            ("actor =", &self.actor),
            ("time >=", &self.since),
            ("time <", &self.until),
        ];
        let (mut condition, mut arguments) = ("amended = 0".to_owned(), first.to_vec());
        for (term, value) in
            terms.into_iter().filter_map(|(term, value)| Some((term, value.as_deref()?)))
        {
            arguments.push(value.into());
            condition += &format!(" AND {term} ?{}", arguments.len());
        }
        (condition, arguments)
    }
}

impl View<'_> {
    /// The indexes of actions' latest deeds below `before`, highest first.
    pub fn latest(&self, filter: &Filter, before: u64, limit: u64) -> Result<Vec<u64>, Error> {
        let (condition, arguments) = filter.condition(&[before.into(), limit.into()]);
        self.all(&format!("SELECT position FROM listings WHERE position < ?1 AND {condition} ORDER BY position DESC LIMIT ?2"), &arguments)
    }

    /// For times that share their first `length` characters: those, a verdict, and how many latest deeds have it. Latest first.
    pub fn tally(
        &self,
        filter: &Filter,
        length: usize,
        limit: u64,
    ) -> Result<Vec<(String, String, u64)>, Error> {
        let (condition, arguments) = filter.condition(&[limit.into()]);
        let query = format!(
            "SELECT substr(time, 1, {length}), verdict, count(*) FROM listings WHERE {condition} GROUP BY 1, 2 ORDER BY 1 DESC LIMIT ?1"
        );
        self.0
            .rows(&query, &arguments)?
            .into_iter()
            .map(|mut row| Ok((row.take()?, row.take()?, row.take()?)))
            .collect()
    }
}
