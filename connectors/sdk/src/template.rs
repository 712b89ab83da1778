//! Templates such as `/orders/{arguments.id}`, filled from an action.
//!
//! A placeholder starts with `arguments`, `output` or `located`, and is optional if it ends in
//! `?`. `{{` and `}}` stand for braces.

use crate::json::{FieldError, Object, Value, nearest};
use crate::path::FieldPath;
use crate::{Call, Gap, REDACTED, shorten};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::Regex;

const SOURCES: [&str; 3] = ["arguments", "output", "located"];

/// All but RFC 3986's unreserved characters, so that a value can never be more than a value.
const IN_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a rule's author may write in a path, but a URL cannot hold.
const IN_LITERAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'`')
    .add(b'{')
    .add(b'}')
    .add(b'^')
    .add(b'|');

/// Why a template or a pattern cannot be used.
#[derive(Debug, PartialEq)]
pub struct SyntaxError(pub String);

impl From<SyntaxError> for Gap {
    fn from(SyntaxError(message): SyntaxError) -> Self {
        FieldError { path: Vec::new(), message }.into()
    }
}

/// The values that placeholders stand for.
pub struct Scope<'a> {
    call: &'a Call,
    located: Value,
}

impl<'a> Scope<'a> {
    pub fn of(call: &'a Call) -> Self {
        Self { call, located: Value::Object(Object::new()) }
    }

    /// Makes what `pattern` finds in the tool's output available as `{located.NAME}`.
    pub fn locate(&mut self, name: &str, pattern: &LocatorPattern) {
        let found = self.call.output.as_ref().and_then(|output| pattern.find(output));
        if let (Some(found), Value::Object(located)) = (found, &mut self.located) {
            located.insert(name.to_owned(), found.into());
        }
    }

    fn find(&self, path: &FieldPath) -> Option<&Value> {
        let (source, steps) = path.steps().split_first()?;
        let root = match source.as_str() {
            "arguments" => &self.call.arguments,
            "output" => self.call.output.as_ref()?,
            _ => &self.located,
        };
        steps.iter().try_fold(root, |value, step| value.get(step))
    }
}

/// Pulls a locator out of prose, such as `Created order #42.`
pub struct LocatorPattern(Regex);

impl LocatorPattern {
    /// Takes a regular expression with exactly one group.
    pub fn parse(pattern: &str) -> Result<Self, SyntaxError> {
        let regex = Regex::new(pattern)
            .map_err(|error| SyntaxError(format!("not a regular expression: {error}")))?;
        if regex.captures_len() != 2 {
            return Err(SyntaxError(
                "the pattern must have exactly one group, around the locator".to_owned(),
            ));
        }
        Ok(Self(regex))
    }

    /// Searches every string in `output`. Two different finds are no find: either could be wrong.
    pub fn find<'a>(&self, output: &'a Value) -> Option<&'a str> {
        let mut finds = Vec::new();
        output.walk(&mut |value| {
            let groups = value.as_str().into_iter().flat_map(|text| self.0.captures_iter(text));
            finds.extend(groups.filter_map(|group| Some(group.get(1)?.as_str())));
        });
        finds.dedup();
        match finds.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }
}

#[derive(Debug)]
enum Part {
    Literal(String),
    Placeholder { path: FieldPath, optional: bool },
}

#[derive(Debug)]
pub struct Template(Vec<Part>);

impl Template {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let mut parts = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let (part, after) = if let Some(after) = rest.strip_prefix("{{") {
                (Part::Literal("{".to_owned()), after)
            } else if let Some(after) = rest.strip_prefix("}}") {
                (Part::Literal("}".to_owned()), after)
            } else if let Some((inside, after)) =
                rest.strip_prefix('{').and_then(|it| it.split_once('}'))
            {
                (placeholder(inside.trim())?, after)
            } else if rest.starts_with(['{', '}']) {
                return Err(SyntaxError(format!(
                    "`{text}` has a lone brace; write `{{{{` or `}}}}` for one"
                )));
            } else {
                let (literal, after) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
                (Part::Literal(literal.to_owned()), after)
            };
            parts.push(part);
            rest = after;
        }
        Ok(Self(parts))
    }

    /// The path of each placeholder, starting with its source.
    pub fn placeholders(&self) -> impl Iterator<Item = &FieldPath> {
        self.0.iter().filter_map(|part| match part {
            Part::Placeholder { path, .. } => Some(path),
            Part::Literal(_) => None,
        })
    }

    /// A template that is one placeholder keeps the value's type. `None` if an optional one is missing.
    pub fn value(&self, scope: &Scope) -> Result<Option<Value>, Gap> {
        match self.0.as_slice() {
            [Part::Placeholder { path, optional }] => Ok(resolve(scope, path, *optional)?.cloned()),
            _ => Ok(self.text(scope, str::to_owned, |_, text| Ok(text))?.map(Value::String)),
        }
    }

    /// Joins the parts, each made fit for where the text is going.
    pub(crate) fn text(
        &self,
        scope: &Scope,
        literal: impl Fn(&str) -> String,
        inserted: impl Fn(&FieldPath, String) -> Result<String, Gap>,
    ) -> Result<Option<String>, Gap> {
        let render = |part: &Part| match part {
            Part::Literal(text) => Ok(Some(literal(text))),
            Part::Placeholder { path, optional } => {
                let value = resolve(scope, path, *optional)?;
                value.map(|value| inserted(path, as_text(path, value)?)).transpose()
            }
        };
        let parts: Vec<_> = self.0.iter().map(render).collect::<Result<_, _>>()?;
        Ok(parts.into_iter().collect())
    }

    /// The text with `stand_in` for every value.
    pub(crate) fn sample(&self, stand_in: &str) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Literal(text) => text.as_str(),
            Part::Placeholder { .. } => stand_in,
        });
        parts.collect()
    }

    fn has_optional(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Placeholder { optional: true, .. }))
    }
}

