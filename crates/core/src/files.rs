//! Reads the text files of a project.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Diagnostic, limits};

/// The text of a file, without the byte order mark that some editors put first.
///
/// An error names no file: the caller knows how the user would spell its path.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let bytes = read_bounded(path)
        .map_err(|error| Diagnostic::runtime(format!("Could not read this file: {error}")))?
        .ok_or_else(|| {
            Diagnostic::parsing(format!("This file is larger than the limit of {} MB.", limits::FILE_BYTES >> 20))
                .hint("Split it, or list it in .dbtignore if it is no part of the project.")
        })?;
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        Diagnostic::parsing("This file is not UTF-8 text.").at_line(line_after(valid)).hint("Save it as UTF-8.")
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

fn read_bounded(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > limits::FILE_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limits::FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// The number of the line, counted from 1, on which the text that follows `before` starts.
pub fn line_after(before: impl AsRef<[u8]>) -> usize {
    1 + before.as_ref().iter().filter(|byte| **byte == b'\n').count()
}
