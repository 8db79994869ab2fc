# shellcheck shell=bash
# Our keys replace or join those of the AMI's template, table by table.
merged=$(awk '
  function name(line) { sub(/=.*/, "", line); gsub(/[ \t"\047]/, "", line); return line }
  FNR == 1 { table = ""; if (NR > 1) printf "%s", ours[""] }
  /^[ \t]*\[/ { table = name($0) }
  NR == FNR && /^\[/ { header[++count] = $0; next }
  NR == FNR { if (NF) { ours[table] = ours[table] $0 "\n"; set[table, name($0)] }; next }
  /^[ \t]*\[/ { print; printf "%s", ours[table]; seen[table]; next }
  !((table, name($0)) in set)
  END { for (i = 1; i <= count; i++) if (!(name(header[i]) in seen)) printf "%s\n%s", header[i], ours[name(header[i])] }
' @FOLDER@/containerd.toml @TEMPLATE@)
echo "$merged" >@TEMPLATE@
