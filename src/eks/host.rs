//! Checks the names that set-up uses on a node: paths, accounts, file modes and downloads.

use super::Os;
use super::ids::{Checked, checked, is_alphanumeric_or};
use crate::finding::{Finding, KeyPath, Rule, invalid_value_error, message};

/// A bootstrap container sees the host's file system under this folder.
const BOTTLEROCKET_ROOT: &str = "/.bottlerocket/rootfs";
/// A container can keep files only under these folders of a Bottlerocket host.
const BOTTLEROCKET_WRITABLE: [&str; 3] = ["/mnt/", "/var/lib/kubelet/", "/var/lib/containerd/"];

/// Checks a name or version in a set-up block, such as a package's. It must be printable ASCII, and
/// must not start with `-`, which a program would read as an option.
pub fn check_name_or_version(typed: &str) -> Checked {
    let is_valid =
        !typed.starts_with('-') && typed.chars().all(|c| c.is_ascii_graphic() || c == ' ');
    checked(
        typed,
        is_valid,
        "a valid name",
        "use only printable ASCII characters, and do not start with `-`",
    )
}

/// Accepts the name of a Linux user or group.
pub fn check_account_name(typed: &str) -> Checked {
    let is_valid = is_alphanumeric_or(typed, "-_")
        && typed.len() <= 32
        && typed.starts_with(|c: char| c.is_ascii_lowercase() || c == '_');
    let help =
        "start the name with a lower-case letter, and use at most 32 letters, digits, `-` and `_`";
    checked(typed, is_valid, "a valid name for a user or group", help)
}

/// Says whether `name` is a system user or group that comes with the OS, such as `daemon`. The
/// login accounts, which are `root` and the default user such as `ec2-user`, do not count.
///
/// The names come from Debian's `base-passwd`, Ubuntu's cloud image and Amazon Linux's `setup`.
pub fn is_system_account(name: &str, os: Os) -> bool {
    const EVERYWHERE: &str = "adm audio bin cdrom daemon dialout disk floppy games input kmem lp mail man nobody operator sshd sync sys tape tty users utmp video";
    let only_on_this_os = match os {
        Os::Ubuntu => {
            "admin backup dip fax irc list lxd netdev news nogroup plugdev proxy sasl shadow src staff sudo syslog uucp voice www-data"
        }
        Os::Al2 | Os::Al2023 => "ftp halt lock mem shutdown wheel",
        Os::Bottlerocket | Os::Windows => return false,
    };

    EVERYWHERE
        .split(' ')
        .chain(only_on_this_os.split(' '))
        .any(|known| known == name)
}

/// Accepts the name of a systemd unit, or of a Windows service.
pub fn check_service_name(typed: &str, os: Os) -> Checked {
    let punctuation = if os == Os::Windows { "-_. $" } else { "-_.@:" };
    let is_valid = is_alphanumeric_or(typed, punctuation) && !typed.starts_with('-');
    checked(
        typed,
        is_valid,
        "a valid name for a service",
        "write a service's name, such as chronyd",
    )
}

/// Accepts an absolute path on `os` that has no `..` and no control character.
pub fn check_absolute_path(typed: &str, os: Os) -> Checked {
    let is_absolute = if os == Os::Windows {
        // The path starts like `C:\` or `C:/`.
        matches!(typed.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic())
    } else {
        typed.starts_with('/')
    };
    let goes_up = typed.split(['/', '\\']).any(|part| part == "..");
    let is_valid = is_absolute && !goes_up && !typed.contains(char::is_control);

    let example = if os == Os::Windows {
        r"C:\agent"
    } else {
        "/opt/agent"
    };
    let help = format!("write a full path such as {example}, with no `..` in it");
    checked(typed, is_valid, "an absolute path", &help)
}

/// Checks an absolute path that a set-up block writes to, and returns the path to use on the node.
///
/// On Bottlerocket, set-up runs in a bootstrap container, which can keep files in only a few
/// folders and sees the host under a prefix. So `/mnt/a` gives `/.bottlerocket/rootfs/mnt/a`.
pub fn writable_path(typed: &str, os: Os) -> Checked {
    let path = check_absolute_path(typed, os)?;
    if os != Os::Bottlerocket {
        return Ok(path);
    }

    let on_host = path.strip_prefix(BOTTLEROCKET_ROOT).unwrap_or(&path);
    if BOTTLEROCKET_WRITABLE
        .iter()
        .any(|folder| on_host.starts_with(folder))
    {
        return Ok(format!("{BOTTLEROCKET_ROOT}{on_host}"));
    }

    let help = message![
        "choose a path under ",
        BOTTLEROCKET_WRITABLE.join(", "),
        ", or use ",
        KeyPath::dotted("bootstrap.bottlerocket")
    ];
    let message = format!(
        "Bottlerocket does not let a container write a lasting file to {on_host} on the host"
    );
    Err(Finding::error(Rule::Unsupported, message).help(help))
}

/// Reads a file mode of three or more octal digits: `644`, `0644`, `0o644` or cfn-init's `000644`.
pub fn parse_file_mode(typed: &str) -> Result<u32, Finding> {
    let digits = typed.strip_prefix("0o").unwrap_or(typed);
    // `from_str_radix` alone would also accept a leading `+`.
    let is_well_formed = digits.len() >= 3 && is_alphanumeric_or(digits, "");

    match u32::from_str_radix(digits, 8) {
        Ok(mode) if is_well_formed && mode <= 0o7777 => Ok(mode),
        _ => Err(invalid_value_error(
            typed,
            "a file mode in octal",
            "write a mode such as \"0644\"; to make a symbolic link, set the key `symlink` instead",
        )),
    }
}

