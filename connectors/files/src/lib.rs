//! Reads back what a file tool wrote, edited, moved or deleted.

mod look;
mod place;
mod request;
#[cfg(test)]
mod tests;
mod tree;

use attestor_sdk::json::{self, FieldError, Value};
use attestor_sdk::{
    Call, Change, Connector, Description, Found, Gap, Host, Interpretation, Level, Observation,
    Order, Outcome, Settings,
};
use look::{Before, Look, no_before_look};
use request::{Operation, READS, Request, WRITES};

pub struct Files;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Files);

const CODES: &[(&str, &str, &str)] = &[
    ("file_state", "The path was read back.", ""),
    (
        "path_unsure",
        "The tool may mean another place by this path.",
        "Give the tool an absolute path, or the target a `with.base`.",
    ),
    (
        "no_before_look",
        "What was there before the call is not known.",
        "Run the tool behind `attestor proxy`, or wrap it.",
    ),
    ("not_comparable", "A value could not be compared.", "Look at the file before you retry."),
    ("argument_not_checked", "The call has an argument whose effect is not read back.", ""),
];

impl Connector for Files {
    fn describe() -> Description {
        let writes = WRITES.iter().flat_map(|(_, verbs)| verbs.split(' ')).map(|it| (it, true));
        let description = Description::new("files", env!("CARGO_PKG_VERSION"), Level::L1);
        writes
            .chain(READS.split(' ').map(|verb| (verb, false)))
            .fold(description, |description, (verb, writes)| description.with_verb(verb, writes))
            .wanting(&["files"])
            .with_codes(CODES)
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        place::base(settings)?;
        request::check_rule(settings)
    }

    fn interpret(call: &Call) -> Interpretation {
        let Ok(request) = Request::of(call) else { return Interpretation::default() };
        // Some tools return their errors as text.
        let is_error = call.outcome() == Some(Outcome::Success)
            && call
                .output
                .as_ref()
                .and_then(Value::as_str)
                .is_some_and(|it| it.starts_with("Error:"));
        Interpretation {
            outcome: is_error.then_some(Outcome::Failure),
            writes: Some(!request.is_read()),
            locators: Vec::from_iter(
                request
                    .paths
                    .iter()
                    .filter(|_| !request.is_read())
                    .filter_map(|it| place::names(it).pop()),
            ),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let request = Request::of(call).ok().filter(|it| !it.is_read())?;
        let places = place::candidates(&request.paths, &call.settings, host).ok()?;
        let before =
            |paths| Look::at(&request, paths, host).map_or(Value::Null, |it| it.before().to_json());
        Some(Value::Array(places.into_iter().map(before).collect()).to_string())
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let request = Request::of(call)?;
        let before = before.and_then(|text| json::parse(text).ok()).unwrap_or(Value::Null);
        let befores = before.as_array().into_iter().flatten().map(Before::parse);
        let places = place::candidates(&request.paths, &call.settings, host)?;
        let mut places = places.into_iter().zip(befores.chain(std::iter::repeat_with(|| None)));
        let (paths, before) = places.next().ok_or_else(|| place::unsure("No path was given."))?;
        let look = Look::at(&request, paths, host)?;
        if request.is_dry_run {
            return observe_dry_run(call, &request, (look, before), places, host);
        }
        let is_intended = look.is_intended(before.as_ref(), call.has_failed())?;
        let has_changed = before.as_ref().map(|before| look.differs_from(before));
        // That nothing is at a path shows a delete only if something was, or if the path can mean nothing else.
        let is_bare_absence = request.operation == Operation::Delete && has_changed != Some(true);
        if !is_intended && before.is_some() && request.operation != Operation::Write {
            let others =
                Self::interpret(call).locators.into_iter().flat_map(|name| host.actions_on(&name));
            if let Some(other) = others.into_iter().find(|it| it.order == Order::Overlapping) {
                return Err(Gap::new(
                    "not_comparable",
                    format!("There is {look}, and `{}` was at work there too.", other.id),
                ));
            }
        }
        if !is_intended || is_bare_absence {
            place::rule_out_other_readings(&request, &look, host)?;
            for (paths, before) in places {
                let other = Look::at(&request, paths, host)?;
                let may_be_there = || other.is_intended(None, false) != Ok(false);
                let has_differed = before.map(|before| other.differs_from(&before));
                let is_left = is_intended && other.missing().next().is_none();
                if is_left || has_differed.unwrap_or_else(|| !is_intended && may_be_there()) {
                    let why = "The tool may start from that folder, and not from the first.";
                    return Err(place::unsure(&format!("There is {other}. {why}")));
                }
            }
        }
        let (found, verdict) = match (is_intended, has_changed) {
            (true, Some(true)) => (Found::IntendedByThisAction, "as asked"),
            (true, _) => (Found::Intended, "as asked"),
            (false, _) => (Found::Other, "which is not what was asked"),
        };
        let may_land = call.outcome() == Some(Outcome::Unknown) && !is_intended;
        Ok(Observation {
            change: match has_changed {
                Some(true) => Change::Changed,
                Some(false) if !may_land => Change::Unchanged,
                _ => Change::NotObserved,
            },
            // A later move of any folder on the way could explain what is missing.
            locators: look
                .paths
                .iter()
                .filter(|_| !is_intended)
                .flat_map(|it| place::names(it))
                .collect(),
            differences: Vec::from_iter(look.difference().filter(|_| !is_intended)),
            ..Observation::found(found, "file_state", format!("There is {look}, {verdict}."))
        })
    }
}

/// A dry run asks that nothing changes. `others` are the other places that the paths may mean.
fn observe_dry_run(
    call: &Call,
    request: &Request,
    (look, before): (Look, Option<Before>),
    others: impl Iterator<Item = (Vec<String>, Option<Before>)>,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let (found, change, verdict) = if look.differs_from(&before.ok_or_else(no_before_look)?) {
        (Found::Other, Change::Changed, "which the dry run should have left as it was")
    } else {
        place::rule_out_other_readings(request, &look, host)?;
        for (paths, before) in others {
            let other = Look::at(request, paths, host)?;
            if before.is_some_and(|before| other.differs_from(&before)) {
                return Err(place::unsure(&format!("There is {other}, which has changed.")));
            }
        }
        // A failure is borne out by `Other`.
        let found = if call.has_failed() { Found::Other } else { Found::Intended };
        (found, Change::Unchanged, "as before the dry run")
    };
    let message = format!("There is {look}, {verdict}.");
    Ok(Observation { change, ..Observation::found(found, "file_state", message) })
}
