//! The operator's own cloud-init parts.

use super::{Job, Parts, Text};
use crate::boot::{Actor, Moment, Step};
use crate::eks::Target;
use crate::eks::scaffolding::DECODING_STUB;
use crate::finding::{Remedy, message, short};
use crate::preset::{ExtraPart, Key, PartKind};
use crate::syntax::mime::OutgoingPart;
use crate::syntax::shell;
use crate::syntax::template::{Packing, TextOrigin};

pub const SCRIPT: &str = "text/x-shellscript";

pub fn add_parts(job: &mut Job) {
    let parts = &job.preset.bootstrap.extra_parts;
    for part in parts {
        add_part(job, part);
    }
    // cloud-init goes by kind first, and by position only within a kind.
    let kinds = [
        (
            PartKind::Boothook,
            Moment::Early,
            "boothook",
            "at each boot",
        ),
        (
            PartKind::CloudConfig,
            Moment::Early,
            "cloud-config",
            "all but its runcmd, which follows every script",
        ),
        (
            PartKind::Script,
            Moment::BeforeBootstrap,
            "script part",
            "once; the boot goes on after a failure",
        ),
    ];
    for (kind, moment, name, terms) in kinds {
        for part in parts.iter().filter(|part| part.kind == kind) {
            job.add_step(
                moment,
                Step::new(
                    Actor::You,
                    format!("your {name}"),
                    format!("{}; {terms}", part.path),
                ),
            );
        }
    }
}

fn add_part(job: &mut Job, ExtraPart { path, kind, text }: &ExtraPart) {
    let content_type = match kind {
        PartKind::Script => SCRIPT,
        PartKind::Boothook => "text/cloud-boothook",
        PartKind::CloudConfig => "text/cloud-config",
    };
    let typed = Text::script(text, path);
    let part = match (job.delivery.parts, kind) {
        (Parts::None, PartKind::Script) => {
            return job
                .ledger
                .carried(path, format!("a script in {}", job.slots().script));
        }
        (Parts::None, _) => {
            let reason = format!(
                "{} takes only scripts here, not a {content_type} part",
                job.delivery.target
            );
            return job.ledger.refuse(
                path,
                reason,
                message![
                    "do it in ",
                    short(Key::Pre),
                    ", or ",
                    Remedy::export_to([Target::Terraform])
                ],
            );
        }
        _ if !job.must_encode(text, path) => OutgoingPart::plain(content_type, typed),
        (_, PartKind::Script) => {
            OutgoingPart::plain(content_type, stub_for(typed, decoding_stub(text)))
        }
        (_, PartKind::Boothook) => {
            let script = text.split_once('\n').map_or("", |(_, script)| script);
            OutgoingPart::plain(
                content_type,
                stub_for(typed, format!("#cloud-boothook\n{}", decoding_stub(script))),
            )
        }
        (Parts::Any, PartKind::CloudConfig) => OutgoingPart::encoded(content_type, typed),
        (Parts::Unencoded, PartKind::CloudConfig) => {
            let reason = "this part has to travel encoded, and whoever merges the user data may lose its encoding";
            return job.ledger.refuse(
                path,
                reason,
                r#"keep it ASCII: write "\u00e9" for é, or use `encoding: b64`"#,
            );
        }
    };
    job.ledger
        .carried(path, format!("a cloud-init part in {}", job.slots().script));
    job.plan.parts.push(part);
}

fn stub_for(typed: Text, stub: String) -> Text {
    let origin = TextOrigin::wrapper("decodes your part and runs it", typed, Packing::Encoded);
    Text::from(stub).with_origin(origin)
}

/// An ASCII script that runs `script`.
fn decoding_stub(script: &str) -> String {
    let write = shell::write_encoded_file("\"$file\"", script);
    format!("#!/bin/bash\n{DECODING_STUB}\n{write}chmod 700 \"$file\"\nexec \"$file\"\n")
}
