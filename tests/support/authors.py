"""An author's folder, with the files that docs/writing-tools.md shows."""

import re

from chatapp.environment import ROOT

PAGE = (ROOT / "docs/writing-tools.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
