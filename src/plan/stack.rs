//! Writes what a node does for CloudFormation: it runs cfn-init, and signals once it has joined.

use super::{Hole, PlanningJob, Stack, Text};
use crate::boot::{Actor, BootMoment, Step};
use crate::eks::Os;
use crate::preset::Stage;
use crate::syntax::{duration, text};

const SIGNAL_SH: &str = include_str!("templates/signal.sh");
const SIGNAL_PS1: &str = include_str!("templates/signal.ps1");
/// This many seconds of the stack's wait are kept for the instance to launch and the signal to
/// arrive.
const MARGIN_SECONDS: u32 = 120;

impl PlanningJob<'_> {
    /// Says whether a CloudFormation stack waits for a signal from the node.
    pub(super) fn signals_cloudformation(&self) -> bool {
        self.delivery
            .stack
            .as_ref()
            .is_some_and(|stack| stack.signal_timeout.is_some())
    }

    /// Says whether the node needs a script that tells CloudFormation how the boot went.
    /// Bottlerocket needs none, because it sends that signal by itself.
    pub(super) fn has_cloudformation_signal_script(&self) -> bool {
        self.signals_cloudformation() && self.preset.os != Os::Bottlerocket
    }

    /// Says whether anything on the node has to wait until the node has joined the cluster: the
    /// operator's `post` commands, or the success signal to CloudFormation.
    pub(super) fn waits_for_join(&self) -> bool {
        self.preset.has_work_in_stage(Stage::Post) || self.signals_cloudformation()
    }

    /// Writes a call of the CloudFormation helper `name`, such as cfn-init, with the options that
    /// tell it the stack and the resource.
    fn call_cfn_helper(&self, name: &str, stack: &Stack) -> Text {
        let program = match self.preset.os {
            Os::Windows => format!("& \"$env:ProgramFiles\\Amazon\\cfn-bootstrap\\{name}.exe\""),
            _ => format!("/opt/aws/bin/{name}"),
        };
        let mut call = Text::from(program);
        call.push(Text::hole(Hole::StackName).between(" --stack '", "'"));
        call.push(format!(" --resource {}", stack.group_logical_id));
        call.push(Text::hole(Hole::Region).between(" --region '", "'"));

        let options = &self.preset.export.stack;
        // The preset can ask for the CloudFormation endpoint and the node role to be spelt out.
        if options.includes_url {
            call.push(Text::hole(Hole::Region).between(" --url 'https://cloudformation.", "."));
            call.push(Text::hole(Hole::UrlSuffix).then("'"));
        }
        if options.includes_role {
            call.push(Text::hole(Hole::RoleName).between(" --role '", "'"));
        }
        call
    }

    /// Returns a script that runs cfn-init with the config set for `stage`, or `None` if the export
    /// does not use cfn-init.
    pub(super) fn cfn_init_script(&self, stage: Stage) -> Option<Text> {
        let stack = self.delivery.stack.as_ref()?;
        let comment = stack.cfn_init_comment.as_ref()?;
        // The comment holds a hash of the cfn-init metadata, so that changing the metadata changes
        // the user data too.
        let call = self
            .call_cfn_helper("cfn-init", stack)
            .between(comment, &format!(" -v -c {stage}\n"));
        let prints_log = self.preset.export.stack.prints_log;

        if self.preset.os == Os::Windows {
            let mut script = call;
            if prints_log {
                script.push("Get-Content C:\\cfn\\log\\cfn-init.log -ErrorAction Continue\n");
            }
            return Some(script);
        }

        let mut script = Text::from("#!/bin/bash\n");
        if prints_log {
            script.push("trap 'cat /var/log/cfn-init.log' EXIT\n");
        }
        Some(script.then(call))
    }

    /// Returns the script that waits for the boot to succeed or fail and signals the result to
    /// CloudFormation, or `None` if no stack waits for a signal. Also adds that step to the boot
    /// order.
    ///
    /// The script is started before the operator's commands, so that it can report their failure.
    /// It watches for marker files in `folder`.
    pub(super) fn signal_script(&mut self, folder: &str) -> Option<Text> {
        let stack = self.delivery.stack.as_ref()?;
        let stack_timeout = stack.signal_timeout?;
        // The node gives up before the stack does, so that its failure signal still arrives, but it
        // always waits at least as long as the margin.
        let deadline = stack_timeout
            .saturating_sub(MARGIN_SECONDS)
            .max(MARGIN_SECONDS);

        let detail = format!(
            "sends SUCCESS, or FAILURE if your commands fail or the node has not joined in {}",
            duration::spell(deadline)
        );
        let step = Step::new(Actor::Nodesmith, "the node signals CloudFormation", detail);
        self.plan.last_boot_step = Some((BootMoment::AfterJoin, step));

        Some(self.fill_signal_template(stack, folder, deadline))
    }

    /// Writes the script that signals `stack`. It watches for marker files in `folder`, and signals
    /// a failure if the boot has not succeeded after `deadline` seconds.
    fn fill_signal_template(&self, stack: &Stack, folder: &str, deadline: u32) -> Text {
        // This file marks success. With `on-failure = "continue"`, reaching `post` is enough.
        let success_file = if self.preset.commands.stops_on_failure() {
            "post.ok"
        } else {
            "post.started"
        };
        // With `ignore-failures` a failed node still signals success, so that it can be inspected.
        let status_on_failure = if self.preset.export.stack.ignores_failures {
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
            ("SUCCESS_FILE", success_file),
            ("STATUS_ON_FAILURE", status_on_failure),
        ];
        let script = text::fill(template, &slots);

        // The command is inserted separately, because it is not a plain string. It has placeholders
        // for values that CloudFormation fills in, such as the stack's name.
        let send_signal = self.send_signal_command(stack);
        Text::from_slots(&script, &[("@SEND_SIGNAL@", send_signal)])
    }

    /// Writes the command that tells `stack` how the boot went. It goes in the signal script, which
    /// sets `$status` to 0 to signal success, and to 1 to signal failure.
    fn send_signal_command(&self, stack: &Stack) -> Text {
        match self.preset.os {
            // Ubuntu's AMI has the AWS CLI, but no cfn-signal.
            Os::Ubuntu => {
                let instance_id = r#""$(cat /var/lib/cloud/data/instance-id)""#;
                let result = r#""$([ "$status" = 0 ] && echo SUCCESS || echo FAILURE)""#;
                Text::from("aws cloudformation signal-resource")
                    .then(Text::hole(Hole::StackName).between(" --stack-name '", "'"))
                    .then(format!(" --logical-resource-id {}", stack.group_logical_id))
                    .then(Text::hole(Hole::Region).between(" --region '", "'"))
                    .then(format!(" \\\n  --unique-id {instance_id}"))
                    .then(format!(" --status {result}"))
            }
            Os::Windows => self
                .call_cfn_helper("cfn-signal", stack)
                .then(" -e $status"),
            _ => self
                .call_cfn_helper("cfn-signal", stack)
                .then(" -e \"$status\""),
        }
    }
}
