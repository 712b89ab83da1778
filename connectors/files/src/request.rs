//! What a call asks for: by its verb and the usual names of arguments, or by its rule.

use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::template::{Scope, Template};
use attestor_sdk::{Call, Gap, Settings, intent, shorten};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Write,
    Append,
    Edit,
    MakeFolder,
    Move,
    Copy,
    Delete,
}

const OPERATIONS: &[(&str, Operation)] = &[
    ("write", Operation::Write),
    ("append", Operation::Append),
    ("edit", Operation::Edit),
    ("make_folder", Operation::MakeFolder),
    ("move", Operation::Move),
    ("copy", Operation::Copy),
    ("delete", Operation::Delete),
];

pub const WRITES: &[(Operation, &str)] = &[
    (Operation::Write, "write_file create_file Write"),
    (Operation::Append, "append_file"),
    (Operation::Edit, "edit_file str_replace Edit MultiEdit"),
    (Operation::MakeFolder, "create_directory"),
    (Operation::Move, "move_file rename_file"),
    (Operation::Copy, "copy_file"),
    (Operation::Delete, "delete_file file_delete delete_directory"),
];

pub const READS: &str = "read_file read_text_file read_media_file read_multiple_files get_file_info search_files \
    list_directory list_directory_with_sizes directory_tree list_allowed_directories file_search Read Glob Grep";

/// Each part of a request, and the names that tools give it.
const PARTS: &[(&str, &str)] = &[
    ("path", "path file_path"),
    ("content", "content text file_text"),
    ("old", "oldText old_string old_str"),
    ("new", "newText new_string new_str"),
    ("source", "source source_path"),
    ("destination", "destination destination_path"),
];

const OTHER_ARGUMENTS: [&str; 8] = [
    "edits",
    "replace_all",
    "append",
    "dryRun",
    "recursive",
    "overwrite",
    "description",
    "explanation",
];

pub struct Edit {
    pub old: String,
    pub new: String,
    pub is_of_all: bool,
}

pub struct Request {
    pub operation: Operation,
    /// One, or a source and a destination.
    pub paths: Vec<String>,
    pub content: String,
    pub edits: Vec<Edit>,
    pub is_dry_run: bool,
    /// The official server's `edit_file`, which honours `dryRun` and turns every line end into LF.
    pub is_official_edit: bool,
}

fn operation_of(rule: &Fields) -> Result<Option<Operation>, FieldError> {
    rule.choice("does", OPERATIONS)
}

pub fn check_rule(settings: &Settings) -> Result<(), FieldError> {
    let keys = Vec::from_iter(PARTS.iter().map(|(part, _)| *part).chain(["does"]));
    let rule = settings.rule()?.only(&keys)?;
    operation_of(&rule)?;
    for (part, _) in PARTS {
        let template = rule.text(part)?.map(Template::parse).transpose();
        let template = template.map_err(|error| rule.error(part, error.0))?;
        let mut sources =
            template.iter().flat_map(Template::placeholders).flat_map(|it| it.steps().first());
        if ["content", "old", "new"].contains(part) && sources.any(|it| it != "arguments") {
            return Err(rule.error(
                part,
                "an expected text comes from {arguments.…}, and never from the tool",
            ));
        }
    }
    Ok(())
}

impl Request {
    pub fn of(call: &Call) -> Result<Self, Gap> {
        let call = &call.unpacking(&["edits"]);
        let (rule, arguments) = (call.settings.rule()?, &call.arguments);
        let knows = |verbs: &str| verbs.split(' ').any(|verb| verb == call.action.verb);
        let by_verb = WRITES.iter().find(|(_, verbs)| knows(verbs)).map(|it| it.0);
        let operation =
            operation_of(&rule)?.or(by_verb).ok_or_else(|| intent::unknown_tool(call))?;
        if call.settings.rule.is_none() {
            refuse_unknown_arguments(arguments)?;
        }
        let text = |part: &str, within: &Value| {
            let names = PARTS.iter().filter(|it| it.0 == part).flat_map(|it| it.1.split(' '));
            let value = match rule.text(part)? {
                Some(template) => Template::parse(template)?.value(&Scope::of(call))?,
                None => names.into_iter().find_map(|name| within.present(name)).cloned(),
            };
            let lacking =
                || Gap::new("unresolved_template", format!("The call gives no `{part}` as text."));
            Ok::<_, Gap>(value.as_ref().and_then(Value::as_str).ok_or_else(lacking)?.to_owned())
        };
        let is_set = |within: &Value, flag| within.get(flag) == Some(&Value::Bool(true));
        let edit = |it| {
            Ok(Edit {
                old: text("old", it)?,
                new: text("new", it)?,
                is_of_all: is_set(it, "replace_all"),
            })
        };
        let listed = arguments
            .get("edits")
            .and_then(Value::as_array)
            .unwrap_or(std::slice::from_ref(arguments));
        let paths = match operation {
            Operation::Move | Operation::Copy => ["source", "destination"].as_slice(),
            _ => &["path"],
        };
        let has_content = matches!(operation, Operation::Write | Operation::Append);
        Ok(Self {
            operation: if has_content && is_set(arguments, "append") {
                Operation::Append
            } else {
                operation
            },
            paths: paths.iter().map(|part| text(part, arguments)).collect::<Result<_, _>>()?,
            content: has_content
                .then(|| text("content", arguments))
                .transpose()?
                .unwrap_or_default(),
            edits: listed
                .iter()
                .filter(|_| operation == Operation::Edit)
                .map(edit)
                .collect::<Result<_, Gap>>()?,
            is_dry_run: is_set(arguments, "dryRun"),
            is_official_edit: operation == Operation::Edit && call.action.verb == "edit_file",
        })
    }

    /// Any other tool may ignore `dryRun`.
    pub fn is_read(&self) -> bool {
        self.is_dry_run && self.is_official_edit
    }
}

/// One such as `mode` or `encoding` could change what the call means.
fn refuse_unknown_arguments(arguments: &Value) -> Result<(), Gap> {
    let is_known = |name: &str| {
        OTHER_ARGUMENTS.contains(&name)
            || PARTS.iter().any(|(_, names)| names.split(' ').any(|it| it == name))
    };
    let mut given =
        arguments.as_object().into_iter().flatten().filter(|(_, value)| **value != Value::Null);
    given.find(|(name, _)| !is_known(name)).map_or(Ok(()), |(name, _)| {
        let name = shorten(name, 40);
        let message = format!("The argument `{name}` may change what the call does. A rule with `with.does` says that it does not.");
        Err(Gap::new("argument_not_checked", message))
    })
}
