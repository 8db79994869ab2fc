//! Finds the logs inside gzip, tar and zip, which is how the log collectors hand them over.

use std::io::{self, BufReader, Cursor, Read};

use flate2::read::MultiGzDecoder;

use crate::system::files::ZIP_START;

/// At most this many bytes of a log or an archive are read, counted after unpacking.
pub const LIMIT: u64 = 256 << 20;

/// Archives are opened this many levels deep. That reaches a rotated log in a `.tar.gz`, and puts
/// an end to an archive that holds itself.
const DEEPEST: usize = 4;

/// A tar header has this many bytes, which is also enough to recognise the other formats.
const TAR_HEADER: u64 = 512;

/// The files that start with these bytes cannot be read. Each has advice on how to get text from
/// it.
const UNREADABLE_FORMATS: [(&[u8], &str); 7] = [
    (
        b"\xfd7zXZ",
        "the file is packed with xz; unpack it with `xz -d`",
    ),
    (
        b"BZh91AY",
        "the file is packed with bzip2; unpack it with `bzip2 -d`",
    ),
    (
        b"\x28\xb5\x2f\xfd",
        "the file is packed with zstd; unpack it with `zstd -d`",
    ),
    (
        b"7z\xbc\xaf",
        "the file is packed with 7-Zip; unpack it with `7z x`",
    ),
    (
        b"Rar!\x1a",
        "the file is packed with RAR; unpack it with `unrar x`",
    ),
    (
        b"LPKSHHRH",
        "the file is a binary journal; convert it to text with `journalctl --file`",
    ),
    (
        b"ElfFile\0",
        "the file is a Windows event log; convert it to text with `Get-WinEvent -Path`",
    ),
];

/// A file that was not read at all, with the reason and the remedy.
pub struct UnopenedFile {
    pub name: String,
    pub advice: &'static str,
}

/// What could not be read of the inputs.
#[derive(Default)]
pub struct UnreadInputs {
    /// These inputs were too large or too deeply nested to be read to their end.
    pub cut_short: Vec<String>,
    pub unopened: Vec<UnopenedFile>,
}

/// A function that is called with the name and the contents of each log.
type Visit<'a> = dyn FnMut(&str, &mut dyn Read) -> io::Result<()> + 'a;

/// Calls `visit` for each log in `input`, which is one log or an archive of them.
/// Adds to `unread` what it has to leave out.
pub fn each_log(
    name: &str,
    input: &mut dyn Read,
    visit: &mut Visit,
    unread: &mut UnreadInputs,
) -> io::Result<()> {
    let mut walk = ArchiveWalk {
        visit,
        unopened: &mut unread.unopened,
        bytes_left: LIMIT,
        is_within_limits: true,
    };
    walk.open(name, input, 0)?;

    if !walk.is_within_limits {
        unread.cut_short.push(name.to_owned());
    }
    Ok(())
}

struct ArchiveWalk<'a, 'b> {
    visit: &'a mut Visit<'b>,
    unopened: &'a mut Vec<UnopenedFile>,
    bytes_left: u64,
    is_within_limits: bool,
}

impl ArchiveWalk<'_, '_> {
    /// Unpacks `input` if it starts like gzip, tar or zip, and otherwise passes it to the `visit`
    /// callback as one log. `depth` counts the archives around it.
    fn open(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        if depth > DEEPEST {
            self.is_within_limits = false;
            return Ok(());
        }

        let mut head = Vec::new();
        input.take(TAR_HEADER).read_to_end(&mut head)?;
        if let Some(advice) = advice_for_an_unreadable_format(&head) {
            let name = name.to_owned();
            self.unopened.push(UnopenedFile { name, advice });
            return Ok(());
        }

        let is_gzip = head.starts_with(b"\x1f\x8b");
        // A tar header has its magic word at this offset.
        let is_tar = head.get(257..262) == Some(b"ustar");
        let is_zip = head.starts_with(ZIP_START);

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
    /// If the log was longer than that, clears `is_within_limits`.
    fn visit_log(&mut self, name: &str, input: &mut dyn Read) -> io::Result<()> {
        let mut limited = input.take(self.bytes_left);
        (self.visit)(name, &mut limited)?;
        self.bytes_left = limited.limit();

        let has_more = limited.into_inner().read(&mut [0])? > 0;
        if has_more {
            self.is_within_limits = false;
        }
        Ok(())
    }

    /// Opens each file of the tar archive `name`, until the limit on size or nesting is reached.
    /// `depth` counts the archives around those files.
    fn open_tar(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        for member in tar::Archive::new(input).entries()? {
            let mut member = member?;
            if member.header().entry_type().is_file() {
                let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                self.open(&member_name(name, &path), &mut member, depth)?;
            }
            if !self.is_within_limits {
                break;
            }
        }
        Ok(())
    }

    /// Opens each file of the zip archive `name`, until the limit on size or nesting is reached.
    /// `depth` counts the archives around those files.
    ///
    /// A zip that was written to a pipe has the sizes of its files only at its end. So the archive
    /// is first copied to a temporary file, in which the reader can seek.
    fn open_zip(&mut self, name: &str, input: &mut dyn Read, depth: usize) -> io::Result<()> {
        let mut copy = tempfile::tempfile()?;
        let bytes_copied = io::copy(&mut input.take(LIMIT), &mut copy)?;
        if bytes_copied == LIMIT {
            self.is_within_limits = false;
            return Ok(());
        }

        let mut archive = zip::ZipArchive::new(BufReader::new(copy))?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            if member.is_file() {
                let path = String::from_utf8_lossy(member.name_raw()).into_owned();
                self.open(&member_name(name, &path), &mut member, depth)?;
            }
            if !self.is_within_limits {
                break;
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

/// Says how to get text from a file that starts with the bytes `head`, if its format is one that
/// nodesmith cannot open.
fn advice_for_an_unreadable_format(head: &[u8]) -> Option<&'static str> {
    let (_, advice) = UNREADABLE_FORMATS
        .iter()
        .find(|(magic, _)| head.starts_with(magic))?;
    Some(advice)
}
