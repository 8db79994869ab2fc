use super::{Verdict, verdict_between_exports};
use crate::eks::AmiMode::{self, Custom, Managed, SelfManaged};
use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{complete, with};
use crate::preset::Key;
use crate::tools::updates::Effect::{
    self, InPlace, NewNodesOnly, ReplacesGroup, RollsNodes, Unknown,
};

type ChangedFields<'a> = &'a [(Key, &'a str)];

const SIZES: ChangedFields = &[
    (Key::MinSize, "1"),
    (Key::DesiredSize, "3"),
    (Key::MaxSize, "4"),
];

/// Exports a valid AL2023 preset before and after setting the fields in `change`, and returns the
/// effect of that change on running nodes.
fn verdict(target: Target, mode: AmiMode, change: ChangedFields) -> Verdict {
    let before = with(&complete((Os::Al2023, mode), target), SIZES);
    let old = export(&before);
    let new = export(&with(&before, change));
    assert!(!new.has_errors(), "{target} {change:?}: {:?}", new.findings);

    verdict_between_exports(&old.text, &new)
}

struct ToolEffects {
    target: Target,
    mode: AmiMode,
    /// Each effect belongs to the change at the same position in the test's list.
    effects: [Effect; 9],
}

#[test]
fn common_preset_changes_have_the_expected_effect_in_each_tool() {
    use Target::*;
    let changes = [
        (Key::Pre, "date"),
        (Key::InstanceTypes, "m7i.large"),
        (Key::CapacityType, "spot"),
        (Key::Subnets, "subnet-0a, subnet-0b"),
        (Key::GroupName, "other"),
        (Key::MaxSize, "9"),
        (Key::Labels, "a=b"),
        (Key::DiskSize, "99"),
        (Key::Description, "Other"),
    ];

    #[rustfmt::skip]
    let cases = [
        ToolEffects { target: Terraform, mode: Managed, effects: [
            RollsNodes, ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, InPlace, InPlace, RollsNodes, InPlace,
        ] },
        ToolEffects { target: TerraformAwsEks, mode: Managed, effects: [
            RollsNodes, ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, InPlace, InPlace, RollsNodes, InPlace,
        ] },
        ToolEffects { target: Cloudformation, mode: Managed, effects: [
            RollsNodes, ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, InPlace, InPlace, RollsNodes, InPlace,
        ] },
        ToolEffects { target: Cloudposse, mode: Managed, effects: [
            ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, InPlace, InPlace, ReplacesGroup, InPlace,
        ] },
        ToolEffects { target: Eksctl, mode: Managed, effects: [
            ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, ReplacesGroup, InPlace, InPlace, ReplacesGroup, InPlace,
        ] },
        ToolEffects { target: Terraform, mode: SelfManaged, effects: [
            NewNodesOnly, NewNodesOnly, NewNodesOnly, NewNodesOnly, ReplacesGroup, InPlace, NewNodesOnly, NewNodesOnly, InPlace,
        ] },
        ToolEffects { target: TerraformAwsEks, mode: SelfManaged, effects: [
            NewNodesOnly, NewNodesOnly, NewNodesOnly, NewNodesOnly, ReplacesGroup, InPlace, NewNodesOnly, NewNodesOnly, InPlace,
        ] },
        ToolEffects { target: InstanceManager, mode: SelfManaged, effects: [
            RollsNodes, RollsNodes, RollsNodes, NewNodesOnly, ReplacesGroup, InPlace, RollsNodes, RollsNodes, InPlace,
        ] },
        ToolEffects { target: Karpenter, mode: SelfManaged, effects: [
            RollsNodes, RollsNodes, RollsNodes, RollsNodes, ReplacesGroup, InPlace, RollsNodes, RollsNodes, InPlace,
        ] },
    ];

    for ToolEffects {
        target,
        mode,
        effects,
    } in cases
    {
        let actual = changes.map(|change| verdict(target, mode, &[change]).effect);
        assert_eq!(actual, effects, "{target} {mode}");
    }
}

struct EffectCase {
    target: Target,
    mode: AmiMode,
    change: ChangedFields<'static>,
    effect: Effect,
    /// The verdict's reason has to contain these words.
    says: &'static str,
}

/// Makes a test case: with this tool and AMI mode, setting the fields in `change` must have
/// `effect`.
const fn case(
    target: Target,
    mode: AmiMode,
    change: ChangedFields<'static>,
    effect: Effect,
) -> EffectCase {
    EffectCase {
        target,
        mode,
        change,
        effect,
        says: "",
    }
}

impl EffectCase {
    /// Also requires the explanation of the effect to contain the text `says`.
    const fn saying(self, says: &'static str) -> Self {
        Self { says, ..self }
    }
}

const SERVICE_CIDR: ChangedFields = &[(Key::ServiceCidr, "10.99.0.0/16")];
const SCRIPT: ChangedFields = &[(Key::Pre, "date")];
const ROLE: ChangedFields = &[(Key::Role, "arn:aws:iam::111122223333:role/other")];
const NO_ACCESS_ENTRY: ChangedFields = &[(Key::AccessEntry, "false")];
const POLICY: ChangedFields = &[(Key::Policies, "AmazonS3ReadOnlyAccess")];
const VERSION: ChangedFields = &[(Key::Kubernetes, "1.33")];
const RELEASE: ChangedFields = &[(Key::AmiRelease, "1.32.9-20251103")];
const HIGHER_MAXIMUM: ChangedFields = &[(Key::MaxSize, "9")];
const FEWER_DESIRED: ChangedFields = &[(Key::DesiredSize, "1")];
const SCRIPT_AND_SIZE: ChangedFields = &[(Key::Pre, "date"), (Key::MaxSize, "9")];

/// Returns the cases in which the effect of a preset change, or its explanation, depends on the
/// tool.
fn special_cases() -> Vec<EffectCase> {
    use Target::*;

    vec![
        case(TerraformAwsEks, Custom, SERVICE_CIDR, RollsNodes),
        case(TerraformAwsEks, Managed, SERVICE_CIDR, InPlace),
        case(
            Terraform,
            Managed,
            &[(Key::Os, "bottlerocket")],
            ReplacesGroup,
        ),
        case(Terraform, Custom, &[(Key::AmiId, "ami-0999")], RollsNodes),
        case(Cloudformation, SelfManaged, SCRIPT, RollsNodes),
        case(UserData, SelfManaged, SCRIPT, NewNodesOnly),
        // These cases change the nodes' role.
        case(Terraform, Managed, ROLE, ReplacesGroup),
        case(TerraformAwsEks, Managed, ROLE, ReplacesGroup),
        case(Terraform, Managed, POLICY, InPlace),
        case(Cloudformation, Managed, POLICY, InPlace),
        case(Cloudformation, SelfManaged, ROLE, RollsNodes).saying("deletes AccessEntry"),
        case(Cloudformation, SelfManaged, NO_ACCESS_ENTRY, Unknown).saying("lose their access"),
        case(Terraform, SelfManaged, ROLE, Unknown).saying("lose their access"),
        case(Terraform, SelfManaged, NO_ACCESS_ENTRY, Unknown).saying("aws_eks_access_entry"),
        case(TerraformAwsEks, SelfManaged, ROLE, Unknown).saying("lose their access"),
        // These cases are about the AMI.
        case(Terraform, Managed, VERSION, RollsNodes),
        case(Terraform, Managed, RELEASE, RollsNodes),
        case(Terraform, SelfManaged, RELEASE, NewNodesOnly),
        case(Cloudposse, Managed, VERSION, RollsNodes),
        case(Cloudposse, Managed, RELEASE, RollsNodes),
        case(Eksctl, Managed, VERSION, RollsNodes).saying("eksctl upgrade nodegroup"),
        case(Cloudformation, SelfManaged, VERSION, RollsNodes),
        case(Cloudformation, SelfManaged, RELEASE, RollsNodes),
        case(Cloudformation, SelfManaged, HIGHER_MAXIMUM, InPlace).saying("AMI is not pinned"),
        // These cases change sizes and taints.
        case(Cloudformation, Managed, FEWER_DESIRED, Unknown).saying("terminated"),
        case(Terraform, Managed, &[(Key::MaxSize, "3")], Unknown).saying("terminated"),
        case(TerraformAwsEks, Managed, FEWER_DESIRED, InPlace).saying("ignores a new desired size"),
        case(Cloudposse, Managed, FEWER_DESIRED, InPlace).saying("ignores a new desired size"),
        case(
            Terraform,
            Managed,
            &[(Key::Taints, "a=b:NoExecute")],
            Unknown,
        )
        .saying("evicts"),
        case(
            Terraform,
            Managed,
            &[(Key::Taints, "a=b:NoSchedule")],
            InPlace,
        ),
        // CloudFormation fails on these updates.
        case(
            Cloudformation,
            Managed,
            &[(Key::InstanceTypes, "m7i.large")],
            ReplacesGroup,
        )
        .saying("change `group.name` too"),
        case(Cloudformation, Managed, SCRIPT_AND_SIZE, RollsNodes).saying("separately"),
        // Karpenter has rules of its own.
        case(
            Karpenter,
            Managed,
            &[(Key::InstanceTypes, "m6id.large, m7i.large")],
            NewNodesOnly,
        ),
        case(
            Karpenter,
            Managed,
            &[(Key::GroupName, "other")],
            ReplacesGroup,
        )
        .saying("until you delete it"),
        // nodesmith does not know this key.
        case(
            TerraformAwsEks,
            Managed,
            &[(Key::ModuleExtra, "enable_efa_support = true")],
            Unknown,
        )
        .saying("`enable_efa_support`"),
    ]
}

#[test]
fn tool_specific_changes_have_the_expected_effect_and_reason() {
    for EffectCase {
        target,
        mode,
        change,
        effect,
        says,
    } in special_cases()
    {
        let actual = verdict(target, mode, change);
        assert!(
            actual.effect == effect && actual.reason.contains(says),
            "{target} {mode} {change:?}: {actual:?}"
        );
    }
}

/// An existing stack keeps its old parameter values, so the suggested command has to pass `AmiId`
/// for a new Kubernetes version to take effect.
#[test]
fn the_cloudformation_deploy_command_passes_the_ami_parameter() {
    let stack = complete((Os::Al2023, SelfManaged), Target::Cloudformation);
    let export = export(&with(&stack, &[(Key::Kubernetes, "1.33")]));

    let command = export.apply_instructions().commands.remove(0);
    assert!(
        command.contains("AmiId=/aws/service/eks/optimized-ami/1.33/"),
        "{command}"
    );
}

#[test]
fn a_reason_names_the_command_that_applies_the_file() {
    // Renaming a group replaces it, and adding a script (`SCRIPT`) changes its user data.
    let rename: ChangedFields = &[(Key::GroupName, "other")];
    let reason = |target, change| verdict(target, Managed, change).reason;

    assert!(reason(Target::Terraform, rename).contains("`terraform apply` will destroy"));
    assert!(reason(Target::Cloudformation, SCRIPT).contains("`aws cloudformation deploy`"));
    assert!(reason(Target::Karpenter, SCRIPT).contains("`kubectl apply`"));
    // Any tool may apply raw user data.
    assert!(!reason(Target::UserData, SCRIPT).contains("terraform"));
}