fn placeholder(inside: &str) -> Result<Part, SyntaxError> {
    let name = inside.strip_suffix('?').unwrap_or(inside);
    let path = FieldPath::parse(name)
        .ok_or_else(|| SyntaxError(format!("`{{{inside}}}` is not a path")))?;
    let source = path.steps().first().map_or("", String::as_str);
    if !SOURCES.contains(&source) {
        let hint = match nearest(source, SOURCES) {
            Some(right) => format!("did you mean `{right}`?"),
            None => "write `{{` and `}}` for braces that are text".to_owned(),
        };
        return Err(SyntaxError(format!(
            "`{{{inside}}}` must start with arguments, output or located; {hint}"
        )));
    }
    Ok(Part::Placeholder { path, optional: name != inside })
}

fn resolve<'a>(
    scope: &'a Scope,
    path: &FieldPath,
    optional: bool,
) -> Result<Option<&'a Value>, Gap> {
    match scope.find(path) {
        None if !optional => Err(unusable(path, "is not in the action")),
        found => Ok(found),
    }
}

fn as_text(path: &FieldPath, value: &Value) -> Result<String, Gap> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(flag) => Ok(flag.to_string()),
        other => {
            Err(unusable(path, &format!("is {}, where text or a number is needed", other.kind())))
        }
    }
}

fn unusable(path: &FieldPath, why: &str) -> Gap {
    Gap::new("unresolved_template", format!("The rule uses {{{path}}}, which {why}."))
}

/// A path and query. Each value is percent-encoded, so it stays within its segment or parameter.
#[derive(Debug)]
pub struct UrlTemplate {
    path: Template,
    parameters: Vec<Template>,
}

impl UrlTemplate {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        if !text.starts_with('/') || text.contains('#') {
            return Err(SyntaxError(format!(
                "`{text}` must be a path below the target's URL, starting with `/`"
            )));
        }
        // The `?` that makes a placeholder optional does not start the query.
        let query_start = text
            .match_indices('?')
            .map(|(at, _)| text.split_at(at))
            .find(|(_, it)| !it.starts_with("?}"));
        let (path, query) = query_start.unwrap_or((text, ""));
        let path = Template::parse(path)?;
        if path.has_optional() {
            return Err(SyntaxError(
                "only a query parameter can be optional, not a part of the path".to_owned(),
            ));
        }
        let parameters = query.get(1..).unwrap_or_default().split('&').filter(|it| !it.is_empty());
        Ok(Self { path, parameters: parameters.map(Template::parse).collect::<Result<_, _>>()? })
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &FieldPath> {
        self.path.placeholders().chain(self.parameters.iter().flat_map(Template::placeholders))
    }

    /// A parameter whose optional value is missing is left out.
    pub fn render(&self, scope: &Scope) -> Result<String, Gap> {
        let rendered = self.render_with(scope, |_| true)?;
        if let Some(first) = self.placeholders().next()
            && self.placeholders().all(|path| scope.find(path).is_none())
        {
            return Err(unusable(first, "is not in the action, and nothing else names the record"));
        }
        Ok(rendered)
    }

    /// Names the record. Fixed parameters are left out, so that rules which read it with different
    /// options agree.
    pub fn locator(&self, scope: &Scope) -> Option<String> {
        let rendered = self.render_with(scope, |it| it.placeholders().next().is_some()).ok()?;
        Some(rendered.trim_end_matches('/').to_owned())
    }

