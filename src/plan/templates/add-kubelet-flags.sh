# shellcheck shell=bash
# shellcheck disable=SC2016
sed -i --follow-symlinks 's|KUBELET_EXTRA_ARGS=$2|KUBELET_EXTRA_ARGS="$2 $(cat @FOLDER@/kubelet-flags)"|' /etc/eks/bootstrap.sh
if ! grep -q kubelet-flags /etc/eks/bootstrap.sh; then
  echo "nodesmith: this AMI's bootstrap.sh has no place for your kubelet flags" | tee /dev/console
  exit 1
fi
