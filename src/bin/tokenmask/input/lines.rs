//! Reads a text file line by line.

use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::input::{name_of, open};
use crate::report::Problem;

/// A file's lines with their line ends, each as soon as it has arrived. They end after an error. The
/// file is UTF-8, or UTF-16 with a byte order mark, and is unpacked first if it is named `.gz`.
pub fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = Result<String, Problem>> + Send + use<>, Problem> {
    let is_packed = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let (name, file) = (name_of(path), open(path)?);
    let file = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { file };
    let verb = if is_packed { "unpack" } else { "read" };
    // The first bytes of a pipe may take long, so nothing is read until a line is asked for.
    Ok(iter::once_with(move || decode(file, name, verb)).flatten())
}

fn decode(
    file: impl Read,
    name: String,
    verb: &str,
) -> impl Iterator<Item = Result<String, Problem>> {
    let mut file = BufReader::new(file);
    let first = file.fill_buf().map(|bytes| bytes.first().copied());
    let encoding = match first {
        Ok(Some(0xFF)) => "UTF-16LE",
        Ok(Some(0xFE)) => "UTF-16BE",
        _ => "UTF-8",
    };
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let (mut reader, mut number) = (Some(first.map(|_| BufReader::new(decoded))), 0);
    iter::from_fn(move || {
        let mut bytes = Vec::new();
        let read = |mut reader: BufReader<_>| reader.read_until(b'\n', &mut bytes).map(|_| reader);
        let rest: io::Result<_> = reader.take()?.and_then(read);
        number += 1;
        match (rest, String::from_utf8(bytes)) {
            (Err(error), _) => Some(Err(Problem::new(format!("can't {verb} {name}: {error}")))),
            // The decoder writes U+FFFD for malformed UTF-16, and gives no other sign of it.
            (rest, Ok(line)) if encoding == "UTF-8" || !line.contains('\u{FFFD}') => {
                reader = line.ends_with('\n').then_some(rest);
                (!line.is_empty()).then_some(Ok(line))
            }
            _ => {
                let message = format!("{name}, line {number}: the file is not valid {encoding}");
                Some(Err(Problem::new(message).with_hint("save it as UTF-8")))
            }
        }
    })
}
