//! The configured tokens, and the one that the service makes where there are none.

use crate::api::Token;
use attestor_engine::evidence::random_hex;
use attestor_engine::{Config, Error};
use std::io::Write;

const MIN_TOKEN_BYTES: usize = 16;

pub(crate) const TOKEN_LINES: &str =
    "[serve.tokens.agent]\ntoken_env = \"ATTESTOR_AGENT_TOKEN\"\nrights = [\"submit\"]";

/// It is made on the first start, and only its owner can read it.
pub(crate) fn own_token(config: &Config) -> Result<String, Error> {
    let (folder, file) = (config.state_folder(), config.token_file());
    if !file.exists() {
        let token = random_hex()? + &random_hex()?;
        let make = || {
            attestor_ledger::create_private_folder(&folder)?;
            let mut new = tempfile::NamedTempFile::new_in(&folder)?;
            writeln!(new, "{token}")?;
            new.as_file().sync_all()?;
            Ok(new.persist_noclobber(&file)?)
        };
        // Another instance may have made it meanwhile.
        if let Err::<_, std::io::Error>(error) = make()
            && !file.exists()
        {
            return Err(Error::file(&file)(error).with_lines(TOKEN_LINES.to_owned()));
        }
    }
    let is_sound = |token: &String| {
        token.len() >= MIN_TOKEN_BYTES && token.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    config.stored_token().filter(is_sound).ok_or_else(|| {
        let message = format!(
            "{} cannot be read as a token; delete it, and a new one is made",
            file.display()
        );
        Error::config(message)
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
