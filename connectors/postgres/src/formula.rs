//! A value that the SQL computes, where computing it again is sure to give the same.

use crate::catalog::{Column, Table};
use crate::constant::{Constant, MAX_DEPTH};
use crate::names::folded;
use attestor_sdk::postgres::Parameter;
use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
};

/// These depend on their arguments alone.
const FUNCTIONS: &str =
    "abs ceil coalesce concat floor greatest least length lower nullif replace round upper";

enum Piece {
    Sql(String),
    Column(String),
    Constant(Constant),
}

/// In the order that it was written, so that Postgres groups it as it did the first time.
pub struct Formula(Vec<Piece>);

impl Formula {
    /// `None` unless it is made of the row's own columns, constants, and plain operators and functions.
    pub fn of(expr: &Expr, parameters: &[Parameter]) -> Option<Self> {
        let mut formula = Self(Vec::new());
        formula.add(expr, parameters, MAX_DEPTH).map(|()| formula)
    }

    fn sql(&mut self, sql: impl ToString) {
        self.0.push(Piece::Sql(sql.to_string()));
    }

    fn add(&mut self, expr: &Expr, parameters: &[Parameter], depth: usize) -> Option<()> {
        use BinaryOperator as Op;
        if let Some(constant) = Constant::of(expr, parameters) {
            self.0.push(Piece::Constant(constant));
            return Some(());
        }
        let mut between = |before: &str, inner: &Expr, after: &str| {
            self.sql(before);
            self.add(inner, parameters, depth.checked_sub(1)?).map(|()| self.sql(after))
        };
        match expr {
            Expr::Identifier(name) => self.0.push(Piece::Column(folded(name))),
            Expr::CompoundIdentifier(names) => match names.as_slice() {
                [table, name] if folded(table) != "excluded" => {
                    self.0.push(Piece::Column(folded(name)))
                }
                _ => return None,
            },
            Expr::Nested(inner) => between("(", inner, ")")?,
            Expr::IsNull(inner) => between("", inner, "IS NULL")?,
            Expr::IsNotNull(inner) => between("", inner, "IS NOT NULL")?,
            Expr::Cast { expr, data_type, .. } => {
                between("CAST(", expr, &format!("AS {data_type})"))?
            }
            Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Not), expr } => {
                between(&op.to_string(), expr, "")?
            }
            Expr::BinaryOp {
                left,
                op:
                    op @ (Op::Plus
                    | Op::Minus
                    | Op::Multiply
                    | Op::Divide
                    | Op::Modulo
                    | Op::StringConcat
                    | Op::Eq
                    | Op::NotEq
                    | Op::Lt
                    | Op::LtEq
                    | Op::Gt
                    | Op::GtEq
                    | Op::And
                    | Op::Or),
                right,
            } => {
                between("", left, &op.to_string())?;
                between("", right, "")?;
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let mut word = "CASE WHEN";
                if let Some(operand) = operand {
                    between("CASE", operand, "")?;
                    word = "WHEN";
                }
                for branch in conditions {
                    between(std::mem::replace(&mut word, "WHEN"), &branch.condition, "")?;
                    between("THEN", &branch.result, "")?;
                }
                else_result.iter().try_for_each(|otherwise| between("ELSE", otherwise, ""))?;
                self.sql("END");
            }
            Expr::Function(call) => {
                let name = call.name.to_string().to_ascii_lowercase();
                let FunctionArguments::List(list) = &call.args else { return None };
                FUNCTIONS.split(' ').find(|known| *known == name && !list.args.is_empty())?;
                let mut before = name + "(";
                for argument in &list.args {
                    let FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) = argument else {
                        return None;
                    };
                    between(&std::mem::replace(&mut before, ",".to_owned()), argument, "")?;
                }
                self.sql(")");
            }
            _ => return None,
        }
        Some(())
    }

    /// As SQL over `old`, a JSON list of the values of the columns that come with it.
    pub fn over<'t>(
        &self,
        table: &'t Table,
        target: &Column,
        parameters: &mut Vec<Parameter>,
    ) -> Option<(String, Vec<&'t Column>)> {
        let mut columns = Vec::new();
        let sql = |piece: &Piece| match piece {
            Piece::Sql(sql) => Some(sql.clone()),
            Piece::Constant(constant) => {
                constant.is_fixed(target).then(|| constant.bound_in(parameters))
            }
            Piece::Column(name) => {
                let column = table.column(name).filter(|column| !column.has_own_collation)?;
                columns.push(column);
                Some(format!("CAST(old ->> {} AS {})", columns.len() - 1, column.type_name))
            }
        };
        let sql = self.0.iter().map(sql).collect::<Option<Vec<_>>>()?.join(" ");
        Some((format!("CAST(({sql}) AS {})", target.type_name), columns))
    }
}
