#!/bin/bash
curl -fsS --retry 5 -o /usr/local/bin/agent "$AGENT_URL/linux-$(uname -m)"
chmod +x /usr/local/bin/agent
