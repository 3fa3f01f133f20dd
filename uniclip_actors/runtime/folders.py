"""Where one device keeps its things."""

import os
from pathlib import Path
from typing import NamedTuple

APPLICATION = "uniclip"
HOME_VARIABLE = "UNICLIP_HOME"


class Folders(NamedTuple):
    home: Path | None
    """One folder for everything. With none, the platform's usual folders are used."""
    profile: str = "default"

    @classmethod
    def find(cls, home: str | Path | None = None, profile: str = "default") -> "Folders":
        """With no `home`, `UNICLIP_HOME` decides."""
        home = home or os.environ.get(HOME_VARIABLE)
        # pathlib's own methods would raise on an unknown `~user`, and on a loop of links.
        return cls(Path(os.path.realpath(os.path.expanduser(home))) if home else None, profile)  # noqa: PTH111

    @property
    def data(self) -> Path:
        return self._folder("data", "user_data_path")

    @property
    def cache(self) -> Path:
        return self._folder("cache", "user_cache_path")

    @property
    def logs(self) -> Path:
        return self._folder("logs", "user_log_path")

    @property
    def socket(self) -> Path:
        """Not in the session's runtime folder, which cron and ssh may not know of."""
        return self.beside_profile("socket")

    def beside_profile(self, suffix: str) -> Path:
        """Names a host's own file. The profile's folder is the engine's alone."""
        return self.data / f"{self.profile}.{suffix}"

    def _folder(self, in_home: str, on_platform: str) -> Path:
        if self.home:
            return self.home / in_home
        from platformdirs import PlatformDirs

        folder: Path = getattr(PlatformDirs(APPLICATION, appauthor=False), on_platform)
        return folder
