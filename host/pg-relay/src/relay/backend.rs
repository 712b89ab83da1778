//! What the probes need to know of the server, asked once as a client logs in.

use attestor_pg_wire::{Connection, Error};

const FACTS: &str = "SELECT ARRAY(SELECT oid FROM @pg_class WHERE oid OPERATOR(@<) '16384' AND relkind OPERATOR(@=) 'r'), \
    EXISTS (SELECT FROM @pg_language WHERE lanname OPERATOR(@=) 'plpgsql' AND @has_language_privilege('public', oid, 'USAGE')), \
    EXISTS (SELECT FROM @pg_proc p JOIN @pg_language l ON l.oid OPERATOR(@=) prolang WHERE p.oid OPERATOR(@>) '16383' AND ((lanispl AND NOT lanpltrusted) \
    OR probin OPERATOR(@~) 'dblink|http|pg_background|adminpack|aws_' OR prosrc OPERATOR(@~*) '[[:<:]](copy|lo_export)[[:>:]]'))";

#[derive(Default)]
pub(super) struct Backend {
    /// Absent behind a pooler.
    pub process: Option<u32>,
    /// The oids of the system catalogs.
    pub catalogs: Vec<u32>,
    /// Whether any role may run a `DO` block.
    pub runs_blocks: bool,
    /// Whether the database may have a function that writes outside the transaction.
    pub may_escape: bool,
}

impl Backend {
    pub fn of(connection: &mut Connection) -> Result<Self, Error> {
        let facts = connection.execute(&FACTS.replace('@', "pg_catalog."))?.concat();
        let [Some(catalogs), Some(runs_blocks), Some(may_escape)] = facts.as_slice() else {
            return Err(Error::Protocol("the server did not list its catalogs".to_owned()));
        };
        Ok(Self {
            process: connection.own_process()?,
            catalogs: catalogs.split(['{', ',', '}']).filter_map(|oid| oid.parse().ok()).collect(),
            runs_blocks: runs_blocks == "t",
            may_escape: may_escape == "t",
        })
    }
}