/// Accepts an http or https URL that holds no space and no quote.
pub fn check_http_url(typed: &str) -> Checked {
    let after_scheme = typed
        .strip_prefix("https://")
        .or(typed.strip_prefix("http://"));
    let is_valid = after_scheme.is_some_and(|rest| {
        is_alphanumeric_or(rest, "-._~:/?#[]@!$&()*+,;=%") && !rest.starts_with('/')
    });

    let help = match after_scheme {
        None => "start the URL with http:// or https://",
        Some(_) => {
            "give the URL a host, and percent-encode spaces and quotes, such as %20 for a space"
        }
    };
    checked(typed, is_valid, "an http or https URL", help)
}

/// Accepts `s3://bucket/key`, and returns `bucket/key`.
pub fn s3_object(typed: &str) -> Checked {
    let object = typed.strip_prefix("s3://").unwrap_or_default();
    let is_valid = object.split_once('/').is_some_and(|(bucket, key)| {
        is_alphanumeric_or(bucket, "-.") && is_alphanumeric_or(key, "-_./=")
    });
    let help = "write s3://bucket/key, with letters, digits and `-_./=` in the key";
    checked(typed, is_valid, "the URL of an S3 object", help)?;
    Ok(object.to_owned())
}

/// Accepts `owner/repository` with an optional `@revision`, and returns the URL of its tarball.
pub fn github_tarball(typed: &str) -> Checked {
    let (repository, revision) = typed.split_once('@').unwrap_or((typed, "HEAD"));
    let is_valid = is_alphanumeric_or(repository, "-_./")
        && repository.matches('/').count() == 1
        && is_alphanumeric_or(revision, "-_./");
    checked(
        typed,
        is_valid,
        "a GitHub repository",
        "write the repository as owner/repository or owner/repository@v1.0",
    )?;
    Ok(format!(
        "https://github.com/{repository}/tarball/{revision}"
    ))
}

/// Checks the item at `position` in a set-up command's `argv`, and returns it unchanged. The item
/// at position 0 is the program, so it must not look like an option or a `NAME=VALUE`.
pub fn check_argv_item(word: String, position: usize, os: Os) -> Checked {
    let can_be_program = !word.is_empty() && !word.contains('=') && !word.starts_with('-');
    if (position == 0 && !can_be_program) || word.contains('\0') {
        let help = "start `argv` with the program's name, and put environment variables in `env`";
        return Err(invalid_value_error(
            &word,
            "a valid program or argument",
            help,
        ));
    }

    if os == Os::Windows && (word.is_empty() || word.contains('"')) {
        let message = "Windows PowerShell 5.1 drops an empty argument, and any double quotes inside an argument";
        return Err(Finding::error(Rule::UnsafeValue, message)
            .help("write the command as a script under the key `run`, instead of as a list of arguments under `argv`"));
    }
    Ok(word)
}

/// Checks a container image's name, and expands it to the full form that `ctr` needs. For example,
/// `alpine` gives `docker.io/library/alpine:latest`.
pub fn full_image_name(typed: &str) -> Checked {
    let is_valid = is_alphanumeric_or(typed, "-_./:@") && !typed.starts_with('-');
    let help = "write an image such as public.ecr.aws/docker/library/alpine:3";
    checked(typed, is_valid, "the name of a container image", help)?;

    // As in Docker, the part before the first slash is a registry only if it looks like a host.
    let name = match typed.split_once('/') {
        Some((registry, _)) if registry.contains(['.', ':']) || registry == "localhost" => {
            typed.to_owned()
        }
        Some(_) => format!("docker.io/{typed}"),
        None => format!("docker.io/library/{typed}"),
    };

    // A colon before the last slash belongs to the registry's port.
    let has_tag = name
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'));
    if has_tag {
        Ok(name)
    } else {
        Ok(format!("{name}:latest"))
    }
}

/// Returns the region of a private ECR registry, or of an image in one. The host names are those in
/// <https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/kubelet/image-credential-provider.go>.
pub fn ecr_region(name: &str) -> Option<&str> {
    let host = name.split('/').next()?;
    let labels: Vec<_> = host.split('.').collect();
    // The host is like `123456789012.dkr.ecr.eu-west-1.amazonaws.com`.
    match labels.as_slice() {
        [_, "dkr", "ecr" | "ecr-fips", region, ..]
        | [_, "dkr-ecr" | "dkr-ecr-fips", region, ..] => Some(region),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn image_names_are_expanded_and_private_ecr_regions_are_found() {
        assert_eq!(
            full_image_name("alpine").unwrap(),
            "docker.io/library/alpine:latest"
        );
        assert_eq!(
            full_image_name("host:5000/a").unwrap(),
            "host:5000/a:latest"
        );
        assert_eq!(
            ecr_region("1.dkr.ecr.cn-north-1.amazonaws.com.cn/a:1"),
            Some("cn-north-1")
        );
        assert_eq!(ecr_region("public.ecr.aws/a:1"), None);
    }

    #[test]
    fn modes_are_octal_however_they_are_spelt() {
        assert!(
            ["644", "0644", "000644", "0o644"]
                .iter()
                .all(|typed| parse_file_mode(typed) == Ok(0o644))
        );
        assert!(
            ["120777", "0898", "44", "+644"]
                .iter()
                .all(|typed| parse_file_mode(typed).is_err())
        );
    }
}
