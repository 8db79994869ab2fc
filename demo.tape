# Records docs/demo.gif. From the project's root, after `cargo build --release`:
#   vhs demo.tape
Output docs/demo.gif
Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 15
Set Width 1320
Set Height 760
Set Padding 16
Set Framerate 12
Set TypingSpeed 45ms
Set CursorBlink false

Hide
Type `export PATH="$PWD/target/release:$PATH" NODESMITH_HOME=/tmp/nodesmith-demo NODESMITH_THEME=dark`
Enter
Type `rm -rf "$NODESMITH_HOME" && mkdir "$NODESMITH_HOME" && cp tests/fixtures/describe-cluster.json "$NODESMITH_HOME/cluster.json" && cd "$NODESMITH_HOME" && clear && nodesmith`
Enter
Sleep 1s
Show
Sleep 2s

# A new preset: AL2023, in a managed group.
Enter
Sleep 1.5s
Enter
Sleep 2s
Enter
Sleep 1s

# The cluster, from describe-cluster output.
Enter
Sleep 1s
Enter
Sleep 1.5s

# Options. The kubelet would refuse this label, and the wizard says so at once.
Type "4"
Enter
Type "25"
Enter
Sleep 1s
Down 2
Enter
Type "node-role.kubernetes.io/data=true"
Sleep 3s
Ctrl+U
Type "team=data"
Escape
Sleep 300ms
Type "t"
Type "t"
Sleep 1.5s

# Commands before the kubelet, and after the join.
Type "5"
Enter
Type "mkdir -p /srv/scratch"
Sleep 1.5s
Escape
Sleep 300ms
Down
Enter
Type "ctr -n k8s.io images pull public.ecr.aws/docker/library/alpine:3"
Sleep 2.5s
Escape
Sleep 300ms

# A recipe in place of a script.
Type "6a"
Sleep 1.5s
Type "kernel"
Enter
Type "vm.max_map_count=262144"
Sleep 2s
Escape
Sleep 300ms

# The same preset as Terraform, then saved.
Type "7"
Sleep 1s
Down
Enter
Sleep 2.5s
Type "s"
Sleep 1s
Enter
Sleep 3s
