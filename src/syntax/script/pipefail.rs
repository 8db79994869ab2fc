//! Which scripts need `pipefail`. Without it a pipeline has the status of its last member, so
//! `curl URL | bash` succeeds when the download fails.
//! <https://www.gnu.org/software/bash/manual/html_node/Pipelines.html>
//!
//! The answer is a part of the user data. A change to it replaces the nodes of the presets that it
//! reaches, and belongs in `CHANGELOG.md`.

use super::{Command, Pipeline, Script, from_bash};
use crate::syntax::shell;

/// Each download has one of these words in it.
const DOWNLOADERS: [&str; 3] = ["curl", "wget", "aws"];

/// Says whether nodesmith turns on `pipefail` for `text`, the operator's commands for one boot
/// stage (such as `pre`) that stops at its first failure. It does if the commands pipe a download
/// into another program. A script with a shebang is left alone, since it chooses its own
/// interpreter and options.
pub fn is_added_to_stage(text: &str) -> bool {
    has_no_shebang(text) && is_needed(text)
}

/// Says whether nodesmith turns on `pipefail` for the operator's commands `text`, as
/// [`is_added_to_stage`] does. This version is for a caller that has already parsed them into
/// `script`.
pub fn is_added_to_parsed_stage(text: &str, script: &Script) -> bool {
    has_no_shebang(text) && may_pipe_a_download(text) && is_needed_by(script)
}

fn has_no_shebang(text: &str) -> bool {
    shell::shebang(text.trim_start()).is_none()
}

/// Says whether the script pipes a download into another program, and does not set `pipefail`
/// itself.
pub fn is_needed(text: &str) -> bool {
    // The cheap text search avoids parsing most scripts.
    may_pipe_a_download(text) && is_needed_by(&from_bash(text))
}

fn may_pipe_a_download(text: &str) -> bool {
    text.contains('|') && may_download(text)
}

/// Says whether a parsed script pipes a download, and does not turn `pipefail` on or off itself.
fn is_needed_by(script: &Script) -> bool {
    let sets_it_itself = script
        .commands
        .iter()
        .any(|command| state_set_by(command).is_some());
    !sets_it_itself && piped_downloads(script).next().is_some()
}

/// Says whether the text names a program that downloads.
pub fn may_download(text: &str) -> bool {
    DOWNLOADERS.iter().any(|program| text.contains(program))
}

/// The state in which a command leaves the option `pipefail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipefailState {
    On,
    Off,
}

/// Returns the state that the command gives to `pipefail`, or `None` if it leaves the option alone.
pub fn state_set_by(command: &Command) -> Option<PipefailState> {
    let position = command.words.iter().position(|word| word == "pipefail")?;
    let turns_it_on = match command.program() {
        // `set -o pipefail` turns it on, and `set +o pipefail` turns it off.
        "set" => {
            let option = command.words[..position].last()?;
            !option.starts_with('+')
        }
        // `shopt -so pipefail` turns it on, and `shopt -uo pipefail` turns it off.
        "shopt" => {
            let mut words = command.words.iter();
            words.any(|word| word.starts_with('-') && word.contains('s'))
        }
        _ => return None,
    };

    if turns_it_on {
        Some(PipefailState::On)
    } else {
        Some(PipefailState::Off)
    }
}

/// Returns the downloads whose failure the rest of their pipeline would hide.
pub fn piped_downloads(script: &Script) -> impl Iterator<Item = &Command> {
    script
        .pipelines
        .iter()
        .filter_map(|pipeline| piped_download(script, pipeline))
}

/// Returns the first download in `pipeline` whose failure would go unnoticed without `pipefail`,
/// such as the `curl` of `curl URL | bash`. The last member is not searched, since its status is
/// the pipeline's.
fn piped_download<'a>(script: &'a Script, pipeline: &Pipeline) -> Option<&'a Command> {
    let (last, writers) = pipeline.members.split_last()?;
    // `until curl URL | grep -q ok` hides nothing: with no download there is no match.
    let reader = script.commands_in(last).first();
    if reader.is_some_and(|reader| reader.program() == "grep" && reader.flow.is_status_checked) {
        return None;
    }

    writers
        .iter()
        .find_map(|member| direct_download(script, script.commands_in(member)))
}

