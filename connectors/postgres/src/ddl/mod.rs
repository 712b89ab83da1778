//! What a DDL statement says that the catalog will hold, from its syntax alone.

mod aim;
mod cursor;
mod objects;
mod privileges;
mod tables;

pub use aim::{Aim, Object, Property};

use crate::names::quote;
use crate::tokens::tokens;
use cursor::Cursor;
use sqlparser::ast;

#[derive(Default)]
pub struct Ddl {
    pub aims: Vec<Aim>,
    /// What it alters in a way that no read-back shows, so that only its commit tells.
    pub unread: Option<Aim>,
    /// As SQL.
    pub truncates: Vec<String>,
    /// The system catalogs that it writes, besides those of any relation.
    pub catalogs: &'static [&'static str],
    pub cascades: bool,
    pub is_temporary: bool,
    /// It commits by itself, in transactions that bear no marker.
    pub is_concurrent: bool,
    /// An extension's script may make anything.
    pub runs_a_script: bool,
    /// One of its actions may have been skipped while another ran.
    pub may_be_half_done: bool,
    pub renames: bool,
    pub retypes: bool,
}

impl Ddl {
    /// `None` for a form whose outcome is not looked for. `parse` is asked only for a table's.
    pub fn of(sql: &str, parse: impl FnOnce() -> Option<ast::Statement>) -> Option<Self> {
        let tokens = tokens(sql);
        let start = Cursor::new(&tokens);
        let ddl = objects::of(start).or_else(|| privileges::of(start));
        let ddl =
            ddl.or_else(|| parse().map_or_else(|| objects::of_table(start), |it| tables::of(&it)))?;
        Some(Self { renames: start.holds("RENAME") || start.holds("SET SCHEMA"), ..ddl })
    }

    fn aiming_at(aims: impl IntoIterator<Item = Aim>) -> Self {
        Self { aims: aims.into_iter().collect(), ..Self::default() }
    }

    /// The tables that it says it empties or drops, as SQL.
    pub fn removed(&self) -> impl Iterator<Item = &String> {
        let dropped = self.aims.iter().filter(|aim| aim.object == Object::Relation && aim.drops());
        dropped.map(|aim| &aim.owner).chain(&self.truncates)
    }

    /// The names, as SQL, that an earlier write may have meant otherwise, or with other columns and triggers.
    pub fn reshaped(&self) -> impl Iterator<Item = &String> {
        let reshapes = |aim: &&Aim| {
            aim.property.is_none()
                && (!aim.exists || aim.object == Object::Relation || self.retypes)
                && !matches!(aim.object, Object::NotNull | Object::Default)
        };
        self.aims.iter().filter(reshapes).map(|aim| &aim.owner)
    }

    pub fn drops_schema_of(&self, table: &str) -> bool {
        let schemas = table.match_indices('.').map(|(dot, _)| quote(table.split_at(dot).0));
        schemas.into_iter().any(|schema| {
            self.aims
                .iter()
                .any(|aim| aim.object == Object::Schema && aim.drops() && aim.owner == schema)
        })
    }
}
