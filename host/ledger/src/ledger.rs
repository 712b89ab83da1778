use crate::postgres::Postgres;
use crate::schema::{TABLES, UPGRADES};
use crate::store::Store;
use crate::tree::Frontier;
use crate::{Error, KeySource, Shared, Signer, View, Writer, sqlite};
use std::borrow::Borrow;
use std::path::PathBuf;
use std::time::Duration;

/// How long to wait for other processes. Each holds the lock for one commit at a time.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Where a ledger is: in the folder, unless it is shared.
#[derive(Clone)]
pub struct Place {
    pub folder: PathBuf,
    pub shared: Option<Shared>,
}

impl From<PathBuf> for Place {
    fn from(folder: PathBuf) -> Self {
        Self { folder, shared: None }
    }
}

pub struct Ledger(pub(crate) Store);

impl Ledger {
    /// Opens the ledger to read it. `None` if there is none, and then nothing is made.
    /// One of an earlier format is read as it is, since its reader may have no right to change it.
    pub fn open(place: &Place) -> Result<Option<Self>, Error> {
        let ledger = Self::find(place)?;
        if let Some(Self(store)) = &ledger {
            store.begin_reading().and_then(|_reading| format_of(store, UPGRADES))?;
        }
        Ok(ledger)
    }

    /// Runs the steps that it lacks, all or none.
    pub(crate) fn upgraded(self, steps: &[&str]) -> Result<Self, Error> {
        let version = || format_of(&self.0, steps);
        if self.0.begin_reading().and_then(|_reading| version())? as usize <= steps.len() {
            let transaction = self.0.begin_writing()?;
            // Another process may have upgraded it meanwhile.
            let mut due = steps.iter().zip(2..).skip(version()? as usize - 1);
            due.try_for_each(|(sql, version)| self.change_format(sql, version))?;
            transaction.commit()?;
        }
        Ok(self)
    }

    pub(crate) fn find(place: &Place) -> Result<Option<Self>, Error> {
        let mut local = sqlite::open(&place.folder)?.map(|it| Self(Store::Sqlite(it)));
        let Some(shared) = &place.shared else {
            return Ok(local);
        };
        let ledger = Self::connect(shared);
        let is_set_up = ledger.0.begin_reading().and_then(|_reading| ledger.is_set_up(place))?;
        // Otherwise the folder's deeds would be left behind without a word.
        match local.as_mut().map(|it| it.read(|view| view.is_retired())).transpose()? {
            Some(is_retired) if !(is_retired && is_set_up) => Err(Error::NotMigrated),
            _ => Ok(is_set_up.then_some(ledger)),
        }
    }

    pub(crate) fn connect(shared: &Shared) -> Self {
        Self(Store::Postgres(Box::new(Postgres::new(shared).into())))
    }

    /// Opens the ledger with its key, and makes both on first use.
    pub fn open_to_append(place: &Place, key: &KeySource) -> Result<(Self, Signer), Error> {
        if place.shared.is_none() && sqlite::is_read_only(&place.folder) {
            return Err(Error::ReadOnly(place.folder.clone()));
        }
        let mut ledger = match Self::open(place)? {
            Some(ledger) => ledger,
            None => Self::create(place, key)?,
        };
        let named = ledger.read(|view| {
            if view.is_retired()? { Err(Error::Retired) } else { view.verifier_key() }
        })?;
        let signer = Signer::load(key, &named)?;
        Ok((ledger.upgraded(UPGRADES)?, signer))
    }

    fn create(place: &Place, key: &KeySource) -> Result<Self, Error> {
        let ledger = match &place.shared {
            Some(shared) => Self::connect(shared),
            None => Self(Store::Sqlite(sqlite::create(&place.folder)?)),
        };
        let transaction = ledger.0.begin_writing()?;
        // Another process may have got here first.
        if !ledger.is_set_up(place)? {
            ledger.create_tables()?;
            let signer = Signer::create(key)?;
            let checkpoint = signer.checkpoint(0, &Frontier::load(&View(&ledger.0), 0)?.root());
            ledger.0.execute(
                "INSERT INTO log VALUES (?1, ?2, 0)",
                &[signer.verifier_key().as_str().into(), checkpoint.as_str().into()],
            )?;
        }
        transaction.commit()?;
        Ok(ledger)
    }

    fn version(&self, place: &Place) -> Result<Option<u32>, Error> {
        match &self.0 {
            Store::Sqlite(connection) => sqlite::version(connection, &place.folder),
            Store::Postgres(server) => server.borrow_mut().version(),
        }
    }

    pub(crate) fn is_set_up(&self, place: &Place) -> Result<bool, Error> {
        Ok(self.version(place)?.is_some())
    }

    pub(crate) fn create_tables(&self) -> Result<(), Error> {
        if let Store::Postgres(server) = &self.0 {
            server.borrow_mut().create_schema()?;
        }
        let mut steps = [TABLES].iter().chain(UPGRADES).zip(1..);
        steps.try_for_each(|(sql, version)| self.change_format(sql, version))
    }

    fn change_format(&self, sql: &str, version: u32) -> Result<(), Error> {
        match &self.0 {
            Store::Sqlite(connection) => sqlite::change_format(connection, sql, version),
            Store::Postgres(server) => server.borrow_mut().change_format(sql, version),
        }
    }

    /// True if nothing that was erased is left on disk. On Postgres that is for its operator to see to.
    pub fn vacuum(&mut self) -> Result<bool, Error> {
        match &self.0 {
            Store::Sqlite(it) => sqlite::vacuum(it),
            Store::Postgres(_) => Ok(false),
        }
    }

    /// Reads from one snapshot, while other processes go on appending.
    pub fn read<T, E: From<Error>>(
        &mut self,
        read: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        let _reading = self.0.begin_reading()?;
        read(&View(&self.0))
    }

    /// Commits all that `write` does, under one new checkpoint, or nothing.
    /// The signer is chosen under the lock, since another process may change the key until then.
    pub fn append<T, S: Borrow<Signer>, E: From<Error>>(
        &mut self,
        signer: impl FnOnce(&View) -> Result<S, E>,
        write: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.0.begin_writing()?;
        let signer = signer(&View(&self.0))?;
        let mut writer = Writer::begin(View(&self.0), signer.borrow())?;
        let result = write(&mut writer)?;
        writer.sign()?;
        transaction.commit()?;
        Ok(result)
    }
}

/// Of a ledger that is set up. Call it in a transaction.
pub(crate) fn format_of(store: &Store, steps: &[&str]) -> Result<u32, Error> {
    let query = match store {
        Store::Sqlite(_) => "SELECT user_version FROM pragma_user_version",
        Store::Postgres(_) => "SELECT CAST(version AS bigint) FROM attestor_format",
    };
    let (found, known) =
        (View(store).one::<u64>(query, &[])?.unwrap_or(1) as u32, steps.len() as u32 + 1);
    if found > known { Err(Error::NewerFormat { found, known }) } else { Ok(found) }
}
