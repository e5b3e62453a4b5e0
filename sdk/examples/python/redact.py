"""Redacts e-mail addresses in model requests. It uses only the standard library.

[extensions.redact]
command = "python3"
args = ["/path/to/redact.py"]
required = true
"""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

# The look-behind keeps a long word from being scanned again at each letter.
ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")


def initialize(params: Json) -> Json:
    return {
        "protocolVersion": 1,
        "name": "redact",
        "version": "1.0.0",
        "stages": ["pruneContext"],
    }


def prune_context(params: Json) -> Json:
    """This stage sees every message just before it goes to the model."""
    edits = [
        {"index": index, "text": ADDRESS.sub("[address]", message["text"])}
        for index, message in enumerate(params["messages"])
        if "@" in message["text"] and ADDRESS.search(message["text"])
    ]
    return {"edits": edits}


HANDLERS: dict[str, Callable[[Json], Json]] = {
    "initialize": initialize,
    "pruneContext": prune_context,
}


def main() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" not in request:
            # A cancel notification; requests are handled synchronously.
            continue
        response = {"jsonrpc": "2.0", "id": request["id"]}
        if handler := HANDLERS.get(request["method"]):
            response["result"] = handler(request["params"])
        else:
            response["error"] = {"code": -32601, "message": "no such method"}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
