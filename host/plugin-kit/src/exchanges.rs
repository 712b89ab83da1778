//! Exchanges as a case has them: short enough to write by hand.

use attestor_json::{FieldError, Fields, Number, Value};
use attestor_sandbox::api::{
    Failure, FileProblem, GrpcReply, Method, Parameter, Problem, Query, Request, Response,
};
use attestor_sandbox::{Exchange, Named};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

const BODIES: [&str; 3] = ["json", "text", "base64"];

/// A header with one of these in its name may hold a credential that the configuration does not know.
const PRIVATE_HEADERS: [&str; 6] = ["auth", "cookie", "key", "secret", "session", "token"];

const DULL_HEADERS: [&str; 6] =
    ["connection", "content-length", "date", "keep-alive", "server", "transfer-encoding"];

pub(crate) fn read(fields: Fields) -> Result<Exchange, FieldError> {
    let failure =
        fields.text("fails")?.map(|code| (code.to_owned(), "as the case has it".to_owned()));
    if let Some(path) = fields.text("read")?.map(str::to_owned) {
        let fields =
            fields.only(&[["read", "names", "missing", "fails"].as_slice(), &BODIES].concat())?;
        return Ok(match (failure, fields.flag("missing")?, fields.get("names")) {
            (Some((code, message)), ..) => {
                Exchange::FileFailure { path, problem: FileProblem { code, message } }
            }
            (_, Some(true), _) => Exchange::NoFile { path },
            (.., Some(_)) => Exchange::Folder {
                path,
                names: fields.texts("names")?.into_iter().map(str::to_owned).collect(),
            },
            _ => Exchange::File { path, body: body(&fields)? },
        });
    }
    if let Some(method) = fields.text("call")?.map(str::to_owned) {
        let fields = fields.only(&["call", "sent", "status", "json", "text", "fails"])?;
        let request = fields.get("sent").map(Value::to_string).unwrap_or_default();
        let status = fields.text("status")?.unwrap_or("OK").to_owned();
        let reply =
            GrpcReply { status, body: String::from_utf8_lossy(&body(&fields)?).into_owned() };
        return Ok(match failure {
            Some((code, message)) => {
                Exchange::GrpcFailure { method, request, failure: Failure { code, message } }
            }
            None => Exchange::Grpc { method, request, reply },
        });
    }
    if fields.get("folders").is_some() {
        let paths = fields.only(&["folders"])?.texts("folders")?;
        return Ok(Exchange::Folders { paths: paths.into_iter().map(str::to_owned).collect() });
    }
    if let Some(sql) = fields.text("select")?.map(str::to_owned) {
        let fields = fields.only(&["select", "parameters", "rows", "fails"])?;
        let texts =
            fields.read("parameters", "a list of texts and nulls", cells)?.unwrap_or_default();
        let parameters =
            texts.into_iter().map(|text| Parameter { type_oid: 0, text, binary: None }).collect();
        let query = Query { sql, parameters, settings: Vec::new() };
        let rows = fields.read("rows", "lists of texts and nulls", |value| {
            value.as_array()?.iter().map(cells).collect()
        })?;
        return Ok(match failure {
            Some((code, message)) => {
                Exchange::SelectFailure { query, problem: Problem { code, message } }
            }
            None => Exchange::Select { query, rows: rows.unwrap_or_default() },
        });
    }
    let fields = fields.only(
        &[
            ["get", "head", "post", "read", "select", "sent", "status", "headers", "fails"]
                .as_slice(),
            &BODIES,
        ]
        .concat(),
    )?;
    let asked = Method::NAMES
        .iter()
        .find_map(|(name, method)| Some((*method, fields.get(&name.to_lowercase())?.as_str()?)));
    let (method, path) = asked.ok_or_else(|| {
        fields.error(
            "get",
            "an exchange starts with `get`, `head`, `post`, `call`, `read` or `select`",
        )
    })?;
    let sent = fields
        .get("sent")
        .map(|field| field.as_str().map_or_else(|| field.to_string(), str::to_owned));
    let request = Request {
        method,
        path: path.to_owned(),
        headers: Vec::new(),
        body: sent.unwrap_or_default().into(),
    };
    if let Some((code, message)) = failure {
        return Ok(Exchange::HttpFailure { request, failure: Failure { code, message } });
    }
    let header =
        |(name, value): (&String, &Value)| Some((name.to_lowercase(), value.as_str()?.to_owned()));
    let headers = fields.read("headers", "an object of texts", |value| {
        value.as_object()?.iter().map(header).collect()
    })?;
    let status =
        fields.read("status", "an HTTP status", |value| value.as_u64()?.try_into().ok())?;
    Ok(Exchange::Http {
        request,
        response: Response {
            status: status.unwrap_or(200),
            headers: headers.unwrap_or_default(),
            body: body(&fields)?,
        },
    })
}

