//! Finds the writes in a parsed statement.

use crate::constant::Constant;
use crate::footprint::Write;
use crate::formula::Formula;
use crate::names::{folded, quoted};
use attestor_sdk::postgres::{Operation, Parameter};
use sqlparser::ast::{
    self, AssignmentTarget, BinaryOperator, ConflictTarget, CopySource, Expr, FromTable,
    GroupByExpr, MergeAction, MergeInsertKind, MergeUpdateKind, ObjectName, OnConflictAction,
    OnInsert, SelectItem, SetExpr, TableFactor, TableObject,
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
            } => unfilled(&quoted(table_name)?, Operation::Insert),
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
        let mut write = unfilled(&quoted(name)?, Operation::Insert);
        // A limit changes which rows arrive, so only the count in the tag is left.
        let values = match insert.source.as_deref() {
            Some(ast::Query { body, limit_clause: None, fetch: None, .. }) => match body.as_ref() {
                SetExpr::Values(values) => Some(values),
                _ => None,
            },
            _ => None,
        };
        let (mut filled, blank) = (None, unfilled(&write.table, Operation::Insert));
        match (values, insert.source.as_deref().and_then(selected)) {
            _ if insert.overriding.is_some() => {}
            (Some(values), _) => filled = Some(self.filling(blank, &insert.columns, rows(values))),
            (None, Some(row)) => {
                let clause = self.filling(blank, &insert.columns, vec![row]);
                write.clauses.push(Write { is_selected: true, ..clause });
            }
            (None, None) => {}
        }
        match &insert.on {
            Some(OnInsert::OnConflict(conflict)) => {
                let mut skips_none = false;
                write.clauses.extend(filled);
                if let OnConflictAction::DoUpdate(update) = &conflict.action {
                    skips_none = update.selection.is_none();
                    write.operations.push(Operation::Update);
                    write.clauses.push(self.on_conflict(
                        &write.table,
                        conflict,
                        &update.assignments,
                    )?);
                }
                write.offered = values.map(|it| (it.rows.len() as u64, skips_none));
            }
            Some(_) => return None,
            None if insert.source.is_none() => write.values.push(Vec::new()),
            None => write = filled.unwrap_or(write),
        }
        self.is_joined |= insert.source.as_ref().is_some_and(|source| source.with.is_some());
        Some(write)
    }

    fn on_conflict(
        &self,
        table: &str,
        conflict: &ast::OnConflict,
        assignments: &[ast::Assignment],
    ) -> Option<Write> {
        let mut write = self.setting(unfilled(table, Operation::Update), assignments)?;
        for ((target, value), column) in assignments.iter().flat_map(assigned).zip(&write.columns) {
            if let (Some(Expr::CompoundIdentifier(names)), 1) = (value, target.0.len())
                && names.iter().map(folded).eq(["excluded", column])
            {
                write.copied.push(column.clone());
                write.computed.retain(|(name, _)| name != column);
            }
        }
        if let Some(ConflictTarget::Columns { columns, .. }) = &conflict.conflict_target {
            write.found_by =
                columns.iter().map(folded).filter(|it| !write.columns.contains(it)).collect();
        }
        Some(write)
    }

    fn merge(&mut self, merge: &ast::Merge) -> Option<Write> {
        self.is_joined = true;
        let table = table_of(&merge.table)?;
        let mut clauses = Vec::new();
        for when in &merge.clauses {
            let of = |operation| unfilled(&table, operation);
            clauses.push(match &when.action {
                MergeAction::Insert(ast::MergeInsertExpr {
                    columns,
                    kind: MergeInsertKind::Values(values),
                    ..
                }) => self.filling(of(Operation::Insert), columns, rows(values)),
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
            let column = folded(target.0.first()?.as_ident()?);
            let whole = value.filter(|_| target.0.len() == 1);
            let constant = whole.and_then(|it| Constant::of(it, self.parameters));
            if constant.is_none() && !value.is_some_and(is_default) {
                // In a join, a name may be another table's.
                let formula = whole.filter(|_| !self.is_joined);
                let formula = formula.and_then(|it| Formula::of(it, self.parameters));
                write.computed.push((column.clone(), formula));
            }
            write.columns.push(column);
            values.push(constant);
        }
        Some(Write { values: vec![values], ..write })
    }

    /// It stays without values if one of the `columns` is only a part of a column.
    fn filling(&self, write: Write, columns: &[ObjectName], rows: Vec<Vec<&Expr>>) -> Write {
        let whole =
            |it: &ObjectName| it.0.first().filter(|_| it.0.len() == 1)?.as_ident().map(folded);
        let constants =
            |row: &Vec<&Expr>| row.iter().map(|it| Constant::of(it, self.parameters)).collect();
        match columns.iter().map(whole).collect() {
            Some(columns) => {
                let columns: Vec<String> = columns;
                let is_computed =
                    |it: &&Expr| !is_default(it) && Constant::of(it, self.parameters).is_none();
                let has_one = |(at, _): &(usize, _)| {
                    rows.iter().any(|row| row.get(*at).is_some_and(is_computed))
                };
                let computed = columns.iter().enumerate().filter(has_one);
                let computed = computed.map(|(_, name)| (name.clone(), None)).collect();
                Write { columns, computed, values: rows.iter().map(constants).collect(), ..write }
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
        let mut write = unfilled(&table_of(table)?, operation);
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

fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(name) if name.quote_style.is_none() && folded(name) == "default")
}

fn unfilled(table: &str, operation: Operation) -> Write {
    Write { table: table.to_owned(), operations: vec![operation], ..Write::default() }
}

fn rows(values: &ast::Values) -> Vec<Vec<&Expr>> {
    values.rows.iter().map(|row| row.content.iter().collect()).collect()
}

/// What a plain SELECT gives for each column, up to the first `*`, whose width is not known.
fn selected(query: &ast::Query) -> Option<Vec<&Expr>> {
    let select = match query.body.as_ref() {
        SetExpr::Select(select) => select,
        SetExpr::Query(inner) => return selected(inner),
        _ => return None,
    };
    // A grouping set turns even a constant to null.
    let is_ungrouped = matches!(&select.group_by, GroupByExpr::Expressions(by, _) if by.is_empty());
    let single = select.projection.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
            Some(expr).filter(|it| !it.to_string().trim_end_matches(')').ends_with(".*"))
        }
        _ => None,
    });
    is_ungrouped.then(|| single.collect())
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
