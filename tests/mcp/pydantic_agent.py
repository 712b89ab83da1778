"""A pydantic-ai agent whose model calls one tool, and prints what it is shown of the result.

Usage: pydantic_agent.py TOOL ARGUMENTS COMMAND…
"""

import json
import os
import sys

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

tool, arguments, command, *rest = sys.argv[1:]


def script(messages, _):
    if len(messages) == 1:
        return ModelResponse(parts=[ToolCallPart(tool, arguments)])
    shown = messages[-1].parts[0]
    return ModelResponse(parts=[TextPart(json.dumps({"kind": shown.part_kind, "value": shown.content}))])


server = StdioTransport(command, rest, env=dict(os.environ), keep_alive=False)
agent = Agent(FunctionModel(script), toolsets=[MCPToolset(server, init_timeout=300)])
print(agent.run_sync("Go.").output)
