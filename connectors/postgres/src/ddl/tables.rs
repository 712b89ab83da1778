//! CREATE TABLE, ALTER TABLE and TRUNCATE, from their syntax tree.

use super::{Aim, Ddl, Object};
use crate::names::{folded, quoted};
use crate::tokens::{is_word, name, tokens};
use sqlparser::ast::{
    self, AlterColumnOperation, AlterTableOperation, CascadeOption, ColumnDef, ColumnOption,
    ObjectName, RenameTableNameKind,
};

pub(super) fn of(statement: &ast::Statement) -> Option<Ddl> {
    let mut ddl = Ddl::default();
    match statement {
        ast::Statement::CreateTable(create) => {
            let (table, may_differ) = (quoted(&create.name)?, create.if_not_exists);
            // Its columns do not tell whether an older table is like this one.
            let is_derived = create.columns.is_empty() || create.query.is_some();
            let definition = (may_differ && is_derived).then(|| tokens(&create.to_string()));
            ddl.aims.push(Aim { definition, ..Aim::created(&table, "table", may_differ) });
            let columns = create.columns.iter().flat_map(|it| column(&table, it, may_differ));
            let constraints = create.constraints.iter().filter(|_| may_differ);
            let parts = columns.chain(constraints.map(|it| constraint(&table, &it.to_string())));
            ddl.aims.extend(parts.map(|it| Aim { is_of_new_table: true, may_differ, ..it }));
            ddl.is_temporary = create.temporary;
        }
        ast::Statement::AlterTable(alter) => {
            for operation in &alter.operations {
                add_action(&mut ddl, &alter.name, operation)?;
            }
            ddl.may_be_half_done = alter.operations.len() > 1;
        }
        ast::Statement::Truncate(truncate) => {
            let names = truncate.table_names.iter().map(|it| quoted(&it.name));
            ddl.truncates = names.collect::<Option<_>>()?;
            ddl.cascades = truncate.cascade == Some(CascadeOption::Cascade);
        }
        _ => return None,
    }
    Some(ddl)
}

fn add_action(ddl: &mut Ddl, name: &ObjectName, operation: &AlterTableOperation) -> Option<()> {
    use AlterTableOperation as Action;
    let table = quoted(name)?;
    let aim = |object, part, exists| Aim::part(object, &table, folded(part), exists);
    let aims = match operation {
        Action::AddColumn { column_def, if_not_exists, .. } => {
            column(&table, column_def, *if_not_exists)
        }
        Action::DropColumn { column_names, .. } => {
            column_names.iter().map(|it| aim(Object::Column, it, false)).collect()
        }
        Action::RenameColumn { old_column_name: old, new_column_name: new } => {
            vec![aim(Object::Column, old, false), aim(Object::Column, new, true)]
        }
        Action::RenameConstraint { old_name: old, new_name: new } => {
            vec![aim(Object::Constraint, old, false), aim(Object::Constraint, new, true)]
        }
        Action::RenameTable { table_name: RenameTableNameKind::To(new) } => {
            let new = quoted(&beside(name, new))?;
            vec![Aim::new(Object::Relation, &table, false), Aim::new(Object::Relation, &new, true)]
        }
        Action::AddConstraint { constraint: added, .. } => {
            let aim = constraint(&table, &added.to_string());
            vec![Aim { definition: aim.definition.clone().filter(|_| aim.part.is_empty()), ..aim }]
        }
        Action::DropConstraint { name, .. } => vec![aim(Object::Constraint, name, false)],
        Action::AlterColumn { column_name: column, op } => match op {
            AlterColumnOperation::SetNotNull => vec![aim(Object::NotNull, column, true)],
            AlterColumnOperation::DropNotNull => vec![aim(Object::NotNull, column, false)],
            AlterColumnOperation::SetDefault { value } => vec![default(&table, column, value)],
            AlterColumnOperation::DropDefault => vec![aim(Object::Default, column, false)],
            AlterColumnOperation::SetDataType { data_type, .. } => {
                ddl.retypes = true;
                vec![Aim {
                    type_name: Some(as_stored(data_type)),
                    ..aim(Object::Column, column, true)
                }]
            }
            _ => Vec::new(),
        },
        Action::ValidateConstraint { .. }
        | Action::EnableRowLevelSecurity
        | Action::DisableRowLevelSecurity
        | Action::ForceRowLevelSecurity
        | Action::NoForceRowLevelSecurity
        | Action::EnableTrigger { .. }
        | Action::DisableTrigger { .. }
        | Action::ReplicaIdentity { .. }
        | Action::OwnerTo { .. }
        | Action::SetOptionsParens { .. }
        | Action::ResetOptions { .. } => Vec::new(),
        _ => return None,
    };
    if aims.is_empty() {
        ddl.unread = Some(Aim::new(Object::Relation, &table, true));
    }
    ddl.aims.extend(aims);
    Some(())
}

