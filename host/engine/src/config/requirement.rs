use super::no_such;
use attestor_json::{FieldError, Fields};
use attestor_sandbox::Named;
use attestor_sandbox::api::Level;
use std::collections::BTreeSet;

/// `[[requirements]]`.
#[derive(Clone)]
pub struct Requirement {
    pub id: String,
    pub text: String,
    pub level: Level,
    pub refines: Vec<String>,
}

impl Requirement {
    pub(super) fn read_all(top: &Fields) -> Result<Vec<Self>, FieldError> {
        let (tables, mut all) = (top.objects("requirements")?, Vec::<Self>::new());
        for fields in &tables {
            let fields = fields.clone().only(&["id", "text", "level", "refines"])?;
            let text = |key| {
                fields
                    .required(key, fields.text(key)?.filter(|text| !text.trim().is_empty()))
                    .map(str::to_owned)
            };
            let (id, level) =
                (text("id")?, fields.choice("level", Level::NAMES)?.unwrap_or(Level::L1));
            if all.iter().any(|earlier| earlier.id == id) {
                return Err(
                    fields.error("id", format!("an earlier requirement also has the id `{id}`"))
                );
            }
            all.push(Self {
                id,
                text: text("text")?,
                level,
                refines: fields.texts("refines")?.into_iter().map(str::to_owned).collect(),
            });
        }
        for (fields, requirement) in tables.iter().zip(&all) {
            Self::named_in(fields, "refines", &all)?;
            if requirement.refines_itself(&all) {
                return Err(fields.error(
                    "refines",
                    format!("this makes a cycle: `{}` would refine itself", requirement.id),
                ));
            }
        }
        Ok(all)
    }

    /// The list at `key`, each of which must be a requirement's id.
    pub(super) fn named_in(
        fields: &Fields,
        key: &str,
        all: &[Self],
    ) -> Result<Vec<String>, FieldError> {
        let ids = fields.texts(key)?;
        match ids.iter().find(|id| !all.iter().any(|known| known.id == **id)) {
            Some(id) => Err(fields
                .error(key, no_such("requirement", id, all.iter().map(|known| known.id.as_str())))),
            None => Ok(ids.into_iter().map(str::to_owned).collect()),
        }
    }

    fn refines_itself(&self, all: &[Self]) -> bool {
        let (mut above, mut waiting) = (BTreeSet::new(), Vec::from_iter(&self.refines));
        while let Some(id) = waiting.pop() {
            if above.insert(id) {
                waiting.extend(
                    all.iter().filter(|other| other.id == *id).flat_map(|other| &other.refines),
                );
            }
        }
        above.contains(&self.id)
    }
}
