//! Plans the extra cloud-init parts that the operator wrote.

use super::{Hole, MimePartSupport, PlanningJob, Text};
use crate::boot::{Actor, BootMoment, Step};
use crate::eks::Target;
use crate::eks::scaffolding::DECODING_STUB;
use crate::finding::{Remedy, message, short_field_name};
use crate::preset::{ExtraPart, Key, PartKind};
use crate::syntax::mime::OutgoingPart;
use crate::syntax::shell;
use crate::syntax::template::{Packing, TextOrigin};

/// A cloud-init part that holds a script has this MIME type.
pub const SCRIPT_TYPE: &str = "text/x-shellscript";

/// Adds the operator's own cloud-init parts (`bootstrap.extra-parts`) to the user data and to the
/// boot order.
pub fn add_extra_parts(job: &mut PlanningJob) {
    let parts = &job.preset.bootstrap.extra_parts;
    for part in parts {
        add_part(job, part);
    }

    // cloud-init runs the parts kind by kind, and keeps their order only within a kind.
    for kind in [PartKind::Boothook, PartKind::CloudConfig, PartKind::Script] {
        for part in parts.iter().filter(|part| part.kind == kind) {
            add_boot_step(job, part);
        }
    }
}

/// Adds the step at which cloud-init runs `part` to the boot order.
fn add_boot_step(job: &mut PlanningJob, part: &ExtraPart) {
    let moment = match part.kind {
        PartKind::Boothook | PartKind::CloudConfig => BootMoment::Early,
        PartKind::Script => BootMoment::BeforeBootstrap,
    };
    let (what, when) = match part.kind {
        PartKind::Boothook => ("your boothook", "runs at each boot"),
        PartKind::CloudConfig => (
            "your cloud-config",
            "its runcmd runs later, after all scripts",
        ),
        PartKind::Script => (
            "your script part",
            "runs once; the boot goes on if it fails",
        ),
    };

    let detail = format!("{}; {when}", part.path);
    job.add_boot_step(moment, Step::new(Actor::Operator, what, detail));
}

/// Adds one of the operator's cloud-init parts to the user data, encoded if plain text would be
/// altered on the way. Reports an error if the target tool cannot deliver it.
fn add_part(job: &mut PlanningJob, part: &ExtraPart) {
    if job.delivery.mime_part_support == MimePartSupport::None {
        record_part_without_mime(job, part);
        return;
    }

    // Terraform can encode a script together with the expressions in it. A cloud-config is encoded
    // by nodesmith, as a MIME part, so an expression in it could not be filled in.
    if part.kind == PartKind::CloudConfig {
        let is_refused = job.refuse_expression_in_encoded_text(&part.text, &part.path);
        if is_refused {
            return;
        }
    }

    let Some(outgoing) = to_mime_part(job, part) else {
        return;
    };
    let destination = format!("a cloud-init part in {}", job.tool_key_names().script);
    job.ledger.record_exported(&part.path, destination);
    job.plan.extra_parts.push(outgoing);
}

/// Converts one of the operator's cloud-init parts to a MIME part, encoded if plain text would be
/// altered on the way. Reports an error and returns `None` if the encoding might not survive.
fn to_mime_part(job: &mut PlanningJob, part: &ExtraPart) -> Option<OutgoingPart<Hole>> {
    let content_type = content_type(part.kind);
    let part_text = Text::script(&part.text, &part.path);
    let must_encode = job.note_if_encoding_is_needed(&part.text, &part.path);
    if !must_encode {
        return Some(OutgoingPart::plain(content_type, part_text));
    }

    let can_decode_itself = matches!(part.kind, PartKind::Script | PartKind::Boothook);
    if can_decode_itself {
        let origin = TextOrigin::wrapper("Decoder of your extra part", part_text, Packing::Encoded);
        let stub = Text::from(self_decoding_part(job, part)).with_origin(origin);
        return Some(OutgoingPart::plain(content_type, stub));
    }

    // A cloud-config needs MIME's own base64 encoding.
    let mime_arrives_unchanged = job.delivery.mime_part_support == MimePartSupport::Any;
    if mime_arrives_unchanged {
        return Some(OutgoingPart::encoded(content_type, part_text));
    }

    let reason = "this cloud-config part has text that must be sent in base64, such as a non-ASCII character, but EKS or the target tool may lose that encoding when it merges the user data";
    let instead = r#"keep the part in ASCII: write "\u00e9" for é, or use `encoding: b64`"#;
    job.ledger.refuse(&part.path, reason, instead);
    None
}

/// Handles one of the operator's cloud-init parts when the target tool accepts no MIME parts. A
/// shell script is recorded as exported, because nodesmith's own script runs it. Any other part is
/// an error.
fn record_part_without_mime(job: &mut PlanningJob, part: &ExtraPart) {
    if part.kind == PartKind::Script {
        let destination = format!("a script in {}", job.tool_key_names().script);
        job.ledger.record_exported(&part.path, destination);
        return;
    }

    let reason = format!(
        "{} takes only shell scripts for this node group, so it cannot deliver a {} part",
        job.delivery.target,
        content_type(part.kind)
    );
    let instead = message![
        "rewrite the part as commands in ",
        short_field_name(Key::Pre),
        ", or ",
        Remedy::export_to([Target::Terraform])
    ];
    job.ledger.refuse(&part.path, reason, instead);
}

/// Returns the MIME type by which cloud-init recognises a part of this `kind`.
fn content_type(kind: PartKind) -> &'static str {
    match kind {
        PartKind::Script => SCRIPT_TYPE,
        PartKind::Boothook => "text/cloud-boothook",
        PartKind::CloudConfig => "text/cloud-config",
    }
}

/// Returns an ASCII script that contains a script part or boothook in base64, and decodes and runs
/// it on the node.
fn self_decoding_part(job: &mut PlanningJob, part: &ExtraPart) -> String {
    if part.kind != PartKind::Boothook {
        return self_decoding_script(job, &part.text);
    }

    // The first line of a boothook is the header that cloud-init looks for, so it stays readable.
    let (_header, script) = part.text.split_once('\n').unwrap_or_default();
    format!("#cloud-boothook\n{}", self_decoding_script(job, script))
}

/// Returns an ASCII-only bash script that holds `script` in base64. On the node it decodes that
/// into a file, and runs the file.
fn self_decoding_script(job: &mut PlanningJob, script: &str) -> String {
    // `DECODING_STUB` creates a temporary file, and sets `$file` to its path.
    let file = r#""$file""#;
    let decode_into_file = shell::write_base64(file, &job.base64_lines(script));
    format!("#!/bin/bash\n{DECODING_STUB}\n{decode_into_file}chmod 700 {file}\nexec {file}\n")
}
