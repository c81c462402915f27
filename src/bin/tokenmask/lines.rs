//! Reads a text file line by line.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::DecoderResult;
use flate2::read::MultiGzDecoder;

use crate::input::{name_of, open, unreadable};
use crate::report::Problem;

/// A file's lines with their line ends, each as soon as it has arrived. The file is UTF-8, or UTF-16
/// with a byte order mark, and is unpacked first if it is named `.gz`.
pub struct Lines {
    name: String,
    is_packed: bool,
    /// `None` after the end, or a fault.
    reader: Option<BufReader<Box<dyn Read + Send>>>,
    decoder: encoding_rs::Decoder,
    /// Decoded text, of which the first `taken` bytes have been given out.
    text: String,
    taken: usize,
    lines: usize,
    is_malformed: bool,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let is_packed = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
        let file = open(path)?;
        let file = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { file };
        Ok(Self {
            name: name_of(path),
            is_packed,
            reader: Some(BufReader::new(file)),
            decoder: encoding_rs::UTF_8.new_decoder(),
            text: String::new(),
            taken: 0,
            lines: 0,
            is_malformed: false,
        })
    }

    /// Decodes the bytes that have arrived. Gives `false` if there will be no more.
    fn decode_more(&mut self) -> io::Result<bool> {
        let Some(mut reader) = self.reader.take() else { return Ok(false) };
        let bytes = reader.fill_buf()?;
        let (decoder, is_last) = (&mut self.decoder, bytes.is_empty());
        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut piece = String::with_capacity(room.unwrap_or_default());
        let (result, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut piece, is_last);
        self.text += &piece;
        reader.consume(read);
        self.is_malformed = matches!(result, DecoderResult::Malformed(..));
        self.reader = (!is_last && !self.is_malformed).then_some(reader);
        Ok(true)
    }

    fn read_line(&mut self) -> Result<Option<String>, Problem> {
        let mut searched = self.taken;
        let end = loop {
            if let Some(at) = self.text[searched..].find('\n') {
                break searched + at + 1;
            }
            self.text.drain(..std::mem::take(&mut self.taken));
            searched = self.text.len();
            match self.decode_more() {
                Ok(true) => {}
                Ok(false) if self.is_malformed => {
                    let (name, line) = (&self.name, self.lines + 1);
                    let encoding = self.decoder.encoding().name();
                    let message = format!("{name}, line {line}: the file is not valid {encoding}");
                    return Err(Problem::new(message).with_hint("save it as UTF-8"));
                }
                Ok(false) => break searched,
                Err(error) if self.is_packed => {
                    return Err(Problem::new(format!("can't unpack {}: {error}", self.name)));
                }
                Err(error) => return Err(unreadable(&self.name, &error)),
            }
        };
        let line = &self.text[std::mem::replace(&mut self.taken, end)..end];
        self.lines += 1;
        Ok((!line.is_empty()).then(|| line.to_owned()))
    }
}

impl Iterator for Lines {
    type Item = Result<String, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.read_line();
        if line.is_err() {
            (self.text, self.is_malformed) = (String::new(), false);
        }
        line.transpose()
    }
}
