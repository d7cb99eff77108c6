//! `logs/dbt.log`, which keeps five older files beside it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use siltstone_core::Diagnostic;

const OLDER_FILES: usize = 5;

pub struct LogFile {
    path: PathBuf,
    file: File,
    bytes: u64,
    /// Zero means no limit.
    max_bytes: u64,
}

impl LogFile {
    pub fn open(folder: &Path, max_bytes: u64) -> Result<Self, Diagnostic> {
        let path = folder.join("dbt.log");
        fs::create_dir_all(folder).and_then(|()| Self::append_to(path.clone(), max_bytes)).map_err(|error| {
            Diagnostic::io("open", &path, error).hint("Give --log-path, or turn the file off: --log-level-file none.")
        })
    }

    fn append_to(path: PathBuf, max_bytes: u64) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(&path)?;
        Ok(Self { bytes: file.metadata()?.len(), path, file, max_bytes })
    }

    /// Writes at once, so that the log of a run that hangs or is killed ends with its last statement.
    pub fn write(&mut self, text: &str) -> io::Result<()> {
        if self.max_bytes > 0 && self.bytes >= self.max_bytes {
            self.rotate()?;
        }
        self.bytes += text.len() as u64;
        self.file.write_all(text.as_bytes())
    }

    fn rotate(&mut self) -> io::Result<()> {
        let older = |age: usize| self.path.with_added_extension(age.to_string());
        for age in (1..OLDER_FILES).rev().filter(|age| older(*age).exists()) {
            fs::rename(older(age), older(age + 1))?;
        }
        fs::rename(&self.path, older(1))?;
        *self = Self::append_to(self.path.clone(), self.max_bytes)?;
        Ok(())
    }
}
