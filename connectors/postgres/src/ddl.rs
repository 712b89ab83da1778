//! What a DDL statement says that the catalog will hold, from its syntax alone.

use crate::names::{folded, quote, quoted, unqualified};
use sqlparser::ast::{
    self, AlterColumnOperation, AlterTableOperation, CascadeOption, ColumnDef, ObjectName,
    ObjectType, RenameTableNameKind, SchemaName, TableConstraint,
};

#[derive(Default)]
pub struct Ddl {
    pub aims: Vec<Aim>,
    /// As SQL.
    pub truncates: Vec<String>,
    pub cascades: bool,
    pub is_temporary: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Object {
    Schema,
    Relation,
    Column,
    NotNull,
    Default,
    Constraint,
}

/// Something that should be there afterwards, or gone.
#[derive(Clone)]
pub struct Aim {
    pub object: Object,
    /// The schema or the relation, as SQL.
    pub owner: String,
    /// The column or the constraint.
    pub part: String,
    /// A column's type, or what kind of relation it is.
    pub type_name: Option<String>,
    pub exists: bool,
    /// IF NOT EXISTS accepts what is there already, whatever its shape.
    pub may_differ: bool,
    /// It is a column of a CREATE TABLE.
    pub is_of_new_table: bool,
}

impl Object {
    pub fn name(self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Relation => "relation",
            Self::Column => "column",
            Self::NotNull => "NOT NULL on",
            Self::Default => "default of",
            Self::Constraint => "constraint",
        }
    }
}

impl Aim {
    fn new(object: Object, owner: &str, part: String, exists: bool) -> Self {
        Self {
            object,
            owner: owner.to_owned(),
            part,
            type_name: None,
            exists,
            may_differ: false,
            is_of_new_table: false,
        }
    }

    fn relation(name: &ObjectName, exists: bool) -> Option<Self> {
        Some(Self::new(Object::Relation, &quoted(name)?, String::new(), exists))
    }

    fn created(name: &ObjectName, kind: &str, may_differ: bool) -> Option<Self> {
        Some(Self { type_name: Some(kind.to_owned()), may_differ, ..Self::relation(name, true)? })
    }

    fn column(table: &str, column: &ColumnDef, may_differ: bool) -> Self {
        let type_name = Some(as_stored(&column.data_type)).filter(|it| !it.is_empty());
        Self {
            type_name,
            may_differ,
            ..Self::new(Object::Column, table, folded(&column.name), true)
        }
    }

    /// `the column orders.note`.
    pub fn subject(&self) -> String {
        let dot = if self.part.is_empty() { "" } else { "." };
        format!(
            "the {} {}{dot}{}",
            self.object.name(),
            unqualified(&self.owner.replace("\".\"", ".")),
            self.part
        )
    }

    /// Whether a statement with this aim decides what `earlier` was about.
    pub fn overrides(&self, earlier: &Self) -> bool {
        let is_same_part =
            self.part == earlier.part && (self.object == earlier.object || !self.exists);
        self.owner == earlier.owner
            && (self.object == Object::Schema) == (earlier.object == Object::Schema)
            && (is_same_part || (self.object == Object::Relation && !self.exists))
    }
}