fn cells(row: &Value) -> Option<Vec<Option<String>>> {
    let cell = |value: &Value| {
        if *value == Value::Null {
            Some(None)
        } else {
            value.as_str().map(|text| Some(text.to_owned()))
        }
    };
    row.as_array()?.iter().map(cell).collect()
}

fn body(fields: &Fields) -> Result<Vec<u8>, FieldError> {
    let text = fields.get("json").map(Value::to_string).or(fields.text("text")?.map(str::to_owned));
    let binary = fields.read("base64", "base64", |value| BASE64.decode(value.as_str()?).ok())?;
    Ok(text.map(String::into_bytes).or(binary).unwrap_or_default())
}

/// `None` for what a case does not hold.
pub(crate) fn written(exchange: &Exchange) -> Option<Value> {
    let text = |text: &str| Value::from(text);
    let row = |cells: &[Option<String>]| {
        Value::Array(cells.iter().map(|cell| cell.as_deref().map_or(Value::Null, text)).collect())
    };
    let of_query = |query: &Query| {
        let parameters: Vec<_> =
            query.parameters.iter().map(|parameter| parameter.text.clone()).collect();
        vec![("select", text(&query.sql)), ("parameters", row(&parameters))]
    };
    let of_path = |path: &str| vec![("read", text(path))];
    let of_call = |method: &str, request: &str| {
        vec![("call", text(method)), ("sent", as_json(request.as_bytes()).unwrap_or(Value::Null))]
    };
    let fails = |code: &str| vec![("fails", text(code))];
    let (asked, answered) = match exchange {
        Exchange::Http { request, response } => (of_request(request), of_response(response)),
        Exchange::HttpFailure { request, failure } if failure.code != "denied" => {
            (of_request(request), fails(&failure.code))
        }
        Exchange::Grpc { method, request, reply: GrpcReply { status, body } } => {
            let body = as_json(body.as_bytes()).map_or(("text", text(body)), |json| ("json", json));
            (of_call(method, request), vec![("status", text(status)), body])
        }
        Exchange::GrpcFailure { method, request, failure } => {
            (of_call(method, request), fails(&failure.code))
        }
        Exchange::Select { query, rows } => (
            of_query(query),
            vec![("rows", Value::Array(rows.iter().map(|cells| row(cells)).collect()))],
        ),
        Exchange::SelectFailure { query, problem } => (of_query(query), fails(&problem.code)),
        Exchange::File { path, body } => (of_path(path), vec![as_bytes(body)]),
        Exchange::Folder { path, names } => (
            of_path(path),
            vec![("names", Value::Array(names.iter().map(|name| text(name)).collect()))],
        ),
        Exchange::Folders { paths } => (
            vec![("folders", Value::Array(paths.iter().map(|path| text(path)).collect()))],
            Vec::new(),
        ),
        Exchange::NoFile { path } => (of_path(path), vec![("missing", Value::Bool(true))]),
        Exchange::FileFailure { path, problem } => (of_path(path), fails(&problem.code)),
        Exchange::HttpFailure { .. }
        | Exchange::Activity { .. }
        | Exchange::Guard { .. }
        | Exchange::Pause { .. }
        | Exchange::History { .. }
        | Exchange::HistoryFailure { .. } => {
            return None;
        }
    };
    Some(Value::object(asked.into_iter().chain(answered)))
}

type Member = (&'static str, Value);

fn of_request(request: &Request) -> Vec<Member> {
    let key = match request.method {
        Method::Get => "get",
        Method::Head => "head",
        Method::Post => "post",
    };
    let sent = (!request.body.is_empty()).then(|| {
        (
            "sent",
            as_json(&request.body)
                .unwrap_or_else(|| String::from_utf8_lossy(&request.body).as_ref().into()),
        )
    });
    [(key, request.path.as_str().into())].into_iter().chain(sent).collect()
}

fn of_response(Response { status, headers, body }: &Response) -> Vec<Member> {
    let is_kept = |name: &str| {
        !DULL_HEADERS.contains(&name) && !PRIVATE_HEADERS.iter().any(|word| name.contains(word))
    };
    let headers = headers
        .iter()
        .filter(|(name, _)| is_kept(name))
        .map(|(name, value)| (name.as_str(), value.as_str().into()));
    let status = Number::parse(&status.to_string()).map_or(Value::Null, Value::Number);
    vec![
        ("status", status),
        ("headers", Value::object(headers)),
        as_json(body).map_or_else(|| as_bytes(body), |json| ("json", json)),
    ]
}

pub(crate) fn as_json(bytes: &[u8]) -> Option<Value> {
    attestor_json::parse(std::str::from_utf8(bytes).ok()?)
        .ok()
        .filter(|value| matches!(value, Value::Object(_) | Value::Array(_)))
}

fn as_bytes(bytes: &[u8]) -> Member {
    std::str::from_utf8(bytes).map_or_else(
        |_| ("base64", Value::String(BASE64.encode(bytes))),
        |text| ("text", text.into()),
    )
}
