//! `--model hf:OWNER/REPO[:QUANT]`: a model from the Hugging Face Hub, in the Hub's usual cache.

mod cache;
mod client;
mod download;
mod files;
mod settings;

use std::path::PathBuf;

use self::cache::Cache;
use self::client::{Client, Fault, with_retries};
use self::files::{USUAL_QUANTS, choose};
use self::settings::Settings;
use crate::report::Problem;

/// Gives the model's file, or the first of its parts. What is in the cache is used as it is.
pub fn fetch(name: &str) -> Result<PathBuf, Problem> {
    let (id, quant) = name.split_once(':').map_or((name, None), |(id, quant)| (id, Some(quant)));
    if !is_repo_id(id) || quant == Some("") {
        return Err(Problem::new(format!("hf:{name} is not of the form hf:OWNER/REPO[:QUANT]")));
    }
    let settings = Settings::from_environment()?;
    let cache = Cache::new(&settings.cache, id);
    let from_cache = |quant| cache.find(|names| choose(id, names, quant).ok());
    if let Some(file) = from_cache(quant.or(Some(USUAL_QUANTS[0]))) {
        return Ok(file);
    }

    // With no quantisation named, the Hub may have a more usual one than the cache.
    let second_best = from_cache(quant);
    if settings.is_offline {
        let message = format!("hf:{name} is not in the cache, and HF_HUB_OFFLINE is set");
        return second_best.ok_or_else(|| Problem::new(message));
    }
    let client = Client::new(&settings, id);
    let failed = |fault: Fault| fault.into_problem(id);
    let listing = match second_best {
        Some(file) => match client.listing() {
            Ok(listing) => listing,
            Err(_) => return Ok(file),
        },
        None => with_retries(|| client.listing()).map_err(failed)?,
    };
    let files = choose(id, &listing.names, quant)?;
    let has_all = |names: &[String]| files.iter().all(|file| names.contains(file));
    if let Some(file) = cache.find(|names| has_all(names).then(|| files.clone())) {
        return Ok(file);
    }
    for file in &files {
        download::download(&client, &cache, &listing.commit, file).map_err(failed)?;
    }
    cache.set_latest(&listing.commit).map_err(failed)?;
    Ok(cache.snapshot(&listing.commit).join(&files[0]))
}

fn is_repo_id(id: &str) -> bool {
    id.split_once('/').is_some_and(|(owner, repo)| is_plain_name(owner) && is_plain_name(repo))
}

/// Whether a word is safe as one step of a path or of an address.
fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
