"""The tool loop."""

from collections.abc import Callable

from chatapp.claude.client import ModelApi
from chatapp.runs import steps
from chatapp.runs.lease import Lease
from chatapp.runs.model_step import call_model
from chatapp.runs.tool_pool import ToolPool
from chatapp.toolbox.options import Options


async def drive(lease: Lease, api_for: Callable[[Options], ModelApi], tools: ToolPool) -> None:
    """Work on a run until it ends, waits for a person, or the server shuts down."""
    step = lease.claim.first_step or await tools.write(steps.advance)
    while not step.leaves:
        if step.request:
            step = await call_model(lease, api_for(step.request.options), tools, step.request)
        else:
            await tools.wait(until=step.wake_at)
            step = await tools.write(steps.advance)
