//! A create whose rule names the `list` that its record joins. That shows twins, and a record that nobody named.

use crate::fields::Wanted;
use crate::listing::{self, Listing};
use crate::look::Look;
use crate::query::{Query, as_text};
use crate::rule::{Rule, path};
use attestor_sdk::built_in::is_empty;
use attestor_sdk::expect::Expected;
use attestor_sdk::intent::{Comparison, Intent, Kind, Patience, Record};
use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::path::FieldPath;
use attestor_sdk::template::Scope;
use attestor_sdk::{Call, Gap, Host, read, shorten};

pub struct Twins {
    pub query: Query,
    listing: Listing,
    id: FieldPath,
    created: Option<FieldPath>,
    pub patience: Patience,
}

impl Twins {
    pub fn read(list: Fields, is_grpc: bool, patience: Patience) -> Result<Self, FieldError> {
        let list =
            list.only(&[Query::keys(is_grpc), listing::KEYS, &["id", "created"]].concat())?;
        Ok(Self {
            query: list
                .required(if is_grpc { "method" } else { "get" }, Query::read(&list, is_grpc)?)?,
            listing: Listing::read(&list)?,
            id: path(&list, "id")?.or(FieldPath::parse("id")).unwrap_or_default(),
            created: path(&list, "created")?,
            patience,
        })
    }

    fn record(&self, value: Value) -> Result<Record, Gap> {
        let lacking = |field| {
            Gap::new(
                "unreadable_reply",
                format!("A record has no `{field}`, which the rule's `list` needs."),
            )
        };
        let id = as_text(self.id.find(&value).ok_or_else(|| lacking(&self.id))?);
        let time = |field| {
            FieldPath::find(field, &value)
                .and_then(|it| read::instant(it.as_str()?))
                .ok_or_else(|| lacking(field))
        };
        Ok(Record { id, created: self.created.as_ref().map(time).transpose()?, value })
    }
}

pub struct Listed<'a> {
    pub twins: &'a Twins,
    rule: &'a Rule,
    call: &'a Call,
    scope: Scope<'a>,
    wanted: Wanted<'a>,
}

impl<'a> Listed<'a> {
    pub fn of(rule: &'a Rule, call: &'a Call) -> Option<Self> {
        let (twins, scope) = (rule.twins.as_ref()?, rule.scope(call));
        Some(Self { twins, rule, call, wanted: Wanted::of(rule, &scope), scope })
    }

    /// Each field that the record shows as another value.
    fn differing(&self, record: &Record) -> usize {
        self.wanted
            .expected
            .iter()
            .filter(|it| matches!(self.wanted.difference(it, &record.value), Ok(Some(_))))
            .count()
    }
}

impl Intent for Listed<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        let named = self.rule.source.as_ref().and_then(|it| it.name(&self.scope).ok());
        let listed = || {
            format!("The new record of {}", self.twins.query.name(&self.scope).unwrap_or_default())
        };
        shorten(&named.unwrap_or_else(listed), 200)
    }

    fn locator(&self) -> Option<String> {
        self.rule.locator(self.call)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        Look::prepare(self.rule, self.call)?
            .read(host)?
            .record
            .map(|it| self.twins.record(it))
            .transpose()
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        _: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.wanted.unresolved.iter().for_each(|gap| comparison.gap(gap.clone()));
        for it in &self.wanted.expected {
            match self.wanted.difference(it, &record.value) {
                Ok(difference) => comparison.field(
                    &it.field.to_string(),
                    &it.value,
                    it.field.select(&record.value).as_deref(),
                    difference.is_none(),
                ),
                Err(gap) => comparison.gap(gap),
            }
        }
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        Ok(!self.rule.not_found_is_gap
            && self.twins.query.ask(&self.scope, None, self.call.now, host)?.value.is_some())
    }

    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let items = self.twins.listing.items(
            &self.twins.query,
            &self.scope,
            self.call.now,
            host,
            |_| false,
        )?;
        items.require_whole()?;
        // In a list of summaries, no twin would ever be seen.
        let is_shown = |field: &FieldPath| {
            items.all.is_empty() || items.all.iter().any(|item| field.select(item).is_some())
        };
        if let Some(it) =
            self.wanted.expected.iter().find(|it| it.value != Value::Null && !is_shown(&it.field))
        {
            return Err(Gap::new(
                "unreadable_reply",
                format!("The items of the rule's `list` have no `{}`.", it.field),
            ));
        }
        items.all.into_iter().map(|it| self.twins.record(it)).collect::<Result<_, _>>().map(Some)
    }

    fn resembles(&self, record: &Record) -> bool {
        !self.wanted.expected.is_empty() && self.differing(record) == 0
    }

    /// Another value is the mark of another call, so only a missing one counts.
    fn is_damaged_twin(&self, record: &Record) -> bool {
        let (differing, same): (Vec<_>, Vec<_>) = (self.wanted.expected.iter())
            .partition(|it| matches!(self.wanted.difference(it, &record.value), Ok(Some(_))));
        let is_held =
            |it: &&Expected| it.field.select(&record.value).is_some_and(|it| !is_empty(&it));
        !differing.is_empty() && !differing.iter().any(is_held) && same.iter().any(is_held)
    }

    fn rules_out(&self, record: &Record) -> bool {
        self.wanted.expected.len() > 1 && self.differing(record) == self.wanted.expected.len()
    }
}
