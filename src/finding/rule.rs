//! Rule ids. Scripts depend on them: add to this table, and rename nothing.

super::choices! {
    pub enum Rule {
        Syntax = "syntax", "The file does not parse",
            "Nothing can read it. Fix the line shown.";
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
        HiddenFailure = "hidden-failure", "A line that looks harmless, and fails under `stop`",
            "The stage fails, and after `pre` the node does not join. Remove a stray marker; write a last test as `if`.";
        Secret = "secret", "Text that looks like a secret",
            "Anyone who can describe the instance or its launch template can read user data. Fetch the secret at boot.";
        Encoded = "encoded", "Text that travels encoded",
            "It arrives byte for byte. Remove the character named to keep the export readable.";
        TooLarge = "too-large", "User data at or over 16,384 bytes",
            "EC2 refuses more. Shorten the largest pieces, or fetch them at boot.";
        DroppedInput = "dropped-input", "An input that the tool in between drops",
            "It never reaches the node. The help names the input that does.";
        WrongOrder = "wrong-order", "Commands that run at another time than their place suggests",
            "They run too early or too late. `explain` shows the real order, and `import` puts them in a stage.";
        Deadlock = "deadlock", "A script that waits for something that waits for the script",
            "The node never joins. Run the commands from a unit or task, as the `post` stage does.";
        SettingLost = "setting-lost", "A change that the bootstrap undoes or never sees",
            "The node runs without it. The help names a way that holds.";
        WrongFormat = "wrong-format", "User data written for another OS",
            "The node cannot read it. Use the OS's own format, or `migrate`.";
        MissingWrapper = "missing-wrapper", "User data without its MIME, shebang, tags or base64",
            "It is refused, or nothing runs. Add what the message names.";
        MimeStructure = "mime-structure", "A broken MIME document",
            "cloud-init skips parts, and nodeadm refuses the whole. Keep an empty line after all headers, and one boundary.";
        NonAscii = "non-ascii", "A character that does not survive MIME or the launch agent",
            "cloud-init drops or changes the script. Use ASCII, or encode the text.";
        NoBootstrap = "no-bootstrap", "Nothing joins the node to the cluster",
            "EKS adds a bootstrap only in a managed group with no AMI id. Add the call, or the cluster's details.";
        SplitArguments = "split-arguments", "A command that quoting or a newline cuts in two",
            "The second half is lost. Quote the flags as one word, and end each line but the last with a backslash.";
        Al2Idiom = "al2-idiom", "A file or script of AL2, used on AL2023",
            "It is not there, or nothing reads it. Use a NodeConfig, or `migrate`.";
        Unexpanded = "unexpanded", "A variable where nothing expands it, or where the wrong program does",
            "The node gets the text itself. Write the value from a script, or escape it.";
        HostDamage = "host-damage", "A change that breaks what the AMI prepared",
            "The node is unusable, now or after an AMI release. The help names the safe way.";
        UnstableBytes = "unstable-bytes", "User data that differs at every plan",
            "Every apply replaces the nodes. Remove the time or the random value.";
        ShellSyntax = "shell-syntax", "A script that bash cannot read",
            "It stops at that line. Close what is open. `check` finds a heredoc that never ends by itself, and asks bash about the rest under `--syntax`.";
        Unresolved = "unresolved", "Something that cannot be known from the file",
            "It was not checked. To see it all, check the launch template that the tool made.";
        Undecided = "undecided", "A verdict that depends on the OS or the AMI mode",
            "The file does not show them. Pass `--os` and `--ami-mode`.";
        Rewritten = "rewritten", "Text that an import or a migration changed",
            "The message says what it became.";
        NeedsYou = "needs-you", "Text that an import or a migration could not carry over",
            "It is kept as a comment in the preset. Rewrite it, or delete it.";
        NotChecked = "not-checked", "Something that was met and not judged",
            "No finding about it means nothing. The message names the limit or the cause.";
        Advice = "advice", "Something to know",
            "Nothing is wrong.";
    }
}
