# Records docs/demo.gif. From the project's root, after `cargo build --release`:
#   xvfb-run vhs demo.tape
# The X server gives the wizard a clipboard that can confirm the copy.
Output docs/demo.gif
Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 16
Set Width 1300
Set Height 680
Set Padding 16
Set Framerate 15
Set TypingSpeed 40ms
Set CursorBlink false

Hide
Type `export PATH="$PWD/target/release:$PATH" NODESMITH_HOME=$(mktemp -d) NODESMITH_THEME=dark`
Enter
Type `clear && nodesmith`
Enter
Sleep 1s
Enter
Sleep 300ms
Show

# eksctl, AL2023, and a managed group.
Sleep 1.2s
Enter
Sleep 700ms
Enter
Sleep 700ms
Enter
Sleep 400ms

# The cluster and the group.
Type "prod"
Enter
Type "eu-west-1"
Enter
Type "1.33"
Enter@150ms 2
Type "m6i.large"
Sleep 300ms
Enter@150ms 2

# A label.
Type "team=data"
Sleep 600ms
Enter@120ms 4

# A command appears in the preview.
Type "mkdir -p /srv/scratch"
Sleep 1.2s

# A mistake is caught, and mended.
Enter
Type "reboot"
Sleep 3s
Backspace@50ms 7
Sleep 700ms
Escape
Sleep 200ms
Enter
Type "logger joined the cluster"
Sleep 1.2s
Escape
Sleep 200ms

# The review, and the copy.
Enter@300ms 3
Sleep 1.2s
Enter
Sleep 2.5s
