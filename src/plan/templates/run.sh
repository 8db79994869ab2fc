#!/bin/bash
#@PREAMBLE@
#@PREPARE_LINE_NUMBER@
echo "$(date -u +%FT%TZ) $1 starts"
(
  case $1 in
#@CASES@
  esac
) </dev/null
status=$?
#@SHOW_LOG_TAIL@
echo "$(date -u +%FT%TZ) $1 ends with status $status"
[ "$status" = 0 ] || echo "nodesmith: $1 failed with status $status@AT_LINE_PHRASE@ (124 is a time-out); see @LOG_NAME@" | tee @TEE_OPTION@/dev/console
exit "$status"
