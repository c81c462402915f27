//! Tells a GGUF file from the other things that are taken for a model.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

const CONVERT: &str = "convert the model with llama.cpp's convert_hf_to_gguf.py, or download a GGUF \
                       version of it";

/// The error says what is at the path, and what to do if that is known.
pub(super) fn check(path: &Path) -> Result<(), (String, Option<String>)> {
    let has_extension = |path: &Path, wanted| path.extension().is_some_and(|it| it == wanted);
    if let Ok(entries) = fs::read_dir(path) {
        let files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
        let first = |extension| files.iter().filter(|file| has_extension(file, extension)).min();
        let (cause, hint) = match (first("gguf"), first("safetensors")) {
            (Some(file), _) => {
                ("it is a folder", Some(format!("name a file in it, such as {}", file.display())))
            }
            (None, Some(_)) => ("it has safetensors, and no GGUF file", Some(CONVERT.into())),
            (None, None) => ("it is a folder with no GGUF file", None),
        };
        return Err((cause.into(), hint));
    }
    let mut magic = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4).read_to_end(&mut magic));
    read.map_err(|error| (error.to_string(), None))?;
    if magic != b"GGUF" {
        let hint = has_extension(path, "safetensors").then(|| CONVERT.into());
        return Err(("it is not a GGUF file".into(), hint));
    }
    Ok(())
}
