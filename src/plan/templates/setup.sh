# shellcheck shell=bash
# Another process may hold the package manager's lock at first boot.
with_retries() {
  for _ in 1 2 3 4 5 6 7 8 9; do "$@" && return; sleep 5; done
  "$@"
}

ensure_group() {
  getent group "$1" >/dev/null || groupadd -r ${2:+-g "$2"} "$1"
  [ -z "$2" ] || [ "$(getent group "$1" | cut -d: -f3)" = "$2" ] || { echo "The group $1 has another id."; exit 1; }
}

ensure_user() {
  if ! getent passwd "$1" >/dev/null; then
    useradd -M -r --shell /sbin/nologin ${2:+-u "$2"} "${@:3}" "$1"
  elif [ -n "$2" ] && [ "$(id -u "$1")" != "$2" ]; then
    echo "The user $1 has another id."
    exit 1
  elif [ $# -gt 2 ]; then
    usermod "${@:3}" "$1"
  fi
}

unpack_into() {
  mkdir -p "$1"
  if tar -tf "$2" >/dev/null 2>&1; then tar -C "$1" -xf "${@:2}"; else unzip -oq "$2" -d "$1"; fi
}
