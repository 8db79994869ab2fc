# shellcheck shell=bash
get_node() {
  config=/var/lib/kubelet/kubeconfig
  server=$(awk '$1 == "server:" { print $2 }' "$config")
  token=$(awk '$1 == "command:" { c = $2 } $1 == "-" && $2 !~ /:$/ { a = a " " $2 } END { print c a }' "$config" |
    xargs timeout 30 | jq -r .status.token) &&
    curl -fsS -m 10 --cacert /etc/kubernetes/pki/ca.crt -H @- "$server/api/v1/nodes/$1" <<<"Authorization: Bearer $token"
}
