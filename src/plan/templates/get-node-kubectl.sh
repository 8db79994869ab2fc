# shellcheck shell=bash
get_node() {
  kubectl --kubeconfig /var/lib/kubelet/kubeconfig --request-timeout 30s get node "$1" -o json
}
