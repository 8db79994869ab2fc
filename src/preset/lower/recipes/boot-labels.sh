# shellcheck shell=bash
imds() {
  local token
  token=$(curl -fsS -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' http://169.254.169.254/latest/api/token)
  curl -fsS -H "X-aws-ec2-metadata-token: $token" "http://169.254.169.254/latest/meta-data/$1"
}
export -f imds
add_label() {
  value=$(bash -e -o pipefail -c "$2")
  if [[ ! $value =~ ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$ ]]; then
    echo "The label $1 came out as '$value', on which the kubelet would exit."
    exit 1
  fi
  labels=${labels:+$labels,}$1=$value
}
labels=
@LABELS@
