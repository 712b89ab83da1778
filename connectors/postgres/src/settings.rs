//! What a target or a rule allows beyond what the SQL says.

use attestor_sdk::Settings;
use attestor_sdk::json::FieldError;
use attestor_sdk::postgres::Operation;
use attestor_sdk::template::{SyntaxError, Template};

pub const OPERATIONS: [(&str, Operation); 3] =
    [("insert", Operation::Insert), ("update", Operation::Update), ("delete", Operation::Delete)];

#[derive(Default)]
pub struct Bounds {
    pub max_rows: Option<u64>,
    /// A table, an operation, and how many such rows each changed row may bring.
    pub also: Vec<(String, Operation, u64)>,
    /// A channel, and how many notifications each changed row may bring.
    also_notifies: Vec<(String, u64)>,
    auto_columns: Vec<String>,
    /// Where the tool's output has its number of rows.
    pub count: Option<Template>,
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
            for (table, allowed) in fields.named_objects("also")? {
                let allowed = allowed.only(&["insert", "update", "delete", "notify"])?;
                bounds
                    .also_notifies
                    .extend(allowed.count("notify")?.map(|count| (table.to_owned(), count)));
                for (name, operation) in OPERATIONS {
                    bounds.also.extend(
                        allowed.count(name)?.map(|rows| (table.to_owned(), operation, rows)),
                    );
                }
            }
        }
        Ok(bounds)
    }

    pub fn notifications_per_row(&self, channel: &str) -> u64 {
        self.also_notifies
            .iter()
            .filter(|(it, _)| it == channel)
            .map(|(_, count)| *count)
            .max()
            .unwrap_or(0)
    }

    /// An entry is `column`, `table.column` or `schema.table.column`.
    pub fn is_automatic(&self, table: &str, column: &str) -> bool {
        let whole = format!(".{table}.{column}");
        self.auto_columns.iter().any(|entry| whole.ends_with(&format!(".{entry}")))
    }
}
