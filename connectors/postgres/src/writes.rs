//! Finds the writes in a parsed statement.

use crate::constant::Constant;
use crate::footprint::Write;
use crate::names::{folded, quoted};
use attestor_sdk::postgres::{Operation, Parameter};
use sqlparser::ast::{
    self, AssignmentTarget, BinaryOperator, CopySource, Expr, FromTable, MergeAction,
    MergeInsertKind, MergeUpdateKind, ObjectName, OnConflictAction, OnInsert, SetExpr, TableFactor,
    TableObject,
};

/// With whether another table or a CTE decides which rows they mean.
pub fn of(statement: &ast::Statement, parameters: &[Parameter]) -> Option<(Vec<Write>, bool)> {
    let mut finder = WriteFinder { parameters, writes: Vec::new(), is_joined: false };
    finder.statement(statement)?;
    Some((finder.writes, finder.is_joined))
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
                let write = self.filtered(
                    &update.table.relation,
                    Operation::Update,
                    update.selection.as_ref().filter(|_| update.from.is_none()),
                )?;
                self.setting(write, &update.assignments)?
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
            ast::Statement::Merge(merge) => self.merge(merge)?,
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
                if let (SetExpr::Values(values), true) = (source.body.as_ref(), is_literal) {
                    write = self.filling(write, &insert.columns, values);
                }
            }
        }
        self.is_joined |= insert.source.as_ref().is_some_and(|source| source.with.is_some());
        Some(write)
    }

    fn merge(&mut self, merge: &ast::Merge) -> Option<Write> {
        self.is_joined = true;
        let table = table_of(&merge.table)?;
        let mut clauses = Vec::new();
        for clause in &merge.clauses {
            let of = |operation| Write {
                table: table.clone(),
                operations: vec![operation],
                ..Write::default()
            };
            clauses.push(match &clause.action {
                MergeAction::Insert(ast::MergeInsertExpr {
                    columns,
                    kind: MergeInsertKind::Values(values),
                    ..
                }) => self.filling(of(Operation::Insert), columns, values),
                MergeAction::Update(ast::MergeUpdateExpr {
                    kind: MergeUpdateKind::Set(assignments),
                    ..
                }) => self.setting(of(Operation::Update), assignments)?,
                MergeAction::Insert(_) | MergeAction::Update(_) => return None,
                MergeAction::Delete { .. } => of(Operation::Delete),
                MergeAction::DoNothing { .. } => continue,
            });
        }
        let operations: Vec<_> = clauses.iter().flat_map(|it| it.operations.clone()).collect();
        clauses.retain(|clause| {
            operations.iter().filter(|it| clause.operations.contains(it)).count() == 1
        });
        Some(Write { table, operations, clauses, ..Write::default() })
    }

    fn setting(&self, mut write: Write, assignments: &[ast::Assignment]) -> Option<Write> {
        let mut values = Vec::new();
        for (target, value) in assignments.iter().flat_map(assigned) {
            write.columns.push(folded(target.0.first()?.as_ident()?));
            let whole = value.filter(|_| target.0.len() == 1);
            values.push(whole.and_then(|it| Constant::of(it, self.parameters)));
        }
        Some(Write { values: vec![values], ..write })
    }

    /// It stays without values if one of the `columns` is only a part of a column.
    fn filling(&self, write: Write, columns: &[ObjectName], values: &ast::Values) -> Write {
        let whole =
            |it: &ObjectName| it.0.first().filter(|_| it.0.len() == 1)?.as_ident().map(folded);
        let constants = |row: &ast::Parens<Vec<Expr>>| {
            row.content.iter().map(|it| Constant::of(it, self.parameters)).collect()
        };
        match columns.iter().map(whole).collect() {
            Some(columns) => {
                Write { columns, values: values.rows.iter().map(constants).collect(), ..write }
            }
            None => write,
        }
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
