"""The real server, started on tools that it must refuse."""

import pytest

PAYMENTS = '''
from tools import tool

@tool({options})
def pay(amount: int) -> str:
    """Pay an invoice."""
    return "Paid"
'''
FROM_CODE = {
    "input_schema": {"type": "object", "properties": {"amount": {"type": "integer"}}},
    "allowed_callers": ["code_execution_20260120"],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("needs_approval=lambda total: total > 500", 'its rule takes "total"'),
        (f"schema={FROM_CODE}", 'remove "allowed_callers"'),
    ],
    ids=["a rule for approval", "allowed_callers"],
)
def test_the_server_does_not_start_and_names_the_tool_and_the_option(process, options, cause):
    (process.home / "payments.py").write_text(PAYMENTS.format(options=options))
    process.environment["TOOLTRAIL_TOOLS"] = str(process.home / "payments.py")
    ended = process.run("serve", "--port", "0")
    assert ended.returncode == 1
    assert f'payments.py: Tool "pay": {cause}' in ended.stderr
    assert "Traceback" not in ended.stderr
    assert "http://" not in ended.stdout
