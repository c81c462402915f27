//! `--model hf:OWNER/REPO[:QUANT]`: a model from the Hugging Face Hub, in the Hub's usual cache.

mod files;

use std::path::{Path, PathBuf};
use std::{env, fs};

use hf_hub::api::sync::{ApiBuilder, ApiError, ApiRepo};
use hf_hub::{Cache, Repo};

use self::files::{USUAL_QUANTS, choose};
use crate::report::{Problem, note, printable};

/// Gives the model's file, or the first of its parts. What is in the cache is used as it is.
pub fn fetch(name: &str) -> Result<PathBuf, Problem> {
    let (id, quant) = name.split_once(':').map_or((name, None), |(id, quant)| (id, Some(quant)));
    if !is_repo_id(id) || quant == Some("") {
        return Err(Problem::new(format!("hf:{name} is not of the form hf:OWNER/REPO[:QUANT]")));
    }
    let cache = variable("HF_HUB_CACHE").map_or_else(Cache::from_env, |to| Cache::new(to.into()));
    let snapshot = snapshot(&cache, id);
    let cached = snapshot.as_deref().map(|folder| list(folder, "")).unwrap_or_default();
    let from_cache = |quant| Some(snapshot.as_ref()?.join(&choose(id, &cached, quant).ok()?[0]));
    if let Some(file) = from_cache(quant.or(Some(USUAL_QUANTS[0]))) {
        return Ok(file);
    }

    let is_offline = variable("HF_HUB_OFFLINE")
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
    let listing = match is_offline {
        true => {
            Err(Problem::new(format!("hf:{name} is not in the cache, and HF_HUB_OFFLINE is set")))
        }
        false => ask_hub(&cache, id).map_err(|error| hub_problem(id, &error)),
    };
    let (repo, names) = match listing {
        Ok(listing) => listing,
        Err(problem) => return from_cache(quant).ok_or(problem),
    };
    let mut paths = Vec::new();
    for file in choose(id, &names, quant)? {
        if !cached.contains(&file) {
            note(printable(&format!("downloading {id}/{file} into {}", cache.path().display())));
        }
        paths.push(repo.get(&file).map_err(|error| hub_problem(id, &error))?);
    }
    Ok(paths.swap_remove(0))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_repo_id(id: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    id.split_once('/').is_some_and(|(owner, repo)| is_name(owner) && is_name(repo))
}

/// The cache's folder for the revision that was downloaded last.
fn snapshot(cache: &Cache, id: &str) -> Option<PathBuf> {
    let folder = cache.path().join(Repo::model(id.into()).folder_name());
    let commit = fs::read_to_string(folder.join("refs/main")).ok()?;
    Some(folder.join("snapshots").join(commit.trim()))
}

/// The files under a folder, named as the Hub names them.
fn list(folder: &Path, prefix: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            names.extend(list(&entry.path(), &format!("{name}/")));
        } else if entry.path().exists() {
            names.push(name);
        }
    }
    names
}

/// Gives the repository, and the names of its files.
fn ask_hub(cache: &Cache, id: &str) -> Result<(ApiRepo, Vec<String>), ApiError> {
    let mut builder = ApiBuilder::from_env().with_cache_dir(cache.path().clone()).with_retries(3);
    if let Some(token) = variable("HF_TOKEN") {
        builder = builder.with_token(Some(token));
    }
    let repo = builder.build()?.model(id.into());
    let names = repo.info()?.siblings.into_iter().map(|file| file.rfilename).collect();
    Ok((repo, names))
}

fn hub_problem(id: &str, error: &ApiError) -> Problem {
    let problem = Problem::new(format!("can't download {id}: {error}"));
    match error {
        ApiError::LockAcquisition(_) => problem.with_hint("another process is downloading it"),
        ApiError::RequestError(cause) if cause.to_string().contains("certificate") => {
            problem.with_hint("behind a proxy with its own certificate, run `hf download` first")
        }
        ApiError::RequestError(_) => problem
            .with_hint("check the name and the network; a private or gated model needs HF_TOKEN"),
        _ => problem,
    }
}
