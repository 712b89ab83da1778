//! A target's credential and headers, as its settings name them.

use super::client::Credential;
use crate::{Setting, Variables, variable_name};
use attestor_json::{FieldError, Fields};

#[derive(Clone)]
pub(super) enum Login {
    Token { token_env: String, header: Option<String> },
    Basic { username: Setting, password_env: Option<String> },
}

impl Login {
    pub fn read(fields: &Fields) -> Result<Option<Self>, FieldError> {
        let header = fields.text("token_header")?.map(str::to_owned);
        let token = (variable_name(fields, "token_env")?, header);
        match (token, (Setting::read(fields, "username")?, variable_name(fields, "password_env")?))
        {
            ((None, None), (None, None)) => Ok(None),
            ((Some(token_env), header), (None, None)) => {
                Ok(Some(Self::Token { token_env, header }))
            }
            ((None, None), (Some(username), password_env)) => {
                Ok(Some(Self::Basic { username, password_env }))
            }
            ((None, Some(_)), _) => {
                Err(fields.error("token_header", "`token_header` needs `token_env`"))
            }
            ((None, None), _) => {
                Err(fields
                    .error("password_env", "`password_env` needs `username` or `username_env`"))
            }
            ((Some(_), _), _) => {
                Err(fields.error("token_env", "give a token, or a user and password, not both"))
            }
        }
    }

    pub fn variables(&self) -> Vec<&String> {
        match self {
            Self::Token { token_env, .. } => vec![token_env],
            Self::Basic { username, password_env } => {
                username.variable().into_iter().chain(password_env).collect()
            }
        }
    }

    pub fn credential(&self, variables: &Variables) -> Result<Credential, FieldError> {
        Ok(match self {
            Self::Token { token_env, header } => {
                match (header.clone(), variables.require(token_env, "token_env")?) {
                    (Some(name), value) => Credential::Header { name, value },
                    (None, token) => Credential::Bearer(token),
                }
            }
            Self::Basic { username, password_env } => {
                let username = username.resolve(variables, "username_env")?;
                let password =
                    password_env.as_ref().map(|name| variables.require(name, "password_env"));
                Credential::Basic { username, password: password.transpose()?.unwrap_or_default() }
            }
        })
    }
}

pub(super) fn headers(fields: &Fields) -> Result<Vec<(String, String)>, FieldError> {
    let Some(headers) = fields.object("headers")? else {
        return Ok(Vec::new());
    };
    let header = |name: &str| {
        if ["authorization", "cookie", "x-api-key", "api-key"]
            .contains(&name.to_ascii_lowercase().as_str())
        {
            return Err(headers.error(name, format!("a secret comes from a variable: use `token_env` with `token_header = \"{name}\"`")));
        }
        Ok((name.to_owned(), headers.required(name, headers.text(name)?)?.to_owned()))
    };
    headers.keys().map(header).collect()
}
