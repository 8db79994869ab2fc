//! The logs inside gzip, tar and zip, which is how the log collectors hand them over.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

/// How much of a log or an archive is read, once it is unpacked.
pub const LIMIT: u64 = 256 << 20;

/// Enough for a rotated log in a `.tar.gz`, and an end to an archive that holds itself.
const DEEPEST: usize = 4;

const TAR_HEADER: u64 = 512;

type Visit<'a> = dyn FnMut(&str, &mut dyn Read) -> io::Result<()> + 'a;

/// Returns whether all of the input was within the limits.
pub fn each_log(name: &str, input: &mut dyn Read, visit: &mut Visit) -> io::Result<bool> {
    let mut walk = ArchiveWalk {
        visit,
        left: LIMIT,
        is_whole: true,
    };
    walk.open(name, input, 0)?;
    Ok(walk.is_whole)
}

struct ArchiveWalk<'a, 'b> {
    visit: &'a mut Visit<'b>,
    left: u64,
    is_whole: bool,
}

impl ArchiveWalk<'_, '_> {
    fn open(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        if depth > DEEPEST {
            self.is_whole = false;
            return Ok(());
        }
        let mut head = Vec::new();
        input.take(TAR_HEADER).read_to_end(&mut head)?;
        let mut input = Cursor::new(&head).chain(input);
        if head.starts_with(b"\x1f\x8b") {
            self.open(name, &mut MultiGzDecoder::new(input), depth + 1)
        } else if head.get(257..262) == Some(b"ustar") {
            self.tar(name, &mut input, depth + 1)
        } else if head.starts_with(b"PK\x03\x04") {
            self.zip(name, &mut input, depth + 1)
        } else {
            let mut within = input.take(self.left);
            (self.visit)(name, &mut within)?;
            self.left = within.limit();
            self.is_whole &= within.into_inner().read(&mut [0])? == 0;
            Ok(())
        }
    }

    fn tar(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        for member in tar::Archive::new(input).entries()? {
            let mut member = member?;
            if member.header().entry_type().is_file() {
                let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                self.open(&inside(name, &path), &mut member, depth)?;
            }
            if !self.is_whole {
                break;
            }
        }
        Ok(())
    }

    fn zip(&mut self, name: &str, mut input: &mut dyn Read, depth: usize) -> io::Result<()> {
        while self.is_whole
            && let Some(mut member) = zip::read::read_zipfile_from_stream(&mut input)?
        {
            if member.is_file() {
                let path = String::from_utf8_lossy(member.name_raw()).into_owned();
                self.open(&inside(name, &path), &mut member, depth)?;
            }
        }
        Ok(())
    }
}

fn inside(archive: &str, path: &str) -> String {
    format!("{archive}/{}", path.trim_start_matches("./"))
}
