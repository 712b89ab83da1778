use crate::postgres::Postgres;
use crate::store::Store;
use crate::tree::Frontier;
use crate::{Error, KeySource, Shared, Signer, View, Writer, sqlite};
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
    pub fn open(place: &Place) -> Result<Option<Self>, Error> {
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
        Ok((ledger, Signer::load(key, &named)?))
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

    pub(crate) fn is_set_up(&self, place: &Place) -> Result<bool, Error> {
        match &self.0 {
            Store::Sqlite(it) => sqlite::is_set_up(it, &place.folder),
            Store::Postgres(it) => it.borrow_mut().is_set_up(),
        }
    }

    pub(crate) fn create_tables(&self) -> Result<(), Error> {
        match &self.0 {
            Store::Sqlite(it) => sqlite::create_tables(it),
            Store::Postgres(it) => it.borrow_mut().create_tables(),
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
    pub fn append<T, E: From<Error>>(
        &mut self,
        signer: &Signer,
        write: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.0.begin_writing()?;
        let mut writer = Writer::begin(View(&self.0), signer)?;
        let result = write(&mut writer)?;
        writer.sign()?;
        transaction.commit()?;
        Ok(result)
    }
}
