"""The ${…} variables of a config file: the environment's, and those that VS Code and Cursor define."""

import os
import re

from tools.mcp.config_file import Section

_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>input|config|command|workspaceFolder):(?!-)(?P<id>[^}]+)"
    r"|(?P<env>env:)?(?P<name>\w+|/)(?::-(?P<default>[^}]*))?)\}"
)


class Variables:
    def __init__(self, section: Section) -> None:
        self.answers: list[str] = []  # What ${input:…} took from the environment. Most are keys.
        self._inputs = section.inputs
        self._predefined = {
            "workspaceFolder": str(section.workspace),
            "workspaceRoot": str(section.workspace),
            "workspaceFolderBasename": section.workspace.name,
            "userHome": os.path.expanduser("~"),  # noqa: PTH111 (Path.home() raises for a user with none.)
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def expand(self, text: str) -> str:
        """Raises ValueError, which says what to set."""
        return _VARIABLE.sub(self._value, text)

    def _value(self, found: re.Match[str]) -> str:
        name = found["name"]
        default = found["default"]
        if found["kind"] == "input":
            return self._input(found["id"])
        if found["kind"]:
            raise ValueError(f"Only an editor knows {found[0]}. Write its value, or use ${{VARIABLE}}.")
        if not found["env"] and name in self._predefined and name not in os.environ:
            return self._predefined[name]
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise ValueError(f"The environment variable {name} is not set.")
        return os.environ[name]

    def _input(self, name: str) -> str:
        """VS Code asks a person for these. A server has nobody to ask."""
        variable = "MCP_INPUT_" + re.sub(r"\W", "_", name).upper()
        if variable in os.environ:
            self.answers.append(os.environ[variable])
            return os.environ[variable]
        if name not in self._inputs:
            raise ValueError(f"Set the environment variable {variable}, which answers ${{input:{name}}}.")
        return self._inputs[name]
