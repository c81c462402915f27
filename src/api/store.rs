//! Recent responses, which a later request names in place of sending them again.
//!
//! A response can be had only with its id, which is random, and by a request that names the same user. All
//! is kept as JSON text, so that its size is known.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::fields::Field;
use super::items::Item;
use super::reply::SERIAL_LENGTH;
use super::{ApiError, Reading, Result};
use crate::cancel;
use crate::json::Json;

/// What one request may take from the store. A short body could otherwise name one long item endlessly.
const MAX_RECALLED_BYTES: usize = 8 << 20;

/// What keeping a response or one of its items takes, beside its text.
const OVERHEAD_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct Store {
    capacity: usize,
    contents: Mutex<Contents>,
}

#[derive(Debug)]
struct Contents {
    /// By the random part of their ids, which their items' ids have too.
    responses: LruCache<String, Arc<Stored>>,
    bytes: usize,
}

/// A response has all of its conversation, so that it doesn't depend on earlier ones staying.
#[derive(Debug)]
struct Stored {
    owner: String,
    /// A list of items.
    input: String,
    /// Each item with its id.
    output: Vec<(String, String)>,
}

/// What is needed to store a response, once it has its output.
#[derive(Debug)]
pub(super) struct Pending {
    store: Arc<Store>,
    owner: String,
    input: String,
}

impl Store {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, contents: Contents { responses: LruCache::unbounded(), bytes: 0 }.into() }
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The response that has this id, or has an item with it.
    fn find(&self, id: &str, owner: &str) -> Option<Arc<Stored>> {
        let serial = id.split_once('_')?.1.get(..SERIAL_LENGTH)?;
        self.contents().responses.get(serial).filter(|stored| stored.owner == owner).cloned()
    }
}

impl Stored {
    fn bytes(&self) -> usize {
        let output: usize = self.output.iter().map(|(_, item)| item.len() + OVERHEAD_BYTES).sum();
        self.owner.len() + self.input.len() + output + OVERHEAD_BYTES
    }
}

impl Pending {
    /// Drops the responses that have gone unused the longest to make room. Gives whether this one fits at all.
    pub(super) fn save(&self, serial: &str, output: Vec<(String, String)>) -> bool {
        let stored = Stored { owner: self.owner.clone(), input: self.input.clone(), output };
        if stored.bytes() > self.store.capacity {
            return false;
        }
        let Contents { responses, bytes } = &mut *self.store.contents();
        *bytes += stored.bytes();
        *bytes -= responses.put(serial.into(), stored.into()).map_or(0, |same| same.bytes());
        while *bytes > self.store.capacity
            && let Some((_, oldest)) = responses.pop_lru()
        {
            *bytes -= oldest.bytes();
        }
        true
    }
}

impl Reading<'_> {
    /// Gives the whole conversation: that of any previous response, and then `own` with each reference
    /// replaced by its item.
    pub(super) fn recall(&mut self, own: Vec<Item>) -> Result<Vec<Item>> {
        let (mut items, mut recalled) = (Vec::new(), 0);
        let previous = self.fields.take("previous_response_id");
        let mut parse = |text: &str, pointer: &str| {
            recalled += text.len();
            if recalled > MAX_RECALLED_BYTES {
                let message = format!("a request may recall {MAX_RECALLED_BYTES} bytes at most");
                return Err(ApiError::at(pointer, "limit_exceeded", message));
            }
            cancel::spend(text.len() as u64);
            let parsed = cancel::check().and_then(|()| Json::parse(text, &self.grammars.limits));
            parsed.map_err(|error| ApiError::from_library(pointer, &error))
        };
        if let Some(field @ Field { pointer, .. }) = &previous {
            let id = field.text()?;
            let is_response = id.starts_with("resp_") && id.len() == "resp_".len() + SERIAL_LENGTH;
            let stored = self.find(id).filter(|_| is_response);
            let stored =
                stored.ok_or_else(|| self.missing(pointer, "previous_response_not_found"))?;
            let mut all = parse(&stored.input, pointer)?
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            for (_, item) in &stored.output {
                all.push(parse(item, pointer)?);
            }
            items.extend(all.into_iter().map(|json| Item { pointer: pointer.clone(), json }));
        }
        for mut item in own {
            if let Some(id) = item.reference() {
                let stored = self.find(id);
                let found = stored.iter().flat_map(|it| &it.output).find(|(own, _)| own == id);
                let (_, text) =
                    found.ok_or_else(|| self.missing(&item.pointer, "item_not_found"))?;
                item.json = parse(text, &item.pointer)?;
            }
            items.push(item);
        }
        Ok(items)
    }

    /// Settles whether the response to this conversation is to be stored.
    pub(super) fn read_store(&mut self, items: &[Item]) -> Result<()> {
        match (self.fields.value("store")?, &self.reader.store) {
            (None | Some(true), Some(store)) => {
                let input = Vec::from_iter(items.iter().map(|item| item.json.to_string()));
                let (owner, input) = (self.owner.clone(), format!("[{}]", input.join(",")));
                self.reply.to_store = Some(Pending { store: Arc::clone(store), owner, input });
            }
            (Some(true), None) => self.reply.warn("/store", "nothing is stored"),
            _ => {}
        }
        Ok(())
    }

    fn find(&self, id: &str) -> Option<Arc<Stored>> {
        self.reader.store.as_ref()?.find(id, &self.owner)
    }

    /// The error is the same whether or not another user has that id.
    fn missing(&self, pointer: &str, code: &'static str) -> ApiError {
        let why = match self.reader.store {
            Some(_) => {
                "nothing with this id is stored for this user; it may have made room for newer responses"
            }
            None => "nothing is stored",
        };
        let hint = Some("send all of the conversation as `input`".into());
        ApiError { hint, ..ApiError::at(pointer, code, why) }
    }
}
