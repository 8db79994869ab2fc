//! Works out the user data of a group, from the module's templates or from the operator's own.

use super::ami_type::TemplateChoice;
use super::{EksModule, GroupKind, templates};
use crate::eks::{Os, nodeconfig};
use crate::finding::Rule;
use crate::read::evaluator::functions::{paths, providers};
use crate::read::terraform::values::unchecked_user_data;
use crate::read::user_data::UserData;
use crate::read::{NodeGroup, image};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::tools::terraform_aws_eks::{
    self as keys, BOOTSTRAP_EXTRA_ARGS, BOOTSTRAP_SWITCH, POST_BOOTSTRAP_USER_DATA, POST_NODEADM,
    PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM, TEMPLATE_PATH,
};

impl EksModule<'_> {
    /// Says whether the user data that the module writes joins the node to the cluster. If not, EKS
    /// adds user data of its own for that.
    fn module_bootstraps(&self, inputs: &Tree) -> bool {
        self.kind == GroupKind::SelfManaged || inputs.key(BOOTSTRAP_SWITCH).is_true()
    }

    /// Sets the user data that the module renders for a group, and reports the faults in it.
    pub(super) fn read_user_data(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        choice: TemplateChoice,
    ) {
        if inputs.key(TEMPLATE_PATH).is_set() {
            group.user_data = self.user_data_from_custom_template(inputs);
            return;
        }

        // In a managed group, `enable_bootstrap_user_data` decides what the template renders.
        let switch_is_unknown =
            self.kind == GroupKind::Managed && inputs.key(BOOTSTRAP_SWITCH).is_unknown();
        match choice.os {
            Some(os) if !switch_is_unknown => {
                self.read_built_in_template(group, inputs, os, &choice)
            }
            _ => group.user_data = unknown_user_data(inputs),
        }
    }

    /// Sets the user data that the module's own template for `os` renders, and reports the faults
    /// in it. `choice` tells whether the module picked that template against the group's
    /// `ami_type`.
    fn read_built_in_template(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        os: Os,
        choice: &TemplateChoice,
    ) {
        let first_new_finding = group.findings.len();
        let module_bootstraps = self.module_bootstraps(inputs);
        templates::assemble(group, inputs, os, module_bootstraps);
        if module_bootstraps {
            let os_of_ignored_type = choice.ignored_type.as_ref().and_then(|ignored| ignored.os);
            self.report_bootstrap_for_another_os(group, inputs, os, os_of_ignored_type);
        }

        // If the module ignores `ami_type`, that is the cause of the findings just made about
        // dropped or conflicting inputs, so they get the advice for fixing it.
        if let Some(ignored_type) = &choice.ignored_type {
            for finding in &mut group.findings[first_new_finding..] {
                if matches!(finding.rule, Rule::DroppedInput | Rule::Conflict) {
                    finding.help = ignored_type.help.as_str().into();
                }
            }
        }
    }

    /// Reports a group whose AMI runs a different OS than `template_os`, the OS that the module
    /// writes the bootstrap for. `os_of_ignored_type` is the OS that `ami_type` names, and is given
    /// only if the module ignores that input and follows `platform`.
    fn report_bootstrap_for_another_os(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        template_os: Os,
        os_of_ignored_type: Option<Os>,
    ) {
        let ami_id = inputs.key(keys::AMI_ID);
        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        // The best evidence of the AMI's OS is the data source that looks the AMI up.
        let published_os = self.caller.published_ami(ami_id).map(|ami| ami.os);
        let Some(actual_os) = published_os.or(os_of_ignored_type) else {
            return;
        };

        let deciding_input = self.input_that_picks_the_template(inputs);
        if let Some(finding) = image::os_mismatch(deciding_input, template_os, actual_os) {
            let at = ami_type.or(ami_id).at.clone();
            group.findings.push(finding.at_place(at));
            // Checking the user data against the OS it was written for avoids follow-on findings.
            group.os = Some(template_os);
        }
    }

    /// Returns the user data of a group that names its own template in `user_data_template_path`.
    fn user_data_from_custom_template(&self, inputs: &Tree) -> UserData {
        let path = inputs.key(TEMPLATE_PATH);
        // A template that cannot be rendered becomes a placeholder word, which is reported as not
        // checked. It names the path's expression if that is unknown, and otherwise the input.
        let text = match self.render_custom_template(inputs) {
            Some(text) => text,
            None if path.is_unknown() => path.text(),
            None => Tree::unknown(TEMPLATE_PATH, path.at.clone()).text(),
        };

        let is_al2023 = inputs.key(keys::AMI_TYPE_KEY).str().starts_with("AL2023");
        let pre_nodeadm = inputs.key(PRE_NODEADM);
        if is_al2023 && self.module_bootstraps(inputs) {
            // The module treats the template as a NodeConfig, and puts the other parts around it.
            let entries = [
                ("content", text.into()),
                ("content_type", Tree::string(nodeconfig::CONTENT_TYPE, None)),
            ];
            let mut parts = pre_nodeadm.as_items().to_vec();
            parts.push(Tree::map(entries, path.at.clone()));
            parts.extend_from_slice(inputs.key(POST_NODEADM).as_items());
            UserData::read(&providers::multipart(&parts))
        } else if is_al2023 && pre_nodeadm.is_set() {
            // When EKS bootstraps an AL2023 node, these parts replace the rendered template.
            UserData::read(&providers::multipart(pre_nodeadm.as_items()))
        } else {
            UserData::read(&text)
        }
    }

    /// Renders the file at `user_data_template_path` with the variables that the module passes to
    /// it. Returns `None` if the file is not read, or does not parse.
    fn render_custom_template(&self, inputs: &Tree) -> Option<MappedText> {
        // An import keeps the references of the Terraform root module unresolved, and that includes
        // those to files. The root module is the one that no other module calls.
        let calling_module = self.caller;
        let is_the_root_module = calling_module.caller.is_none();
        if is_the_root_module && calling_module.context.inputs.keeps_references {
            return None;
        }
        let template = paths::read_file(calling_module, inputs.key(TEMPLATE_PATH))?;

        let mut variables = Vec::new();
        for name in [
            PRE_BOOTSTRAP_USER_DATA,
            POST_BOOTSTRAP_USER_DATA,
            BOOTSTRAP_EXTRA_ARGS,
        ] {
            let text = inputs.key(name).text().tagged_with_input(name);
            variables.push((name.to_owned(), Tree::from(text)));
        }
        let switch = Tree::from_json(&self.module_bootstraps(inputs).into(), &None);
        variables.push((BOOTSTRAP_SWITCH.to_owned(), switch));
        // The module passes more variables, such as the cluster's details. An unknown key marks the
        // list as incomplete, so that using one of them is not reported as an error.
        let other_variables = Tree::unknown("the module's values", None);
        variables.push((other_variables.str().to_owned(), other_variables));

        calling_module.render_reporting_foreign_syntax(template, &Tree::map(variables, None))
    }
}

/// Returns placeholder user data for a group whose template cannot be determined. It names the
/// unresolved expression in `ami_type`, `platform` or `enable_bootstrap_user_data`.
fn unknown_user_data(inputs: &Tree) -> UserData {
    let unknown_input = [keys::AMI_TYPE_KEY, keys::PLATFORM, BOOTSTRAP_SWITCH]
        .into_iter()
        .map(|name| inputs.key(name))
        .find(|value| value.is_unknown())
        // This is only a safeguard: the caller comes here when one of the three is unknown.
        .unwrap_or(Tree::NULL);
    unchecked_user_data(unknown_input)
}
