//! Something that should be in the catalog after a statement, or gone from it.

use crate::names::unqualified;
use sqlparser::tokenizer::Token;

#[derive(Clone, Copy, PartialEq)]
pub enum Object {
    Schema,
    Relation,
    Column,
    NotNull,
    Default,
    Constraint,
    /// One with no name of its own.
    Index,
    Trigger,
    Policy,
    Function,
    Type,
    Label,
    Extension,
    Database,
    DefaultPrivileges,
    Member,
    TablesOfSchema,
    SequencesOfSchema,
    FunctionsOfSchema,
}

/// What an aim is about, where that is not the object itself.
#[derive(Clone, PartialEq)]
pub enum Property {
    Comment(String),
    Privilege { name: String, role: String, is_grant_option: bool },
}

#[derive(Clone)]
pub struct Aim {
    pub object: Object,
    /// The object, or the relation, type or role that it is part of, as SQL.
    pub owner: String,
    /// The name of the part, or a function's number of arguments.
    pub part: String,
    pub property: Option<Property>,
    /// A column's type, or what kind of relation it is.
    pub type_name: Option<String>,
    /// How the statement defines it.
    pub definition: Option<Vec<Token>>,
    pub exists: bool,
    /// IF NOT EXISTS accepts what is there already, whatever its shape.
    pub may_differ: bool,
    /// It comes with a new table or column.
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
            Self::Index => "index on",
            Self::Trigger => "trigger",
            Self::Policy => "policy",
            Self::Function => "function",
            Self::Type => "type",
            Self::Label => "label",
            Self::Extension => "extension",
            Self::Database => "database",
            Self::DefaultPrivileges => "default privileges",
            Self::Member => "member",
            Self::TablesOfSchema => "tables of",
            Self::SequencesOfSchema => "sequences of",
            Self::FunctionsOfSchema => "functions of",
        }
    }

    pub fn is_many(self) -> bool {
        matches!(self, Self::TablesOfSchema | Self::SequencesOfSchema | Self::FunctionsOfSchema)
    }

    /// The kind of object that an aim's `owner` names.
    fn of_owner(self) -> Self {
        use Object::{Column, Constraint, Default, Index, NotNull, Policy, Trigger};
        match self {
            Column | NotNull | Default | Constraint | Index | Trigger | Policy => Self::Relation,
            Self::Label => Self::Type,
            other => other,
        }
    }
}

impl Aim {
    pub fn new(object: Object, owner: &str, exists: bool) -> Self {
        Self::part(object, owner, String::new(), exists)
    }

    pub fn part(object: Object, owner: &str, part: String, exists: bool) -> Self {
        Self {
            object,
            owner: owner.to_owned(),
            part,
            property: None,
            type_name: None,
            definition: None,
            exists,
            may_differ: false,
            is_of_new_table: false,
        }
    }

    pub fn created(name: &str, kind: &str, may_differ: bool) -> Self {
        Self {
            type_name: Some(kind.to_owned()),
            may_differ,
            ..Self::new(Object::Relation, name, true)
        }
    }

    pub fn drops(&self) -> bool {
        !self.exists && self.property.is_none()
    }

    /// `the column orders.note`.
    pub fn subject(&self) -> String {
        let (kind, owner) = (self.object.name(), unqualified(&self.owner.replace("\".\"", ".")));
        let object = match (self.object, self.part.as_str()) {
            (Object::DefaultPrivileges, _) => format!("the {kind}"),
            (Object::Constraint, "") => format!("the constraint on {owner}"),
            (Object::Function, _) | (_, "") => format!("the {kind} {owner}"),
            (Object::Label | Object::Member, part) => format!("the {kind} {part} of {owner}"),
            (_, part) => format!("the {kind} {owner}.{part}"),
        };
        match &self.property {
            None => object,
            Some(Property::Comment(_)) => format!("the comment on {object}"),
            Some(Property::Privilege { name, role, is_grant_option }) => {
                let option = if *is_grant_option { "the right to grant " } else { "" };
                format!("{option}{name} for {role} on {object}")
            }
        }
    }

    /// Whether a statement with this aim decides what `earlier` was about.
    pub fn overrides(&self, earlier: &Self) -> bool {
        let is_same_owner =
            self.owner == earlier.owner && self.object.of_owner() == earlier.object.of_owner();
        let is_same = is_same_owner && self.part == earlier.part && self.object == earlier.object;
        match (&self.property, &earlier.property) {
            (
                Some(Property::Privilege { name, role, .. }),
                Some(Property::Privilege { name: earlier_name, role: earlier_role, .. }),
            ) => {
                (is_same_owner || self.object.is_many() || earlier.object.is_many())
                    && self.exists != earlier.exists
                    && role == earlier_role
                    && (name == earlier_name || [name, earlier_name].iter().any(|it| *it == "ALL"))
            }
            (Some(Property::Comment(_)), Some(Property::Comment(_))) => is_same,
            (Some(_), _) => false,
            (None, _) if self.exists => {
                let is_nameless = self.part.is_empty() && self.object != self.object.of_owner();
                is_same && earlier.property.is_none() && !is_nameless
            }
            (None, _) => {
                let is_of_column = matches!(earlier.object, Object::NotNull | Object::Default);
                let is_whole = self.part.is_empty() && self.object == self.object.of_owner();
                is_same
                    || (is_same_owner && is_whole)
                    || (is_same_owner
                        && self.object == Object::Column
                        && self.part == earlier.part
                        && is_of_column)
            }
        }
    }
}
