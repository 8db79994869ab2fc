#!/bin/bash
# As far as it matters here, this behaves as the AMIs' script does: the last of a repeated option
# wins, some keys of the config are overwritten, and it returns before the node has registered.
set -eu
while [ $# -gt 0 ]; do
  case $1 in
    --kubelet-extra-args) KUBELET_EXTRA_ARGS=$2 ;;
    --dns-cluster-ip) dns=$2 ;;
    --*) echo "$1 $2" >>/record/options ;;
    *) name=${name:-$1} && shift && continue ;;
  esac
  shift 2
done
KUBELET_EXTRA_ARGS="${KUBELET_EXTRA_ARGS:-}"
event bootstrap
printenv NO_PROXY >/record/bootstrap-no-proxy || true
write-kubeconfig /usr/local/bin/aws-iam-authenticator token -i "$name"

unit=kubelet.service template=/etc/eks/containerd/containerd-config.toml
if [ "$(cat /etc/system)" = ubuntu ]; then
  unit=snap.kubelet-eks.daemon.service template=/usr/local/share/eks/containerd-config.toml
fi
mkdir -p /etc/kubernetes/kubelet /etc/containerd
jq --arg dns "${dns:-guessed}" '.clusterDNS = [$dns]' /etc/eks/kubelet-defaults.json \
  >/etc/kubernetes/kubelet/kubelet-config.json
if [ -e "$template" ]; then cp "$template" /etc/containerd/config.toml; fi
mkdir -p "/etc/systemd/system/$unit.d"
printf "[Service]\nEnvironment='KUBELET_EXTRA_ARGS=%s'\n" "${KUBELET_EXTRA_ARGS:-}" \
  >"/etc/systemd/system/$unit.d/30-extra-args.conf"
systemctl daemon-reload
systemctl enable "$unit"
systemctl start "$unit"
