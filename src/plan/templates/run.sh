#!/bin/bash
#@SETUP@
echo "$(date -u +%FT%TZ) $1 starts"
(
  case $1 in
#@CASES@
  esac
) </dev/null
status=$?
echo "$(date -u +%FT%TZ) $1 ends with status $status"
[ "$status" = 0 ] || echo "nodesmith: $1 failed with status $status (124 is a time-out); see @LOG@" | tee /dev/console
exit "$status"
