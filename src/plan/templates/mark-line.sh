# shellcheck shell=bash
unset BASH_ENV
nodesmith_mark() {
  local frame
  for frame in "${!BASH_LINENO[@]}"; do
    if [ "$BASH_SUBSHELL ${BASH_SOURCE[frame + 1]-}" = "0 $0" ]; then
      echo " at line ${BASH_LINENO[frame]}" >"$0.at$1" || true
      break
    fi
  done
}
exit() {
  { set -- "${1-$?}"; nodesmith_mark "$1"; } 2>/dev/null
  builtin exit "$1"
}
set -E
trap '{ nodesmith_mark $?; } 2>/dev/null' ERR
