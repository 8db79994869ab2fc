# shellcheck shell=bash
getent passwd @NAME@ >/dev/null || useradd --create-home --shell /bin/bash @NAME@
ssh=$(getent passwd @NAME@ | cut -d: -f6)/.ssh
mkdir -p "$ssh"
printf '%s\n' \
  @KEYS@ >>"$ssh/authorized_keys"
chown -R @NAME@: "$ssh"
chmod -R go= "$ssh"
