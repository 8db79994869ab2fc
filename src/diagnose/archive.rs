//! Finds the logs inside gzip, tar and zip, which is how the log collectors hand them over.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

/// At most this many bytes of a log or an archive are read, counted after unpacking.
pub const LIMIT: u64 = 256 << 20;

/// Archives are opened this many levels deep. That reaches a rotated log in a `.tar.gz`, and puts
/// an end to an archive that holds itself.
const DEEPEST: usize = 4;

/// A tar header has this many bytes, which is also enough to recognise the other formats.
const TAR_HEADER: u64 = 512;

/// A function that is called with the name and the contents of each log.
type Visit<'a> = dyn FnMut(&str, &mut dyn Read) -> io::Result<()> + 'a;

/// Calls `visit` for each log in `input`, which is one log or an archive of them.
/// Returns whether all of the input was within the limits of size and depth.
pub fn each_log(name: &str, input: &mut dyn Read, visit: &mut Visit) -> io::Result<bool> {
    let mut walk = ArchiveWalk {
        visit,
        bytes_left: LIMIT,
        is_whole: true,
    };
    walk.open(name, input, 0)?;
    Ok(walk.is_whole)
}

struct ArchiveWalk<'a, 'b> {
    visit: &'a mut Visit<'b>,
    bytes_left: u64,
    is_whole: bool,
}

impl ArchiveWalk<'_, '_> {
    /// Unpacks `input` if it starts like gzip, tar or zip, and otherwise passes it to the `visit`
    /// callback as one log. `depth` counts the archives around it.
    fn open(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        if depth > DEEPEST {
            self.is_whole = false;
            return Ok(());
        }

        let mut head = Vec::new();
        input.take(TAR_HEADER).read_to_end(&mut head)?;
        let is_gzip = head.starts_with(b"\x1f\x8b");
        // A tar header has its magic word at this offset.
        let is_tar = head.get(257..262) == Some(b"ustar");
        let is_zip = head.starts_with(b"PK\x03\x04");

        // The bytes that were looked at go back in front of the rest.
        let mut input = Cursor::new(&head).chain(input);
        if is_gzip {
            self.open(name, &mut MultiGzDecoder::new(input), depth + 1)
        } else if is_tar {
            self.open_tar(name, &mut input, depth + 1)
        } else if is_zip {
            self.open_zip(name, &mut input, depth + 1)
        } else {
            self.visit_log(name, &mut input)
        }
    }

    /// Passes one log to the `visit` callback, cut to the bytes that the size limit still allows.
    /// If the log was longer than that, clears `is_whole`.
    fn visit_log(&mut self, name: &str, input: &mut dyn Read) -> io::Result<()> {
        let mut limited = input.take(self.bytes_left);
        (self.visit)(name, &mut limited)?;
        self.bytes_left = limited.limit();

        let has_more = limited.into_inner().read(&mut [0])? > 0;
        if has_more {
            self.is_whole = false;
        }
        Ok(())
    }

    /// Opens each file of a tar archive, until a limit is reached.
    fn open_tar(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        for member in tar::Archive::new(input).entries()? {
            let mut member = member?;
            if member.header().entry_type().is_file() {
                let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                self.open(&member_name(name, &path), &mut member, depth)?;
            }
            if !self.is_whole {
                break;
            }
        }
        Ok(())
    }

    /// Opens each file of a zip archive, until a limit is reached.
    fn open_zip(&mut self, name: &str, mut input: &mut dyn Read, depth: usize) -> io::Result<()> {
        while self.is_whole
            && let Some(mut member) = zip::read::read_zipfile_from_stream(&mut input)?
        {
            if member.is_file() {
                let path = String::from_utf8_lossy(member.name_raw()).into_owned();
                self.open(&member_name(name, &path), &mut member, depth)?;
            }
        }
        Ok(())
    }
}

/// Returns the name that findings show for a file inside an archive, such as
/// `logs.tar.gz/kubelet.log`.
fn member_name(archive: &str, path: &str) -> String {
    format!("{archive}/{}", path.trim_start_matches("./"))
}
