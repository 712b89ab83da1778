use crate::bindings::check::exports::attestor::api::reviewer;
use crate::bindings::connector::attestor::api::types::SettingsError;
use crate::connector::{fields, parsed, report_panics};
use crate::json::{FieldError, Fields, Value};
use crate::{Action, Description, Objection, Observation};

/// Looks over what was observed. Hand the type to [`export_check!`](crate::export_check).
pub trait Check {
    fn describe() -> Description;

    /// Called when the configuration loads. By default no setting is taken.
    fn check_settings(settings: Fields) -> Result<(), FieldError> {
        settings.only(&[]).map(drop)
    }

    fn review(
        action: &Action,
        observations: &[Observation],
        settings: Option<&Value>,
    ) -> Vec<Objection>;
}

impl<T: Check> reviewer::Guest for T {
    fn describe() -> Description {
        report_panics();
        <T as Check>::describe()
    }

    fn check_settings(settings: Option<String>) -> Result<(), SettingsError> {
        report_panics();
        let settings = parsed(settings.as_deref());
        Ok(<T as Check>::check_settings(fields(settings.as_ref(), Vec::new())?)?)
    }

    fn review(
        action: Action,
        observations: Vec<Observation>,
        settings: Option<String>,
    ) -> Vec<Objection> {
        report_panics();
        <T as Check>::review(&action, &observations, parsed(settings.as_deref()).as_ref())
    }
}
