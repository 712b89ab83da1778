"""A server that says what it is told to: the lines in a request's `params.say`.

It keeps every byte that it gets in the file `heard`.
"""

import json
import os
import sys


def act(orders):
    for line in orders.get("say", []):
        sys.stdout.buffer.write(line.encode())
        sys.stdout.buffer.flush()
    if "complain" in orders:
        sys.stderr.write(orders["complain"])
        sys.stderr.flush()
    if "exit" in orders:
        os._exit(orders["exit"])


with open("environment", "w") as environment:
    json.dump(dict(os.environ), environment)
with open("heard", "wb", buffering=0) as heard:
    for line in sys.stdin.buffer:
        heard.write(line)
        try:
            message = json.loads(line)
            params = (message[0] if isinstance(message, list) else message)["params"]
        except (ValueError, KeyError):
            continue
        act(params)
