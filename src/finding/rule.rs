//! Rule ids. Scripts depend on them: add to this table, and rename nothing.

crate::syntax::choices! {
    pub enum Rule {
        Syntax = "syntax", "The file does not parse",
            "The preset is not valid TOML. Fix the line shown.";
        UnknownKey = "unknown-key", "A key that nothing reads",
            "The node would ignore the key or refuse to boot. Fix the spelling, or list a key that is newer than nodesmith in `bootstrap.allow-unknown`.";
        InvalidValue = "invalid-value", "A value of the wrong form",
            "The message says what the key takes.";
        MissingValue = "missing-value", "A value that the export needs",
            "Set it, load it with `--cluster-file`, or choose a target that looks it up.";
        UnreadableFile = "unreadable-file", "A script file cannot be used",
            "The path is relative to the preset, and must stay in its repository unless `--allow-outside` is given.";
        InvalidLabel = "invalid-label", "A label that breaks the syntax",
            "The kubelet exits at start. Use letters, digits, `-`, `_` and `.`, at most 63 of them.";
        ReservedLabel = "reserved-label", "A label that a node may not give itself",
            "The kubelet exits at start. Use a prefix of your own, or `node.kubernetes.io/`.";
        InvalidTaint = "invalid-taint", "A taint that breaks the syntax",
            "The kubelet exits at start. Write `key=value:Effect`, each key and effect once.";
        InvalidArgument = "invalid-argument", "An argument that the kubelet or the bootstrap does not take",
            "The program exits or ignores it. Write `--name=value` with a name that it knows.";
        RemovedFlag = "removed-flag", "A kubelet flag that this version no longer has",
            "The kubelet exits at start. Remove the flag.";
        OwnedFlag = "owned-flag", "A kubelet flag that the AMI sets",
            "Yours replaces the AMI's, on every node of the group. Remove it unless that is the aim.";
        UnsafeValue = "unsafe-value", "A value that would not survive the node's quoting",
            "It would reach the kubelet changed. Move the setting to `bootstrap.kubelet-config`.";
        Overridden = "overridden", "One setting given twice",
            "The message names the winner. Remove the other.";
        Conflict = "conflict", "Two values that cannot both hold",
            "Change one of the two.";
        Unsupported = "unsupported", "Something that this OS, mode or target cannot do",
            "The help names the nearest thing that works.";
        UpToYou = "up-to-you", "A setting that the export cannot hold",
            "Set it where the message says, or choose a target that carries it.";
        Unused = "unused", "A field that changes nothing here",
            "The message says why. Remove it, or leave it for another target.";
        Unrouted = "unrouted", "A field that the export lost",
            "A fault in nodesmith, which refuses to drop the field in silence. Please report it.";
        OsVersion = "os-version", "An OS that does not fit the Kubernetes version, or is out of support",
            "Choose another release or OS.";
        AmiTooOld = "ami-too-old", "A feature that the pinned AMI lacks",
            "Raise `group.ami-release`, or drop the feature.";
        VersionUnknown = "version-unknown", "Version rules were not applied",
            "Set `cluster.kubernetes` to have flags and AMIs checked against it.";
        InstanceMismatch = "instance-mismatch", "An instance type that does not fit the AMI",
            "Use one architecture and one kind of accelerator in a group.";
        UnknownInstanceType = "unknown-instance-type", "An instance type that is not in the table",
            "Check the spelling. A type newer than nodesmith still works, unchecked.";
        TooManyPods = "too-many-pods", "More pods than the instance has addresses",
            "The extra pods stay in ContainerCreating. Lower `max-pods`, or turn on prefix delegation.";
        DnsAddress = "dns-address", "A DNS address that is guessed or out of range",
            "The node joins and its pods cannot resolve names. Set `cluster.service-cidr`, or check `cluster-dns-ip`.";
        Reboot = "reboot", "A reboot before the join",
            "User data does not resume after a reboot. Bake the change into the AMI, or reboot from `post`.";
        SecondBootstrap = "second-bootstrap", "Commands that bootstrap the node or start the kubelet",
            "The bootstrap already runs once, after `pre`. Move its arguments to the `bootstrap` table.";
        NotOnHost = "not-on-host", "A command that cannot reach a Bottlerocket host",
            "Commands run in a container. Use `apiclient`, or paths under `/.bottlerocket/rootfs`.";
        WrongShell = "wrong-shell", "Commands written for another shell",
            "Linux nodes run bash, and Windows nodes run Windows PowerShell 5.1.";
        Secret = "secret", "Text that looks like a secret",
            "Anyone who can describe the instance or its launch template can read user data. Fetch the secret at boot.";
        Encoded = "encoded", "Text that travels encoded",
            "It arrives byte for byte. Remove the character named to keep the export readable.";
        TooLarge = "too-large", "User data at or over 16,384 bytes",
            "EC2 refuses more. Shorten the largest pieces, or fetch them at boot.";
        Advice = "advice", "Something to know",
            "Nothing is wrong.";
    }
}
