//! What a statement says that it writes, from its syntax alone. A plan would not do: it shows the
//! statement after rules have rewritten it, and so would approve the rewrite.

use crate::constant::Constant;
use crate::ddl::Ddl;
use crate::names::{folded, quoted};
use crate::scrubbed::is_scrubbed;
use crate::tokens::words;
use attestor_sdk::postgres::{Operation, Parameter, Statement};
use sqlparser::ast::{
    self, AssignmentTarget, BinaryOperator, CopySource, Expr, FromTable, MergeAction, ObjectName,
    OnConflictAction, OnInsert, SetExpr, TableFactor, TableObject,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

pub enum Footprint {
    /// It names no table to write, though it may call a function that does.
    Read,
    Write(Write),
    /// A join, a CTE or a MERGE: its tables are known, and not which rows it means.
    Joined(Vec<Write>),
    /// Not even its tables are known.
    Opaque,
    Ddl(Ddl),
    /// Anything else, such as GRANT, by its first word.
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
    /// Columns that the WHERE clause ties to constants.
    pub conditions: Vec<(String, Vec<Constant>)>,
    /// Whether the WHERE clause says anything more.
    pub has_other_conditions: bool,
    /// For ON CONFLICT, the rows in VALUES, and whether each of them must be written.
    pub offered: Option<(u64, bool)>,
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
            (Some(word @ ("CREATE" | "ALTER" | "DROP" | "TRUNCATE")), Some(sql)) => parse(sql)
                .as_ref()
                .and_then(Ddl::of)
                .map_or_else(|| Self::Other(word.to_owned()), Self::Ddl),
            (Some("INSERT" | "UPDATE" | "DELETE" | "MERGE" | "WITH" | "COPY"), Some(sql)) => {
                let has_join = words.iter().any(|word| word == "JOIN");
                let mut finder = WriteFinder {
                    parameters: &statement.parameters,
                    writes: Vec::new(),
                    is_joined: has_join,
                };
                match parse(sql).and_then(|it| finder.statement(&it)) {
                    None => Self::Opaque,
                    Some(()) if finder.is_joined && !finder.writes.is_empty() => {
                        Self::Joined(finder.writes)
                    }
                    Some(()) => finder.writes.pop().map_or(Self::Read, Self::Write),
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
    let [statement] = Parser::parse_sql(&PostgreSqlDialect {}, &ended).ok()?.try_into().ok()?;
    Some(statement)
}

struct WriteFinder<'a> {
    parameters: &'a [Parameter],
    writes: Vec<Write>,
    is_joined: bool,
}

/// Each returns `None` for a form that it does not know.
impl WriteFinder<'_> {
    fn statement(&mut self, statement: &ast::Statement) -> Option<()> {
        let write = match statement {
            ast::Statement::Query(query) => return self.query(query),
            ast::Statement::Insert(insert) => self.insert(insert)?,
            ast::Statement::Update(update) => {
                self.is_joined |= update.from.is_some();
                let mut write = self.filtered(
                    &update.table.relation,
                    Operation::Update,
                    update.selection.as_ref().filter(|_| update.from.is_none()),
                )?;
                let mut values = Vec::new();
                for assignment in &update.assignments {
                    for (target, value) in assigned(assignment) {
                        write.columns.push(folded(target.0.first()?.as_ident()?));
                        values.push(
                            value
                                .filter(|_| target.0.len() == 1)
                                .and_then(|it| Constant::of(it, self.parameters)),
                        );
                    }
                }
                Write { values: vec![values], ..write }
            }
            ast::Statement::Delete(delete) => {
                self.is_joined |= delete.using.is_some();
                let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                    &delete.from;
                self.filtered(
                    &tables.first()?.relation,
                    Operation::Delete,
                    delete.selection.as_ref().filter(|_| delete.using.is_none()),
                )?
            }
            ast::Statement::Merge(merge) => {
                self.is_joined = true;
                let operations = merge.clauses.iter().filter_map(|clause| match clause.action {
                    MergeAction::Insert(_) => Some(Operation::Insert),
                    MergeAction::Update(_) => Some(Operation::Update),
                    MergeAction::Delete { .. } => Some(Operation::Delete),
                    MergeAction::DoNothing { .. } => None,
                });
                Write {
                    table: table_of(&merge.table)?,
                    operations: operations.collect(),
                    ..Write::default()
                }
            }
            ast::Statement::Copy {
                source: CopySource::Table { table_name, .. },
                to: false,
                ..
            } => Write {
                table: quoted(table_name)?,
                operations: vec![Operation::Insert],
                ..Write::default()
            },
            ast::Statement::Copy { .. } => return Some(()),
            _ => return None,
        };
        self.writes.push(write);
        Some(())
    }

    fn query(&mut self, query: &ast::Query) -> Option<()> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.is_joined = true;
            self.query(&cte.query)?;
        }
        match query.body.as_ref() {
            SetExpr::Insert(write)
            | SetExpr::Update(write)
            | SetExpr::Delete(write)
            | SetExpr::Merge(write) => self.statement(write),
            _ => Some(()),
        }
    }

    fn insert(&mut self, insert: &ast::Insert) -> Option<Write> {
        let TableObject::TableName(name) = &insert.table else {
            return None;
        };
        let mut write =
            Write { table: quoted(name)?, operations: vec![Operation::Insert], ..Write::default() };
        match (&insert.on, insert.source.as_deref()) {
            (Some(OnInsert::OnConflict(conflict)), source) => {
                let skips_none = matches!(&conflict.action, OnConflictAction::DoUpdate(update) if update.selection.is_none());
                if let Some(SetExpr::Values(values)) = source
                    .filter(|it| it.limit_clause.is_none() && it.fetch.is_none())
                    .map(|it| it.body.as_ref())
                {
                    write.offered = Some((values.rows.len() as u64, skips_none));
                }
                write.operations.extend(
                    matches!(conflict.action, OnConflictAction::DoUpdate(_))
                        .then_some(Operation::Update),
                );
            }
            (Some(_), _) => return None,
            (None, None) => write.values.push(Vec::new()),
            (None, Some(source)) => {
                // These change which rows or values arrive, so only the count in the tag is left.
                let is_literal = source.limit_clause.is_none()
                    && source.fetch.is_none()
                    && insert.overriding.is_none();
                let columns: Option<Vec<_>> = insert
                    .columns
                    .iter()
                    .map(|it| it.0.first().filter(|_| it.0.len() == 1)?.as_ident().map(folded))
                    .collect();
                if let (SetExpr::Values(values), Some(columns), true) =
                    (source.body.as_ref(), columns, is_literal)
                {
                    let constants = |row: &ast::Parens<Vec<Expr>>| {
                        row.content.iter().map(|it| Constant::of(it, self.parameters)).collect()
                    };
                    (write.columns, write.values) =
                        (columns, values.rows.iter().map(constants).collect());
                }
            }
        }
        self.is_joined |= insert.source.as_ref().is_some_and(|source| source.with.is_some());
        Some(write)
    }

    /// Give no `selection` where its columns could be another table's.
    fn filtered(
        &self,
        table: &TableFactor,
        operation: Operation,
        selection: Option<&Expr>,
    ) -> Option<Write> {
        let mut write =
            Write { table: table_of(table)?, operations: vec![operation], ..Write::default() };
        let mut terms: Vec<_> = selection.into_iter().collect();
        while let Some(term) = terms.pop() {
            let tie = |column: &Expr, values: &[Expr]| {
                let constants = values.iter().map(|it| Constant::of(it, self.parameters));
                Some((column_of(column)?, constants.collect::<Option<_>>()?))
            };
            let one = std::slice::from_ref;
            let condition = match term {
                Expr::Nested(inner) => {
                    terms.push(inner);
                    continue;
                }
                Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                    terms.extend([left.as_ref(), right]);
                    continue;
                }
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    tie(left, one(right)).or_else(|| tie(right, one(left)))
                }
                Expr::In { expr, target: ast::InTarget::List(list), negated: false, .. } => {
                    tie(expr, list)
                }
                _ => None,
            };
            write.has_other_conditions |= condition.is_none();
            write.conditions.extend(condition);
        }
        Some(write)
    }
}

fn assigned(assignment: &ast::Assignment) -> Vec<(&ObjectName, Option<&Expr>)> {
    match (&assignment.target, &assignment.value) {
        (AssignmentTarget::ColumnName(name), value) => vec![(name, Some(value))],
        (AssignmentTarget::Tuple(names), Expr::Tuple(values)) => {
            names.iter().zip(values.iter().map(Some)).collect()
        }
        (AssignmentTarget::Tuple(names), _) => names.iter().map(|name| (name, None)).collect(),
    }
}

fn column_of(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(folded(name)),
        Expr::CompoundIdentifier(names) => names.last().map(folded),
        _ => None,
    }
}

fn table_of(factor: &TableFactor) -> Option<String> {
    match factor {
        TableFactor::Table { name, args: None, .. } => quoted(name),
        _ => None,
    }
}
