#!/bin/bash
set -o pipefail
node_name() {
  pid=$(systemctl show -p MainPID @KUBELET@ | cut -d= -f2)
  tr '\0' '\n' <"/proc/$pid/cmdline" | sed -n 's/^--hostname-override=//p' | tail -n 1 | grep . || uname -n
}
#@GET_NODE@
until get_node "$(node_name)"@READY_CHECK@ >/dev/null; do sleep 5; done
