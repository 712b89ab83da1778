//! What may go to a GraphQL endpoint: one request in the plainest form, with no operation but queries.

use apollo_parser::Parser;
use apollo_parser::cst::Definition;
use attestor_json::Value;
use attestor_sandbox::api::{Method, Request};

/// Deeper than any real query, and shallow enough for a small stack.
const MAX_NESTING: usize = 100;

pub(super) fn screen(request: &Request, granted: &str) -> Result<(), String> {
    if request.method != Method::Post || request.path != granted {
        return Err(format!("the GraphQL endpoint takes only a POST to `{granted}`"));
    }
    // Read as a form, the same bytes could hold another query.
    let mut types =
        request.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if types.next().is_none_or(|(_, kind)| kind != "application/json") || types.next().is_some() {
        return Err("a GraphQL request has `content-type: application/json`".to_owned());
    }
    let body =
        std::str::from_utf8(&request.body).ok().and_then(|text| attestor_json::parse(text).ok());
    // Any other key could name a stored operation.
    let is_plain = |key: &String| ["query", "variables", "operationName"].contains(&key.as_str());
    let members =
        body.as_ref().and_then(Value::as_object).filter(|members| members.keys().all(is_plain));
    let query = members.and_then(|members| members.get("query")?.as_str());
    only_queries(query.ok_or("a GraphQL request is one JSON object with `query`, and at most `variables` and `operationName`")?)
}

fn only_queries(document: &str) -> Result<(), String> {
    // Servers disagree on where a comment, or a string with these in it, ends.
    let is_doubtful = |character: char| {
        (character.is_control() && !"\t\n".contains(character))
            || "\u{2028}\u{2029}".contains(character)
    };
    if document.replace("\r\n", "\n").contains(is_doubtful) || document.contains("\"\"\"") {
        return Err("the GraphQL query has a control character or a block string; pass such text in `variables`".to_owned());
    }
    let tree = Parser::new(document).recursion_limit(MAX_NESTING).parse();
    if let Some(error) = tree.errors().next() {
        return Err(format!("the GraphQL query cannot be read: {}", error.message()));
    }
    let only_reads = |definition| match definition {
        Definition::OperationDefinition(it) => {
            it.operation_type().is_none_or(|kind| kind.query_token().is_some())
        }
        other => matches!(other, Definition::FragmentDefinition(_)),
    };
    tree.document().definitions().all(only_reads).then_some(()).ok_or_else(|| {
        "the `graphql` grant allows only queries, never a mutation or a subscription".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screened(body: &str, kind: &str) -> Result<(), String> {
        let headers = vec![("Content-Type".to_owned(), kind.to_owned())];
        screen(
            &Request { method: Method::Post, path: "/q".to_owned(), headers, body: body.into() },
            "/q",
        )
    }

    #[test]
    fn only_a_document_of_queries_passes() {
        for (document, passes) in [
            ("{ a }", true),
            (
                "query mutation($a: ID!) { mutation(a: $a, b: \"mutation {\") { ...F } } fragment F on T { b }",
                true,
            ),
            ("# mutation { a }\r\n{ a }", true),
            ("mutation { a }", false),
            ("\u{feff},mutation{a}", false),
            ("query A { a } mutation B { a }", false),
            ("subscription { a }", false),
            ("{ a } # \rmutation B { a }", false),
            ("{ a } # \u{2028}mutation B { a }", false),
            ("{ a(b: \"\"\"x\"\"\") }", false),
            ("type T { a: ID }", false),
            ("{ a", false),
            ("", false),
            (&"{a".repeat(100_000), false),
        ] {
            let body = format!(r#"{{"query": {}}}"#, Value::from(document));
            assert_eq!(screened(&body, "application/json").is_ok(), passes, "{document:.80}");
        }
    }

    #[test]
    fn a_request_that_a_server_could_read_otherwise_is_refused() {
        for body in [
            r#"[{"query": "{ a }"}]"#,
            r#"{"query": "mutation { a }", "query": "{ a }"}"#,
            r#"{"query": "{ a }", "Query": "mutation { a }"}"#,
            r#"{"query": "{ a }", "extensions": {"persistedQuery": {}}}"#,
        ] {
            assert!(screened(body, "application/json").is_err(), "{body}");
        }
        assert!(screened(r#"{"query": "{ a }"}"#, "application/x-www-form-urlencoded").is_err());
    }
}
