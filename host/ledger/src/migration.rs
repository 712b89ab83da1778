//! Moves a folder's ledger to Postgres.

use crate::store::Store;
use crate::{Error, Ledger, Place, View, schema};
use attestor_pg_wire::Argument;
use rusqlite::types::ValueRef;

impl Ledger {
    /// `verify` is shown the source, and then the copy before that is committed. Returns what it made of the copy.
    ///
    /// The source is retired first, so that the log never has two heads. If this is cut short, running it again finishes it.
    pub fn migrate<T, E: From<Error>>(
        place: &Place,
        verify: impl Fn(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        let refuse = |why: &str| Error::Migration(why.to_owned());
        let copy = Self::connect(
            place
                .shared
                .as_ref()
                .ok_or_else(|| refuse("first say where to, with `[ledger] url_env`"))?,
        );
        let source = Self::open(&place.folder.clone().into())?;
        let source = source.ok_or_else(|| refuse("this folder has no ledger"))?;
        let Self(source) = source.upgraded(schema::UPGRADES)?;
        if copy.0.begin_reading().and_then(|_reading| copy.is_set_up(place))? {
            return Err(refuse("that schema holds a ledger already").into());
        }
        if View(&source).one::<u64>("SELECT retired FROM log", &[])? == Some(2) {
            let why = "it has been moved already, and a second copy would fork the log; point `[ledger] url_env` and `schema` at the first";
            return Err(refuse(why).into());
        }
        source.begin_reading().map_err(E::from).and_then(|_reading| verify(&View(&source)))?;
        let was_retired = View(&source).is_retired()?;
        source.run("UPDATE log SET retired = 1")?;
        let fill = || {
            let transaction = copy.0.begin_writing()?;
            copy.create_tables()?;
            // Checking a long log keeps this transaction idle for a while, and nobody waits for it yet.
            copy.0.run("SET LOCAL idle_in_transaction_session_timeout = 0")?;
            schema::table_names().try_for_each(|table| copy_table(&source, &copy.0, table))?;
            copy.0.run("UPDATE log SET retired = 0")?;
            Ok::<_, E>((verify(&View(&copy.0))?, transaction))
        };
        let (verified, transaction) = fill().inspect_err(|_| {
            if !was_retired {
                source.run("UPDATE log SET retired = 0").ok();
            }
        })?;
        transaction.commit()?;
        source.run("UPDATE log SET retired = 2")?;
        Ok(verified)
    }
}

fn copy_table(source: &Store, copy: &Store, table: &str) -> Result<(), Error> {
    let Store::Sqlite(source) = source else {
        return Err(Error::Migration("it is not in a folder".to_owned()));
    };
    let mut statement = source.prepare(&format!("SELECT * FROM {table}"))?;
    let columns = statement.column_count();
    let places: Vec<_> = (1..=columns).map(|it| format!("?{it}")).collect();
    let insert = format!("INSERT INTO {table} VALUES ({})", places.join(", "));
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let argument = |column| {
            Ok(match row.get_ref(column)? {
                ValueRef::Integer(number) => Argument::from(number),
                ValueRef::Blob(bytes) => Argument::Bytes(bytes),
                other => Argument::Text(other.as_str().ok()),
            })
        };
        copy.execute(&insert, &(0..columns).map(argument).collect::<Result<Vec<_>, Error>>()?)?;
    }
    Ok(())
}
