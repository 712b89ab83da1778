//! The operations of an OpenAPI 3 or Swagger 2 description.

use anyhow::{Context, Result};
use serde_json::Value;
use std::collections::BTreeMap;

/// References may go round in a circle.
const MAX_HOPS: usize = 16;

pub struct Api(Value);

/// A JSON Schema, with the document that its references point into.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    root: &'a Value,
    pub value: &'a Value,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub place: &'a str,
    pub is_required: bool,
    pub schema: Schema<'a>,
}

pub struct Operation<'a> {
    pub method: String,
    pub path: &'a str,
    pub id: String,
    pub parameters: Vec<Parameter<'a>>,
    pub body: Option<Schema<'a>>,
    pub reply: Option<Schema<'a>>,
}

impl<'a> Schema<'a> {
    pub fn new(root: &'a Value, mut value: &'a Value) -> Self {
        for _ in 0..MAX_HOPS {
            let referred =
                value.get("$ref").and_then(|it| root.pointer(it.as_str()?.strip_prefix('#')?));
            // `anyOf: [X, null]` is X.
            let choices = ["anyOf", "oneOf"]
                .iter()
                .find_map(|key| value.get(key)?.as_array())
                .into_iter()
                .flatten();
            let choices = Vec::from_iter(
                choices.filter(|it| it.get("type").is_none_or(|kind| kind != "null")),
            );
            value = referred
                .or(choices.first().copied().filter(|_| choices.len() == 1))
                .unwrap_or(value);
        }
        Self { root, value }
    }

    pub fn get(self, key: &str) -> Option<Self> {
        Some(Self::new(self.root, self.value.get(key)?))
    }

    fn each(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.value
            .get(key)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(move |it| Self::new(self.root, it))
    }

    fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.value
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(key, it)| (key.as_str(), Self::new(self.root, it)))
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.value.get(key)?.as_str()
    }

    pub fn is(self, flag: &str) -> bool {
        self.value.get(flag) == Some(&Value::Bool(true))
    }

    /// With those of `allOf`.
    fn parts(self) -> Vec<Self> {
        let mut parts = vec![self];
        for index in 0..MAX_HOPS {
            parts.extend(parts.get(index).copied().into_iter().flat_map(|it| it.each("allOf")));
        }
        parts
    }

    /// Empty if it does not say, or has several.
    pub fn kind(self) -> &'a str {
        let own = |it: &Self| {
            let listed = Vec::from_iter(
                it.each("type").filter_map(|it| it.value.as_str()).filter(|it| *it != "null"),
            );
            it.text("type")
                .or(listed.first().copied().filter(|_| listed.len() == 1))
                .or(it.get("properties").map(|_| "object"))
        };
        self.parts()
            .iter()
            .find_map(own)
            .map_or("", |kind| if kind == "integer" { "number" } else { kind })
    }

    pub fn is_scalar(self) -> bool {
        ["string", "number", "boolean"].contains(&self.kind())
    }

    pub fn properties(self) -> BTreeMap<&'a str, Self> {
        self.parts()
            .into_iter()
            .filter_map(|it| it.get("properties"))
            .flat_map(Self::members)
            .collect()
    }

    pub fn items(self) -> Option<Self> {
        self.get("items").filter(|_| self.kind() == "array")
    }

    /// The schema of a request's body or of a response.
    fn payload(self) -> Option<Self> {
        let kinds = Vec::from_iter(self.get("content").into_iter().flat_map(Self::members));
        let content = kinds.iter().find(|(kind, _)| kind.contains("json")).or(kinds.first());
        content.map_or(self, |it| it.1).get("schema")
    }
}

impl Api {
    pub fn parse(text: &str, is_json: bool) -> Result<Self> {
        let options =
            serde_saphyr::options! { budget: None, strict_booleans: true, with_snippet: false };
        let root: Value = if is_json {
            serde_json::from_str(text)?
        } else {
            serde_saphyr::from_str_with_options(text, options)?
        };
        root.get("paths")
            .and_then(Value::as_object)
            .context("it is no OpenAPI description, since it has no `paths`")?;
        Ok(Self(root))
    }

    /// What stands before its paths.
    pub fn base(&self) -> Option<&str> {
        ["/servers/0/url", "/basePath"]
            .iter()
            .find_map(|at| self.0.pointer(at)?.as_str())
            .filter(|it| *it != "/")
    }

    pub fn operations(&self) -> Vec<Operation<'_>> {
        let paths =
            Schema::new(&self.0, &self.0).get("paths").into_iter().flat_map(Schema::members);
        let methods = ["get", "post", "put", "patch", "delete"];
        paths
            .flat_map(|(path, item)| {
                methods.into_iter().filter_map(move |method| Operation::read(method, path, item))
            })
            .collect()
    }
}

impl<'a> Operation<'a> {
    fn read(method: &str, path: &'a str, item: Schema<'a>) -> Option<Self> {
        let own = item.get(method)?;
        let parameter = |it: Schema<'a>| {
            Some(Parameter {
                name: it.text("name")?,
                place: it.text("in")?,
                is_required: it.is("required"),
                schema: it.get("schema").unwrap_or(it),
            })
        };
        let parameters = Vec::from_iter(
            own.each("parameters").chain(item.each("parameters")).filter_map(parameter),
        );
        let in_swagger = parameters.iter().find(|it| it.place == "body").map(|it| it.schema);
        let responses = own.get("responses").into_iter().flat_map(Schema::members);
        let words = path.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Some(Self {
            id: own.text("operationId").map_or_else(
                || words.fold(method.to_owned(), |id, word| id + "_" + word),
                str::to_owned,
            ),
            method: method.to_uppercase(),
            path,
            body: in_swagger.or_else(|| own.get("requestBody")?.payload()),
            reply: responses
                .filter(|(status, _)| status.starts_with('2'))
                .find_map(|(_, it)| it.payload()),
            parameters,
        })
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn placed(&self, place: &'a str) -> impl Iterator<Item = &Parameter<'a>> {
        self.parameters.iter().filter(move |it| it.place == place)
    }
}

/// The names between the braces of a path.
pub fn placeholders(path: &str) -> Vec<&str> {
    path.split('{').skip(1).filter_map(|it| Some(it.split_once('}')?.0)).collect()
}

/// The placeholder that is a path's whole last segment, and the path above that.
pub fn last_placeholder(path: &str) -> Option<(&str, &str)> {
    let (above, last) = path.trim_end_matches('/').rsplit_once('/')?;
    Some((above, last.strip_prefix('{')?.strip_suffix('}').filter(|it| !it.contains('{'))?))
}