/// IF NOT EXISTS may leave an older column, so then its options are looked for too.
fn column(table: &str, column: &ColumnDef, may_differ: bool) -> Vec<Aim> {
    let aim = |object| Aim::part(object, table, folded(&column.name), true);
    let type_name = Some(as_stored(&column.data_type)).filter(|it| !it.is_empty());
    let of_option = |it: &ast::ColumnOptionDef| {
        let name = &column.name;
        Some(match &it.option {
            ColumnOption::NotNull => aim(Object::NotNull),
            ColumnOption::Default(value) => default(table, name, value),
            ColumnOption::PrimaryKey(_) => constraint(table, &format!("PRIMARY KEY ({name})")),
            ColumnOption::Unique(_) => constraint(table, &format!("UNIQUE ({name})")),
            option @ ColumnOption::ForeignKey(_) => {
                constraint(table, &format!("FOREIGN KEY ({name}) {option}"))
            }
            option @ ColumnOption::Check(_) => constraint(table, &option.to_string()),
            _ => return None,
        })
    };
    let options = column.options.iter().filter(|_| may_differ).filter_map(of_option);
    let options = options.map(|it| Aim { is_of_new_table: true, ..it });
    let aims = [Aim { type_name, ..aim(Object::Column) }].into_iter().chain(options);
    aims.map(|it| Aim { may_differ, ..it }).collect()
}

/// The catalog keeps no default of NULL.
fn default(table: &str, column: &ast::Ident, value: &ast::Expr) -> Aim {
    let value = tokens(&value.to_string());
    let exists = !value.first().is_some_and(|it| is_word(it, "null"));
    let definition = exists.then_some(value);
    Aim { definition, ..Aim::part(Object::Default, table, folded(column), exists) }
}

fn constraint(table: &str, sql: &str) -> Aim {
    let tokens = tokens(sql);
    let (part, definition) = match tokens.as_slice() {
        [first, named, rest @ ..] if is_word(first, "constraint") => (name(named), rest),
        all => (None, all),
    };
    let aim = Aim::part(Object::Constraint, table, part.unwrap_or_default(), true);
    Aim { definition: Some(definition.to_vec()), ..aim }
}

/// Spells out the types whose name or modifier the catalog has otherwise than the SQL.
fn as_stored(data_type: &ast::DataType) -> String {
    let written = data_type.to_string();
    let (element, dimensions) = written.split_at(written.find('[').unwrap_or(written.len()));
    let element = match element.to_ascii_lowercase().as_str() {
        "smallserial" | "serial2" => "smallint",
        "serial" | "serial4" => "integer",
        "bigserial" | "serial8" => "bigint",
        "char" | "character" | "nchar" => "character(1)",
        "bit" => "bit(1)",
        other => match other
            .strip_prefix("float(")
            .and_then(|it| it.strip_suffix(')')?.parse::<u8>().ok())
        {
            Some(..=24) => "real",
            Some(_) => "double precision",
            None => element,
        },
    };
    format!("{element}{dimensions}")
}

/// `name`, in the schema that `other` names.
fn beside(other: &ObjectName, name: &ObjectName) -> ObjectName {
    ObjectName(other.0.iter().rev().skip(1).rev().chain(name.0.last()).cloned().collect())
}
