//! What a node does for CloudFormation: run cfn-init, and signal once it has joined.

use super::{Hole, Job, Stack, Text};
use crate::boot::{Actor, Moment, Step};
use crate::eks::Os;
use crate::preset::Stage;
use crate::syntax::{duration, text};

const SIGNAL_SH: &str = include_str!("templates/signal.sh");
const SIGNAL_PS1: &str = include_str!("templates/signal.ps1");
/// For the launch of the instance, and for the signal to arrive.
const MARGIN: u32 = 120;

impl Job<'_> {
    pub(super) fn signals(&self) -> bool {
        self.delivery
            .stack
            .as_ref()
            .is_some_and(|stack| stack.patience.is_some())
    }

    /// Whether anything has to wait for the join.
    pub(super) fn waits_for_join(&self) -> bool {
        self.preset.runs(Stage::Post) || self.signals()
    }

    fn helper(&self, name: &str, stack: &Stack) -> Text {
        let options = &self.preset.export.stack;
        let program = match self.preset.os {
            Os::Windows => format!("& \"$env:ProgramFiles\\Amazon\\cfn-bootstrap\\{name}.exe\""),
            _ => format!("/opt/aws/bin/{name}"),
        };
        let mut call = Text::hole(Hole::StackName).between(
            &format!("{program} --stack '"),
            &format!("' --resource {}", stack.resource),
        );
        call.push(Text::hole(Hole::Region).between(" --region '", "'"));
        if options.includes_url {
            call.push(
                Text::hole(Hole::Region)
                    .between(" --url 'https://cloudformation.", ".")
                    .then(Text::hole(Hole::UrlSuffix))
                    .then("'"),
            );
        }
        if options.includes_role {
            call.push(Text::hole(Hole::RoleName).between(" --role '", "'"));
        }
        call
    }

    /// The script that has cfn-init do the stage's set-up, if cfn-init is to do it.
    pub(super) fn cfn_init(&self, stage: Stage) -> Option<Text> {
        let stack = self.delivery.stack.as_ref()?;
        let call = self
            .helper("cfn-init", stack)
            .between(stack.init.as_ref()?, &format!(" -v -c {stage}\n"));
        Some(
            match (self.preset.os, self.preset.export.stack.prints_log) {
                (Os::Windows, true) => {
                    call.then("Get-Content C:\\cfn\\log\\cfn-init.log -ErrorAction Continue\n")
                }
                (Os::Windows, false) => call,
                (_, true) => {
                    call.between("#!/bin/bash\ntrap 'cat /var/log/cfn-init.log' EXIT\n", "")
                }
                (_, false) => call.between("#!/bin/bash\n", ""),
            },
        )
    }

    /// The script that waits for the outcome and sends it. It starts before anything of the
    /// operator's, so that it can report whatever happens.
    pub(super) fn signal_script(&mut self, folder: &str) -> Option<Text> {
        let stack = self.delivery.stack.as_ref()?;
        let deadline = stack.patience?.saturating_sub(MARGIN).max(MARGIN);
        // Under `continue` a failed post is no failure of the node.
        let proof = if self.preset.commands.stops() {
            "post.ok"
        } else {
            "post.started"
        };
        let send = match self.preset.os {
            Os::Ubuntu => Text::hole(Hole::StackName)
                .between(
                    "aws cloudformation signal-resource --stack-name '",
                    &format!("' --logical-resource-id {}", stack.resource),
                )
                .then(Text::hole(Hole::Region).between(
                    " --region '",
                    "' \\\n  --unique-id \"$(cat /var/lib/cloud/data/instance-id)\"",
                ))
                .then(" --status \"$([ \"$status\" = 0 ] && echo SUCCESS || echo FAILURE)\""),
            Os::Windows => self.helper("cfn-signal", stack).then(" -e $status"),
            _ => self.helper("cfn-signal", stack).then(" -e \"$status\""),
        };
        let failure = if self.preset.export.stack.ignores_failures {
            "0"
        } else {
            "1"
        };
        let template = if self.preset.os == Os::Windows {
            SIGNAL_PS1
        } else {
            SIGNAL_SH
        };
        let slots = [
            ("FOLDER", folder),
            ("DEADLINE", &deadline.to_string()),
            ("PROOF", proof),
            ("FAILURE", failure),
        ];
        let terms = format!(
            "SUCCESS now; FAILURE as soon as a stage fails, or with no join in {}",
            duration::spell(deadline)
        );
        self.plan.last_step = Some((
            Moment::AfterJoin,
            Step::new(Actor::Nodesmith, "CloudFormation gets its signal", terms),
        ));
        Some(Text::splice(
            &text::fill(template, &slots),
            &[("@SEND@", send)],
        ))
    }
}