impl Ddl {
    /// `None` for a form whose outcome is not looked for.
    pub fn of(statement: &ast::Statement) -> Option<Self> {
        let mut ddl = Self::default();
        match statement {
            ast::Statement::CreateTable(create) => {
                let table = quoted(&create.name)?;
                ddl.aims.push(Aim::created(&create.name, "table", create.if_not_exists)?);
                ddl.aims.extend(create.columns.iter().map(|it| Aim {
                    is_of_new_table: true,
                    ..Aim::column(&table, it, create.if_not_exists)
                }));
                ddl.is_temporary = create.temporary;
            }
            ast::Statement::CreateView(create) => {
                // That it is there does not show that it was replaced.
                let kind = if create.materialized { "materialized view" } else { "view" };
                ddl.aims.push(
                    Aim::created(&create.name, kind, create.if_not_exists)
                        .filter(|_| !create.or_replace)?,
                );
                ddl.is_temporary = create.temporary;
            }
            ast::Statement::CreateSequence { name, temporary, if_not_exists, .. } => {
                ddl.aims.push(Aim::created(name, "sequence", *if_not_exists)?);
                ddl.is_temporary = *temporary;
            }
            ast::Statement::CreateIndex(create) => {
                let kind = format!(
                    "{}index on {}",
                    if create.unique { "unique " } else { "" },
                    unqualified(&quoted(&create.table_name)?)
                );
                ddl.aims.push(Aim::created(
                    &beside(&create.table_name, create.name.as_ref()?),
                    &kind,
                    create.if_not_exists,
                )?);
            }
            ast::Statement::CreateSchema {
                schema_name: SchemaName::Simple(name) | SchemaName::NamedAuthorization(name, _),
                ..
            } => {
                ddl.aims.push(Aim { object: Object::Schema, ..Aim::relation(name, true)? });
            }
            ast::Statement::Drop { object_type, names, cascade, .. } => {
                let object = match object_type {
                    ObjectType::Schema => Object::Schema,
                    ObjectType::Table
                    | ObjectType::ForeignTable
                    | ObjectType::View
                    | ObjectType::MaterializedView
                    | ObjectType::Index
                    | ObjectType::Sequence => Object::Relation,
                    _ => return None,
                };
                ddl.aims = names
                    .iter()
                    .map(|name| Some(Aim { object, ..Aim::relation(name, false)? }))
                    .collect::<Option<_>>()?;
                ddl.cascades = *cascade;
            }
            ast::Statement::AlterTable(alter) => {
                for operation in &alter.operations {
                    ddl.alter(&alter.name, operation)?;
                }
            }
            ast::Statement::Truncate(truncate) => {
                ddl.truncates = truncate
                    .table_names
                    .iter()
                    .map(|it| quoted(&it.name))
                    .collect::<Option<_>>()?;
                ddl.cascades = truncate.cascade == Some(CascadeOption::Cascade);
            }
            _ => return None,
        }
        Some(ddl)
    }

    fn alter(&mut self, name: &ObjectName, operation: &AlterTableOperation) -> Option<()> {
        let table = quoted(name)?;
        let aim = |object, part, exists| Aim::new(object, &table, folded(part), exists);
        self.aims.extend(match operation {
            AlterTableOperation::AddColumn { column_def, if_not_exists, .. } => {
                vec![Aim::column(&table, column_def, *if_not_exists)]
            }
            AlterTableOperation::DropColumn { column_names, .. } => {
                column_names.iter().map(|it| aim(Object::Column, it, false)).collect()
            }
            AlterTableOperation::RenameColumn { old_column_name, new_column_name } => {
                vec![
                    aim(Object::Column, old_column_name, false),
                    aim(Object::Column, new_column_name, true),
                ]
            }
            AlterTableOperation::RenameTable { table_name: RenameTableNameKind::To(new) } => {
                vec![Aim::relation(name, false)?, Aim::relation(&beside(name, new), true)?]
            }
            AlterTableOperation::AddConstraint { constraint, .. } => {
                vec![aim(Object::Constraint, name_of(constraint)?, true)]
            }
            AlterTableOperation::DropConstraint { name, .. } => {
                vec![aim(Object::Constraint, name, false)]
            }
            AlterTableOperation::AlterColumn { column_name, op } => vec![match op {
                AlterColumnOperation::SetNotNull => aim(Object::NotNull, column_name, true),
                AlterColumnOperation::DropNotNull => aim(Object::NotNull, column_name, false),
                AlterColumnOperation::DropDefault => aim(Object::Default, column_name, false),
                AlterColumnOperation::SetDataType { data_type, .. } => Aim {
                    type_name: Some(as_stored(data_type)),
                    ..aim(Object::Column, column_name, true)
                },
                _ => return None,
            }],
            _ => return None,
        });
        Some(())
    }

    /// The tables that it says it empties or drops, as SQL.
    pub fn removed(&self) -> impl Iterator<Item = &String> {
        let dropped = self.aims.iter().filter(|aim| aim.object == Object::Relation && !aim.exists);
        dropped.map(|aim| &aim.owner).chain(&self.truncates)
    }

    pub fn drops_schema_of(&self, table: &str) -> bool {
        let schemas = table.match_indices('.').map(|(dot, _)| quote(table.split_at(dot).0));
        schemas.into_iter().any(|schema| {
            self.aims.iter().any(|aim| aim.object == Object::Schema && aim.owner == schema)
        })
    }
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

fn name_of(constraint: &TableConstraint) -> Option<&ast::Ident> {
    match constraint {
        TableConstraint::Unique(it) => it.name.as_ref(),
        TableConstraint::PrimaryKey(it) => it.name.as_ref(),
        TableConstraint::ForeignKey(it) => it.name.as_ref(),
        TableConstraint::Check(it) => it.name.as_ref(),
        _ => None,
    }
}
