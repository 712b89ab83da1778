//! One request of a rule: a GET, a GraphQL query or a gRPC call.

use attestor_sdk::json::{FieldError, Fields, Number, Object, Value};
use attestor_sdk::path::FieldPath;
use attestor_sdk::template::{JsonTemplate, Scope, UrlTemplate};
use attestor_sdk::{Gap, Host, REDACTED, Request, read};

pub enum Query {
    Get { url: UrlTemplate, is_text: bool },
    Graphql { path: String, query: String, variables: JsonTemplate, not_found: Option<String> },
    Grpc { method: String, request: JsonTemplate },
}

#[derive(Default)]
pub struct Reply {
    /// `None` for "not found".
    pub value: Option<Value>,
    /// Some frameworks say "not found" so for a record too, which a `container` can bear out.
    pub from_web_page: bool,
    /// The query of the next page, by the `Link` header.
    pub link: Option<String>,
}

/// What a later page is asked for with.
pub enum NextPage {
    Parameter(String, Value),
    WholeQuery(String),
}

impl Query {
    pub fn keys(is_grpc: bool) -> &'static [&'static str] {
        if is_grpc {
            &["method", "request"]
        } else {
            &["get", "format", "query", "variables", "not_found_error"]
        }
    }

    /// `None` if the table names none.
    pub fn read(with: &Fields, is_grpc: bool) -> Result<Option<Self>, FieldError> {
        let object = |key| {
            with.object(key)?;
            let parsed =
                JsonTemplate::parse(with.get(key).unwrap_or(&Value::Object(Object::new())));
            parsed.map_err(|error| with.error(key, error.0))
        };
        let text = |key| Ok::<_, FieldError>(with.text(key)?.map(str::to_owned));
        if is_grpc {
            let request = object("request")?;
            return Ok(text("method")?.map(|method| Self::Grpc { method, request }));
        }
        if let Some(query) = text("query")? {
            let (path, variables) =
                (text("get")?.unwrap_or("/graphql".to_owned()), object("variables")?);
            return Ok(Some(Self::Graphql {
                path,
                query,
                variables,
                not_found: text("not_found_error")?,
            }));
        }
        if let Some(key) =
            ["variables", "not_found_error"].into_iter().find(|key| with.get(key).is_some())
        {
            return Err(with.error(key, format!("`{key}` needs a GraphQL `query`")));
        }
        let is_text = with.choice("format", &[("json", false), ("text", true)])?.unwrap_or(false);
        Self::get(with, "get", is_text)
    }

    pub fn get(with: &Fields, key: &str, is_text: bool) -> Result<Option<Self>, FieldError> {
        let url = with.text(key)?.map(UrlTemplate::parse).transpose();
        Ok(url.map_err(|error| with.error(key, error.0))?.map(|url| Self::Get { url, is_text }))
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Get { is_text: true, .. })
    }

    /// Whether it is a GraphQL query that never names the field.
    pub fn leaves_out(&self, field: &str) -> bool {
        let is_break = |it: char| !it.is_alphanumeric() && it != '_';
        matches!(self, Self::Graphql { query, .. } if query.split(is_break).all(|word| word != field))
    }

    pub fn placeholders(&self) -> Vec<&FieldPath> {
        match self {
            Self::Get { url, .. } => url.placeholders().collect(),
            Self::Graphql { variables: given, .. } | Self::Grpc { request: given, .. } => {
                given.placeholders()
            }
        }
    }

    /// For a sentence.
    pub fn name(&self, scope: &Scope) -> Result<String, Gap> {
        Ok(match self {
            Self::Get { url, .. } => url.render(scope)?,
            Self::Graphql { variables, .. } => {
                format!("The record {}", filled(variables, scope, None)?)
            }
            Self::Grpc { method, request } => format!("{method} {}", filled(request, scope, None)?),
        })
    }

    pub fn locator(&self, scope: &Scope) -> Option<String> {
        match self {
            Self::Get { url, .. } => url.locator(scope),
            // Two kinds of record may have the same id, and the first field tells them apart.
            Self::Graphql { query, .. } => {
                let field = query.split('{').nth(1)?.split('(').next()?.trim();
                Some(format!("{field} {}", self.name(scope).ok()?))
            }
            Self::Grpc { .. } => self.name(scope).ok(),
        }
    }

    pub fn ask(
        &self,
        scope: &Scope,
        next_page: Option<&NextPage>,
        now: i64,
        host: &mut dyn Host,
    ) -> Result<Reply, Gap> {
        let value = match self {
            Self::Get { url, is_text } => {
                return get(&at_page(url.render(scope)?, next_page), *is_text, now, host);
            }
            Self::Grpc { method, request } => {
                read::grpc(host, method, &filled(request, scope, next_page)?)?
            }
            Self::Graphql { path, query, variables, not_found } => {
                let is_absence = |gap: &Gap| {
                    gap.code == "graphql_error"
                        && not_found.as_ref().is_some_and(|it| gap.message.contains(it))
                };
                match read::graphql(host, path, query, filled(variables, scope, next_page)?, now) {
                    Err(gap) if is_absence(&gap) => None,
                    data => Some(data?),
                }
            }
        };
        Ok(Reply { value, ..Reply::default() })
    }
}

pub fn number(count: usize) -> Value {
    Value::Number(Number::from(count as u64))
}

/// So that the id 7 and the id "7" are one.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.canonical(), str::to_owned)
}

/// A gap unless the values of the action in it can name a record.
pub fn filled(
    template: &JsonTemplate,
    scope: &Scope,
    next_page: Option<&NextPage>,
) -> Result<Value, Gap> {
    let (mut value, placeholders) =
        (template.resolve(scope)?.unwrap_or(Value::Null), template.placeholders());
    let names_nothing = |path: &&FieldPath| {
        scope.find(path).is_none_or(|it| ["", "null"].contains(&as_text(&it).trim()))
    };
    if value.to_string().contains(REDACTED)
        || (!placeholders.is_empty() && placeholders.iter().all(names_nothing))
    {
        return Err(Gap::new(
            "unresolved_template",
            "The action gives no value that names the record.",
        ));
    }
    if let (Value::Object(members), Some(NextPage::Parameter(name, cursor))) =
        (&mut value, next_page)
    {
        members.insert(name.clone(), cursor.clone());
    }
    Ok(value)
}

fn at_page(path: String, next_page: Option<&NextPage>) -> String {
    match next_page {
        None => path,
        Some(NextPage::WholeQuery(query)) => {
            format!("{}?{query}", path.split('?').next().unwrap_or_default())
        }
        Some(NextPage::Parameter(name, value)) => {
            let mark = if path.contains('?') { '&' } else { '?' };
            format!("{path}{mark}{}={}", read::encode(name), read::encode(&as_text(value)))
        }
    }
}

fn get(path: &str, is_text: bool, now: i64, host: &mut dyn Host) -> Result<Reply, Gap> {
    let request =
        if is_text { Request::get(path).with_header("accept", "*/*") } else { Request::get(path) };
    let response = read::send(host, request.clone(), now)?;
    let value = match response.status {
        _ if response.is_not_found_page() => {
            return Ok(Reply { from_web_page: true, ..Reply::default() });
        }
        200 if is_text => {
            let headers =
                response.headers.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
            let text = str::from_utf8(&response.body).ok().map(|it| ("text", it.into()));
            let about =
                [("size", number(response.body.len())), ("headers", Value::object(headers))];
            Some(Value::object(about.into_iter().chain(text)))
        }
        _ => read::answer(&request, &response, now)?,
    };
    Ok(Reply { value, from_web_page: false, link: read::next_query(&response) })
}