/// Returns the first download among the `commands` of one member of a pipeline. A download inside
/// `$(...)` is skipped, since `echo $(curl URL)` hides its failure even with `pipefail`.
fn direct_download<'a>(script: &Script, commands: &'a [Command]) -> Option<&'a Command> {
    // If the whole pipeline is inside `$(...)`, all its commands are nested, and none is skipped.
    let is_pipeline_nested = commands.first()?.flow.is_nested;
    commands
        .iter()
        .filter(|command| command.flow.is_nested == is_pipeline_nested)
        .find(|command| is_download(&command.words) || calls_a_download(script, command))
}

/// Says whether the command calls a function of the script that downloads, or passes a download to
/// one, as `retry curl URL` does.
pub fn calls_a_download(script: &Script, command: &Command) -> bool {
    let Some(function) = script.function(command.program()) else {
        return false;
    };

    let body = script.commands_in(&function.span);
    if body.iter().any(|inner| is_download(&inner.words)) {
        return true;
    }

    let arguments = command.arguments();
    (0..arguments.len()).any(|start| is_download(&arguments[start..]))
}

/// Says whether these words are a command that downloads with `curl`, `wget` or `aws s3`.
pub fn is_download(words: &[String]) -> bool {
    let Some((path, arguments)) = words.split_first() else {
        return false;
    };
    let has_word = |wanted: &str| arguments.iter().any(|word| word == wanted);
    match path.rsplit('/').next().unwrap_or(path) {
        "curl" | "wget" => !has_word("--version") && !has_word("-V"),
        "aws" => {
            (has_word("s3") && has_word("cp")) || (has_word("s3api") && has_word("get-object"))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pipefail_is_added_when_a_download_is_piped() {
        for script in [
            "curl -fsS https://example.com/a | bash",
            "curl -fsS https://example.com/a|sudo -E bash -",
            "sudo /usr/bin/wget -qO- https://example.com/a |\n  tar -xz -C /opt",
            "aws s3 cp s3://bucket/a.tgz - | tar -xz",
            "cd /opt && curl https://example.com/a 2>/dev/null | gunzip | tar -x >/dev/null",
            "curl https://example.com/a | sh || exit 1",
            "if [ ! -e /opt/a ]; then\n  (curl https://example.com/a) |& sh\nfi",
            "VERSION=$(curl https://example.com/a | jq -r .tag)",
            "echo url=https://example.com/a | curl -K - | sh",
            "curl -K - <<EOF | sh\nurl=https://example.com/a\nEOF\n",
            "fetch() { curl -fsS \"$1\"; }\nfetch https://example.com/a | sh",
            "retry() { \"$@\" || \"$@\"; }\nretry curl https://example.com/a | sh",
            "# Needs pipefail.\nset -ux\ncurl https://example.com/a | sh",
        ] {
            assert!(is_added_to_stage(script), "{script}");
        }
    }

    #[test]
    fn pipefail_is_not_added_if_no_failed_download_is_hidden_or_the_script_sets_its_options() {
        for script in [
            "mkdir -p /srv/a",
            "lsblk | grep nvme\ncurl -o /opt/a https://example.com/a",
            "curl -o /opt/a https://example.com/a || true",
            "echo data | curl -d @- https://example.com/a",
            "echo \"$(curl https://example.com/a)\" | tee /opt/a",
            "# curl https://example.com/a | sh\necho 'curl a | sh'",
            "cat >/opt/a <<'EOF'\ncurl https://example.com/a | sh\nEOF\n",
            "rpm -q curl | tee /opt/a\naws s3 ls | wc -l\ncurl --version | head -1",
            "until curl -s localhost:8080 | grep -q ok; do sleep 1; done",
            "#!/bin/bash\ncurl https://example.com/a | sh",
            "set -euo pipefail\ncurl https://example.com/a | sh",
            "set +o pipefail\ncurl https://example.com/a | sh",
        ] {
            assert!(!is_added_to_stage(script), "{script}");
        }
    }
}
