"""Naming folders in a curve's files, which may be published and so hold no absolute path."""

import os
from pathlib import Path

from stevo_plugin.reporting.paths import without_folders


class Places:
    def __init__(self, working_folder: Path) -> None:
        self._roots = list(dict.fromkeys([working_folder, working_folder.resolve()]))

    def name(self, path: Path) -> str:
        """Its path from the working folder or, outside that, its last two parts."""
        for root in self._roots:
            if path.is_relative_to(root):
                return path.relative_to(root).as_posix()
        return f".../{path.parent.name}/{path.name}"

    def in_message(self, message: object, *folders: Path) -> str:
        """An error's message, with `folders` named as above, and any other absolute path cut short."""
        text = str(message)
        for folder in folders:
            text = text.replace(str(folder), self.name(folder))
        for root in self._roots:
            if root.parent != root:
                text = text.replace(f"{root}{os.sep}", "")
        return without_folders(text)
