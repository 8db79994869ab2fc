#!/bin/bash
deadline=@DEADLINE@
until [ -e @FOLDER@/post.ended ] || [ "$SECONDS" -gt "$deadline" ]; do sleep 1; done
[ -e @FOLDER@/@PROOF@ ] && status=0 || status=@FAILURE@
echo "Signalling status $status. A node that the autoscaler added later is refused, which does no harm."
@SEND@ || true
