"""A server that notes each call's `label` in the file `started`, and then answers it."""

import json
import sys

with open("started", "ab", buffering=0) as started:
    for line in sys.stdin:
        request = json.loads(line)
        started.write(request["params"]["arguments"]["label"].encode() + b"\n")
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": []}}), flush=True)
