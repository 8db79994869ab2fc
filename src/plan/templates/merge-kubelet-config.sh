#!/bin/bash
config=/etc/kubernetes/kubelet/kubelet-config.json
merged=$(jq -s '.[0] * .[1]' "$config" @FOLDER@/kubelet-config.json) && echo "$merged" >"$config"
