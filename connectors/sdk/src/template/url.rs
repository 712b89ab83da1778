use super::{Scope, SyntaxError, Template, unusable};
use crate::json::Value;
use crate::path::FieldPath;
use crate::read::encode;
use crate::{Gap, REDACTED, shorten};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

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

/// A path and query. Each value is percent-encoded, so it stays within its segment or parameter.
#[derive(Debug)]
pub struct UrlTemplate {
    path: Template,
    parameters: Vec<Template>,
}

impl UrlTemplate {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let is_name = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let origin = text.split_once(':').filter(|(name, _)| is_name(name));
        let below = origin.map_or(text, |(_, below)| below);
        if !below.starts_with('/') || below.starts_with("//") || text.contains('#') {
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
        let text = match scope.find(path).as_deref() {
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
        Ok(encode(&text))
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
}
