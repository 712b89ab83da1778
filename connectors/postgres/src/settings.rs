//! What a target or a rule allows beyond what the SQL says.

use attestor_sdk::Settings;
use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::postgres::{Moment, Operation, Question};
use attestor_sdk::template::{SyntaxError, Template};

/// Under the guard, unless another is set.
const DEFAULT_MAX_ROWS: u64 = 1000;

/// What an allowance can be of. `None` is a notification.
const ALLOWED: [(&str, &str, Option<Operation>); 4] = [
    ("insert", "insert_per", Some(Operation::Insert)),
    ("update", "update_per", Some(Operation::Update)),
    ("delete", "delete_per", Some(Operation::Delete)),
    ("notify", "notify_per", None),
];

const CAUSES: [(&str, Operation); 4] = [
    ("insert", Operation::Insert),
    ("update", Operation::Update),
    ("delete", Operation::Delete),
    ("truncate", Operation::Truncate),
];

#[derive(Default)]
pub struct Bounds {
    pub max_rows: Option<u64>,
    /// `max_rows` is the guard's own.
    pub is_default_limit: bool,
    pub also: Vec<Allowance>,
    auto_columns: Vec<String>,
    /// Where the tool's output has its number of rows.
    pub count: Option<Template>,
}

/// One line of `also`.
pub struct Allowance {
    /// A table, or a channel.
    pub name: String,
    /// `None` for notifications.
    pub operation: Option<Operation>,
    /// For each row of the cause.
    pub count: u64,
    /// Without one, any row that the SQL meant to change is a cause.
    pub cause: Option<(String, Operation)>,
}

/// As the configuration and a claim have it.
pub fn name_of(operation: Operation) -> &'static str {
    CAUSES.iter().find(|(_, it)| *it == operation).map_or("drop", |(name, _)| name)
}

impl Allowance {
    fn all_of(name: &str, fields: Fields) -> Result<Vec<Self>, FieldError> {
        let keys = ALLOWED.map(|(plain, caused, _)| [plain, caused]);
        let (fields, mut all) = (fields.only(keys.as_flattened())?, Vec::new());
        for (plain, caused, operation) in ALLOWED {
            let line = |count, cause| Self { name: name.to_owned(), operation, count, cause };
            all.extend(fields.count(plain)?.map(|count| line(count, None)));
            for (table, counts) in fields.named_objects(caused)? {
                let counts = counts.only(&CAUSES.map(|(key, _)| key))?;
                for (key, cause) in CAUSES {
                    let cause = Some((table.to_owned(), cause));
                    all.extend(counts.count(key)?.map(|count| line(count, cause)));
                }
            }
        }
        Ok(all)
    }

    /// As the configuration has it. `None` for what no line can allow.
    pub fn line(&self) -> Option<String> {
        let (_, caused, _) = ALLOWED.iter().find(|(.., it)| *it == self.operation)?;
        let (table, operation) = self.cause.as_ref()?;
        let (cause, _) = CAUSES.iter().find(|(_, it)| it == operation)?;
        let [name, table] = [&self.name, table].map(|it| Value::from(it.as_str()));
        Some(format!("also.{name}.{caused}.{table}.{cause} = {}", self.count))
    }
}

impl Bounds {
    /// The rule's `max_rows` replaces the target's, and its lists add to the target's.
    pub fn read(settings: &Settings) -> Result<Self, FieldError> {
        let mut bounds = Self::default();
        for fields in [settings.target()?, settings.rule()?] {
            let fields = fields.only(&["max_rows", "also", "auto_columns", "count"])?;
            if let Some(count) = fields.text("count")? {
                bounds.count = Some(
                    Template::parse(count)
                        .map_err(|SyntaxError(message)| fields.error("count", message))?,
                );
            }
            bounds.max_rows = fields.count("max_rows")?.or(bounds.max_rows);
            bounds
                .auto_columns
                .extend(fields.texts("auto_columns")?.into_iter().map(str::to_owned));
            for (name, allowed) in fields.named_objects("also")? {
                bounds.also.extend(Allowance::all_of(name, allowed)?);
            }
        }
        Ok(bounds)
    }

    /// For a guarded action.
    pub fn adapt_to(&mut self, question: &Question) {
        if question.undo {
            *self = Self::default();
        }
        // The guard has held all else of an approved action against the limit.
        let is_lifted = question.undo || (question.approved && question.moment == Moment::End);
        self.is_default_limit = self.max_rows.is_none() || is_lifted;
        self.max_rows =
            Some(if is_lifted { u64::MAX } else { self.max_rows.unwrap_or(DEFAULT_MAX_ROWS) });
    }

    /// The tables that `also` names.
    pub fn tables(&self) -> impl Iterator<Item = &String> {
        let allowed = self.also.iter().filter(|it| it.operation.is_some()).map(|it| &it.name);
        allowed.chain(self.also.iter().flat_map(|it| &it.cause).map(|(table, _)| table))
    }

    /// An entry is `column`, `table.column` or `schema.table.column`.
    pub fn is_automatic(&self, table: &str, column: &str) -> bool {
        let whole = format!(".{table}.{column}");
        self.auto_columns.iter().any(|entry| whole.ends_with(&format!(".{entry}")))
    }
}
