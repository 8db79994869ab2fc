# shellcheck shell=bash
from_ssm() {
  local ssm_reply
  ssm_reply=$(aws ssm get-parameter @REGION@--with-decryption --output json --name "$2") || exit
  IFS= read -rd '' "$1" < <(jq -j .Parameter.Value <<<"$ssm_reply")
  export "${1?}"
}
