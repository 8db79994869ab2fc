#!/bin/bash
#@SETUP@
#@BEFORE@
echo "$(date -u +%FT%TZ) $1 starts"
(
  case $1 in
#@CASES@
  esac
) </dev/null
status=$?
#@AFTER@
echo "$(date -u +%FT%TZ) $1 ends with status $status"
[ "$status" = 0 ] || echo "nodesmith: $1 failed with status $status@PLACE@ (124 is a time-out); see @LOG@" | tee @APPEND@/dev/console
exit "$status"
