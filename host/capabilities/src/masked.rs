//! A connector's capabilities, with the action's mask on all that they bring.

use crate::masking::Mask;
use attestor_http::Scrubber;
use attestor_postgres::Reader;
use attestor_sandbox::api::{Entry, Failure, FileProblem, Problem, Query, Request, Response};
use attestor_sandbox::{Database, Files, Transport, lock};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(super) struct Masked<T> {
    pub inner: T,
    pub mask: Arc<Mutex<Mask>>,
}

impl<T> Masked<T> {
    fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        let mut mask = lock(&self.mask);
        let echoes = mask.echoes();
        let bytes = match String::from_utf8(bytes) {
            Ok(mut text) => {
                mask.text(&mut text);
                text.into_bytes()
            }
            Err(error) => error.into_bytes(),
        };
        echoes.map(|it| it.bytes(&bytes).into_owned()).unwrap_or(bytes)
    }
}

impl Transport for Masked<Arc<dyn Transport>> {
    fn send(&self, request: &Request, budget: Duration) -> Result<Response, Failure> {
        let response = self.inner.send(request, budget)?;
        Ok(Response { body: self.bytes(response.body), ..response })
    }
}

impl Files for Masked<Arc<dyn Files>> {
    fn read(&self, path: &str) -> Result<Option<Entry>, FileProblem> {
        Ok(self.inner.read(path)?.map(|entry| match entry {
            Entry::File(bytes) => Entry::File(self.bytes(bytes)),
            folder => folder,
        }))
    }
}

/// A row, or an error that quotes one, may also hold a credential.
impl Database for Masked<(Arc<Reader>, Scrubber)> {
    fn select(&self, query: &Query, budget: Duration) -> Result<Vec<Vec<Option<String>>>, Problem> {
        let (reader, scrubber) = &self.inner;
        let scrubbed = |it: Problem| Problem { message: scrubber.text(&it.message), ..it };
        let mut selected = reader.select(query, budget).map_err(scrubbed)?;
        let mut mask = lock(&self.mask);
        for row in &mut selected.rows {
            row.iter_mut().flatten().for_each(|value| *value = scrubber.text(value));
            for (position, column) in &selected.stored_columns {
                row.get_mut(*position)
                    .into_iter()
                    .flatten()
                    .for_each(|it| mask.cell(Some(column), it));
            }
        }
        Ok(selected.rows)
    }
}
