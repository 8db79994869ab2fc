#!/bin/bash
deadline=@DEADLINE@
until [ -e @FOLDER@/post.ended ] || [ "$SECONDS" -gt "$deadline" ]; do sleep 1; done
[ -e @FOLDER@/@SUCCESS_FILE@ ] && status=0 || status=@STATUS_ON_FAILURE@
echo "Signalling status $status. A node that the autoscaler added later is refused, which does no harm."
@SEND_SIGNAL@ || true
