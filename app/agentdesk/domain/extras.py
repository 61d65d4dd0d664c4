"""The extras: optional sets of Python packages, which are downloaded when the user picks one."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path

from agentdesk.domain.folders import Folders

TOOL_VARIABLE = "AGENTDESK_TOOL"
"""Set in the environment of every process that a tool starts."""


@dataclass(frozen=True, slots=True)
class Extra:
    """One optional download. To add one, add it to `EXTRAS`."""

    name: str
    description: str
    packages: dict[str, str]
    """Each module that it gives, with the requirement that provides it."""
    download_mb: int
    disk_mb: int

    @property
    def size(self) -> str:
        return f"about {self.download_mb} MB to download, {self.disk_mb} MB on disk"

    def folder(self, folders: Folders) -> Path:
        """Where its packages are once installed. Compiled ones suit only one version of Python."""
        return (
            folders.extras / self.name / str(sysconfig.get_config_var("EXT_SUFFIX")).split(".")[1]
        )


_DATA = Extra(
    name="data",
    description="pandas, matplotlib and spreadsheet readers for the python tool",
    packages={
        "pandas": "pandas>=2.2,<4",
        "matplotlib": "matplotlib>=3.9,<4",
        "openpyxl": "openpyxl>=3.1.5,<4",
        "xlrd": "xlrd>=2.0.2,<3",
        "tabulate": "tabulate>=0.9,<1",
        "odf": "odfpy>=1.4.1,<2",
    },
    download_mb=55,
    disk_mb=280,
)
EXTRAS = {extra.name: extra for extra in [_DATA]}
