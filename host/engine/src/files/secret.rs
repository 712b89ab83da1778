//! A secret that Attestor makes for itself, and keeps in its state folder.

use crate::Error;
use crate::evidence::random_hex;
use std::io::{self, Write};
use std::path::Path;

const MIN_BYTES: usize = 16;

/// Makes it if the file is not there.
pub fn kept_secret(file: &Path) -> Result<String, Error> {
    if !file.exists() {
        let (folder, secret) = (file.with_file_name("."), random_hex()? + &random_hex()?);
        let make = || {
            attestor_common::create_private_folder(file.parent().unwrap_or(&folder))?;
            let mut new = tempfile::NamedTempFile::new_in(&folder)?;
            writeln!(new, "{secret}")?;
            new.as_file().sync_all()?;
            Ok(new.persist_noclobber(file)?)
        };
        // Another process may have made it meanwhile.
        if let Err::<_, io::Error>(error) = make()
            && !file.exists()
        {
            return Err(Error::file(file)(error));
        }
    }
    let is_sound = |secret: &String| {
        secret.len() >= MIN_BYTES && secret.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    super::read(file, 4096).ok().map(|text| text.trim().to_owned()).filter(is_sound).ok_or_else(
        || {
            Error::config(format!(
                "{} cannot be read as a token; delete it, and a new one is made",
                file.display()
            ))
        },
    )
}
