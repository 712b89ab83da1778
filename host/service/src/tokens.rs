//! The configured tokens, and the one that the service makes where there are none.

use crate::api::Token;
use attestor_engine::{Config, Error, ErrorKind, files};

const MIN_TOKEN_BYTES: usize = 16;

pub(crate) const TOKEN_LINES: &str =
    "[serve.tokens.agent]\ntoken_env = \"ATTESTOR_AGENT_TOKEN\"\nrights = [\"submit\"]";

/// It is made on the first start, and only its owner can read it.
pub(crate) fn own_token(config: &Config) -> Result<String, Error> {
    files::kept_secret(&config.token_file()).map_err(|error| match error.kind() {
        ErrorKind::Storage => error.with_lines(TOKEN_LINES.to_owned()),
        _ => error,
    })
}

pub fn tokens(config: &Config) -> Result<Vec<Token>, Error> {
    let (mut tokens, mut secrets) = (Vec::new(), std::collections::HashSet::new());
    for it in &config.service.tokens {
        let at = ["serve", "tokens", &it.name, "token_env"];
        let secret = config.required_variable(&it.token_env, &at)?;
        tokens.push(Token::new(&it.name, &secret, &it.rights));
        if secret.len() < MIN_TOKEN_BYTES || !secrets.insert(secret) {
            return Err(config.source.refuse(&at, format!("each token must be its own, and at least {MIN_TOKEN_BYTES} characters long; `openssl rand -hex 32` makes one")));
        }
    }
    Ok(tokens)
}
