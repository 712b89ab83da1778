//! An index of the deeds, for finding and counting them. No signature covers it.

use crate::{Error, View};
use attestor_pg_wire::Argument;

/// What a deed can be found by.
#[derive(Default, PartialEq)]
pub struct Listing<'a> {
    pub time: &'a str,
    pub verdict: &'a str,
    pub level: &'a str,
    pub target: &'a str,
    pub verb: &'a str,
    pub actor: Option<&'a str>,
}

/// Times are as deeds write them.
#[derive(Clone, Default)]
pub struct Filter {
    pub verdict: Option<String>,
    pub level: Option<String>,
    pub target: Option<String>,
    pub verb: Option<String>,
    pub actor: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    /// Of each list, the deed must have a reason with one of the codes.
    pub codes: Vec<Vec<String>>,
}

impl Filter {
    /// The condition on latest deeds, and all the arguments, of which `first` come first.
    fn condition<'a>(&'a self, first: &[Argument<'a>]) -> (String, Vec<Argument<'a>>) {
        self.condition_with("amended = 0", first)
    }

    fn condition_with<'a>(
        &'a self,
        start: &str,
        first: &[Argument<'a>],
    ) -> (String, Vec<Argument<'a>>) {
        let terms = [
            ("verdict =", &self.verdict),
            ("level =", &self.level),
            ("target =", &self.target),
            ("verb =", &self.verb),
            ("actor =", &self.actor),
            ("time >=", &self.since),
            ("time <", &self.until),
        ];
        let (mut condition, mut arguments) = (start.to_owned(), first.to_vec());
        for (term, value) in
            terms.into_iter().filter_map(|(term, value)| Some((term, value.as_deref()?)))
        {
            arguments.push(value.into());
            condition += &format!(" AND {term} ?{}", arguments.len());
        }
        for codes in &self.codes {
            // A leaf is canonical JSON, in which a quote within a string is escaped.
            let has = codes.iter().map(|code| {
                arguments.push(code.as_str().into());
                format!(r#"replace(leaf, '"code":"' || ?{} || '"', '') <> leaf"#, arguments.len())
            });
            condition += &format!(
                " AND EXISTS (SELECT 1 FROM deeds WHERE deeds.position = listings.position AND ({}))",
                Vec::from_iter(has).join(" OR ")
            );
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

    pub fn count(&self, filter: &Filter) -> Result<u64, Error> {
        let (condition, arguments) = filter.condition(&[]);
        Ok(self
            .one(&format!("SELECT count(*) FROM listings WHERE {condition}"), &arguments)?
            .unwrap_or(0))
    }

    /// Each verdict and level, with how many deeds from `from` on have them. Amended ones count too.
    pub fn count_from(
        &self,
        from: u64,
        filter: &Filter,
    ) -> Result<Vec<(String, String, u64)>, Error> {
        let (condition, arguments) = filter.condition_with("position >= ?1", &[from.into()]);
        let query = format!(
            "SELECT verdict, level, count(*) FROM listings WHERE {condition} GROUP BY 1, 2"
        );
        let rows = self.0.rows(&query, &arguments)?.into_iter();
        rows.map(|mut row| Ok((row.take()?, row.take()?, row.take()?))).collect()
    }

    /// The targets, verbs and actors of the deeds from `from` on, up to `limit` of the commonest of each.
    pub fn known_values(&self, from: u64, limit: u64) -> Result<[Vec<String>; 3], Error> {
        let of = |column: &str| {
            let query = format!(
                "SELECT {column} FROM listings WHERE position >= ?1 AND {column} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT ?2"
            );
            self.all(&query, &[from.into(), limit.into()])
        };
        Ok([of("target")?, of("verb")?, of("actor")?])
    }

    /// Whether the indexes say this of the deed, and that it is amended just if its action has a later one.
    pub fn is_indexed(
        &self,
        index: u64,
        action_id: &str,
        listing: &Listing,
    ) -> Result<bool, Error> {
        let query = "SELECT time, verdict, level, target, verb, actor, amended FROM listings WHERE position = ?1";
        let Some(mut row) = self.0.rows(query, &[index.into()])?.pop() else { return Ok(false) };
        let [time, verdict, level, target, verb]: [String; 5] =
            [row.take()?, row.take()?, row.take()?, row.take()?, row.take()?];
        let (actor, amended): (Option<String>, i64) = (row.optional()?, row.take()?);
        let stored = Listing {
            time: &time,
            verdict: &verdict,
            level: &level,
            target: &target,
            verb: &verb,
            actor: actor.as_deref(),
        };
        let deeds = self.deeds_of(action_id)?;
        Ok(stored == *listing
            && deeds.contains(&index)
            && amended == i64::from(deeds.last() != Some(&index)))
    }

    pub fn listed(&self) -> Result<u64, Error> {
        Ok(self.one("SELECT count(*) FROM listings", &[])?.unwrap_or(0))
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
