"""One file with all that the checks found. It names no machine and no card, so it can be shared."""

import json
from datetime import datetime, timezone
from pathlib import Path
from typing import Any


class Report:
    def __init__(self, path: Path, system: dict[str, Any]) -> None:
        """What an earlier run left there is kept, so that parts can be run one at a time."""
        self.path = path
        self.document: dict[str, Any] = {"system": system, "checks": {}}
        if path.exists():
            try:
                earlier = json.loads(path.read_text())
                is_of_this_system = earlier["system"] == system
            except (ValueError, KeyError, TypeError):
                is_of_this_system = False
            if not is_of_this_system:
                raise FileExistsError(f"{path} is not a report on this driver, cards and release")
            self.document = earlier
        self.save()

    def add(self, name: str, entry: dict[str, Any]) -> None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.document["checks"][name] = entry | {"at": now}
        self.save()

    def save(self) -> None:
        self.path.write_text(json.dumps(self.document, indent=2) + "\n")