    fn render_with(&self, scope: &Scope, keeps: fn(&&Template) -> bool) -> Result<String, Gap> {
        let parameters =
            self.parameters.iter().filter(keeps).filter_map(|it| encoded(it, scope).transpose());
        let query = parameters.collect::<Result<Vec<_>, _>>()?.join("&");
        let path = encoded(&self.path, scope)?.unwrap_or_default();
        Ok(if query.is_empty() { path } else { format!("{path}?{query}") })
    }
}

fn encoded(template: &Template, scope: &Scope) -> Result<Option<String>, Gap> {
    let literal = |text: &str| utf8_percent_encode(text, IN_LITERAL).to_string();
    template.text(scope, literal, |path, text| {
        // A server knows the record 42, and not 42.0.
        let text = match scope.find(path) {
            Some(Value::Number(number)) => number.canonical(),
            _ => text,
        };
        // Encoding leaves these as they are, and each would name some other resource.
        if matches!(text.trim(), "" | "." | "..") || text.contains(REDACTED) {
            return Err(unusable(
                path,
                &format!("is \"{}\" and so names no record", shorten(&text, 40)),
            ));
        }
        Ok(utf8_percent_encode(&text, IN_VALUE).to_string())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::call;

    fn url(template: &str, arguments: &str) -> Result<String, Gap> {
        UrlTemplate::parse(template).unwrap().render(&Scope::of(&call(arguments, None, None)))
    }

    #[test]
    fn a_value_stays_in_its_segment() {
        for (id, segment) in [
            (r#""../admin""#, "..%2Fadmin"),
            (r#""1?x=""#, "1%3Fx%3D"),
            (r#""a b#%2e""#, "a%20b%23%252e"),
            (r#""é""#, "%C3%A9"),
            ("9007199254740993", "9007199254740993"),
            ("42.0", "42"),
        ] {
            let rendered = url("/orders/{arguments.id}", &format!(r#"{{"id": {id}}}"#));
            assert_eq!(rendered.unwrap(), format!("/orders/{segment}"));
        }
    }

    #[test]
    fn a_value_that_names_no_record_is_a_gap() {
        for id in [r#""""#, r#"" ""#, r#"".""#, r#""..""#, r#""[redacted]""#, "null", "[1]", "{}"] {
            let gap = url("/orders/{arguments.id}", &format!(r#"{{"id": {id}}}"#)).unwrap_err();
            assert_eq!(gap.code, "unresolved_template", "{id}");
        }
    }

    #[test]
    fn an_optional_parameter_is_left_out_when_missing() {
        let template = "/orders?ref={arguments.ref}&shop={arguments.shop?}";
        assert_eq!(url(template, r#"{"ref": "a&b=c"}"#).unwrap(), "/orders?ref=a%26b%3Dc");
        assert_eq!(url(template, r#"{"ref": 1, "shop": 2}"#).unwrap(), "/orders?ref=1&shop=2");
        assert!(url("/orders?ref={arguments.ref?}", "{}").is_err());
    }

    #[test]
    fn the_locator_holds_every_value_and_no_fixed_option() {
        let template = UrlTemplate::parse("/p/{arguments.p}?expand=1&id={arguments.id}").unwrap();
        let call = call(r#"{"p": 1, "id": 2}"#, None, None);
        assert_eq!(template.locator(&Scope::of(&call)).unwrap(), "/p/1?id=2");
    }

    #[test]
    fn a_whole_value_keeps_its_type_and_missing_is_not_null() {
        let call = call(r#"{"n": 1.50, "none": null}"#, None, None);
        let value = |text| Template::parse(text).unwrap().value(&Scope::of(&call));
        assert_eq!(value("{arguments.n}").unwrap().unwrap().to_string(), "1.50");
        assert_eq!(value("{{{arguments.n}}}").unwrap(), Some("{1.50}".into()));
        assert_eq!(value("{arguments.none?}").unwrap(), Some(Value::Null));
        assert_eq!(value("{arguments.gone?}").unwrap(), None);
        assert!(value("{arguments.gone}").is_err());
        assert!(value("{arguments.gone?} {arguments.lost}").is_err());
    }

    #[test]
    fn mistakes_are_named() {
        for (text, complaint) in [
            ("/a/{argument.id}", "did you mean `arguments`"),
            ("/a/{arguments.id", "lone brace"),
            ("/a/{arguments.id?}", "only a query parameter"),
            ("http://elsewhere/a", "starting with `/`"),
        ] {
            assert!(UrlTemplate::parse(text).unwrap_err().0.contains(complaint), "{text}");
        }
    }

    #[test]
    fn a_locator_is_pulled_from_prose_only_when_it_is_unambiguous() {
        let pattern = LocatorPattern::parse(r"order #(\d+)").unwrap();
        assert_eq!(pattern.find(&"Made order #42. See order #42.".into()), Some("42"));
        assert_eq!(pattern.find(&"order #41 became order #42".into()), None);
        assert!(LocatorPattern::parse(r"\d+").is_err());
    }
}
