"""The files that are likely to hold secrets: telling them by name, and finding a workspace's."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_FOLDER = re.compile(
    r"""(?ix) (?:^|/) (?:
        \.(?:ssh|gnupg|aws|azure|kube|docker|password-store|secrets?|envs)(?:/|$)
      | (?:secrets?|credentials|\.config/(?:gcloud|gh|rclone))/ | \.git/config[^/]*$
    )"""
)
_DATA = r"\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|txt|csv|properties|xml|plist|edn)"
_SCRIPT = r"\.(?:py|[cm]?[jt]s|rb|php|exs|lua|nix|r|h|ps1)"
_NAME = re.compile(
    rf"""(?ix)
        \.(?:env|envrc|flaskenv|dev\.vars)(?:[._-].*)?(?<!\.d\.ts) | .+\.env(?:{_DATA})?
      | (?:.+\.)?env[._-](?:local|dev|development|prod|production|stage|staging|test)
      | _netrc | pgpass\.conf | rclone\.conf | \.[a-z]+_history
      | \.(?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|dockercfg
            |terraformrc|vault[_-](?:token|pass(?:word)?)|authinfo)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)? | [^.]+[_-](?:rsa|ed25519)(?:_key)?
      | .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|ovpn|tfstate|secrets?)
      | .*\.tfvars(?:\.json)? | (?:.*[._-])?kube[_-]?config(?:[_-][^.]*)?(?:{_DATA})?
      | (?:.*[._-])?(?:secrets?|credentials?|creds|passwords?|api[_-]?keys?|service[_-]?account)
        (?:[._-].*)?{_DATA}
      | (?:.*\.)?secrets?(?:[._-](?:local|dev|prod|production|settings|keys?))?(?:{_SCRIPT}|\.sh)
      | local_settings\.py | wp-config\.php | local\.settings\.json | key(?:store)?\.properties
      | \.?(?:secrets?|credentials|token) | (?:auth|token|\.?mcp(?:_config)?)\.json
      | claude_desktop_config\.json
    """
)
_CODE = re.compile(rf"(?i)(?:{_SCRIPT}|\.(?:go|rs|java|kt|cs|c|cpp|swift|ex|tf|[jt]sx))\b")
_SAMPLE = re.compile(r"(?i)(?:^|[._-])(?:example|sample|template|dist)(?:[._-]|$)")
_COPY = re.compile(
    r"""(?ix) (?: [~\#] | \ ?\(\d+\) | \.(?:txt|gz|sw[a-p]|local|prod|dev)
      | [\ ._-]+ (?:bak|bkp?|backup|old|orig|saved?|copy|prev|new|tmp|rej|\d+) \d*
    ) (?=(?:\.[a-z]+)?$)"""
)
"""What editors and people add to the name of a copy, at its end or before its suffix."""
_NOT_OURS = {".git", ".hg", ".svn", ".venv", "venv", "node_modules", "site-packages", "__pycache__"}
_MOST_FOLDERS = 400
_MOST_ENTRIES = 5000
"""Of one folder."""


def is_secret(path: str) -> bool:
    """Whether a path with forward slashes names a likely secret, or a copy of one."""
    if _FOLDER.search(path):
        return True
    name, shorter = "", path.rpartition("/")[2].lstrip("#")
    if ".env" in shorter and _SAMPLE.search(shorter) and not shorter.endswith(".env"):
        return False
    if ".sw" in shorter[-4:] and _NAME.fullmatch(shorter[1:-4]):  # Vim puts a dot before it too.
        return True
    while shorter != name:
        if _NAME.fullmatch(name := shorter):
            return True
        shorter = _COPY.sub("", name, count=1)
    return False


def is_code(path: Path) -> bool:
    return bool(_CODE.search(path.name))


def is_public(path: Path) -> bool:
    """Whether a file among secrets is a sample, a public key or a page of explanation."""
    return bool(_SAMPLE.search(path.name)) or path.suffix in (".pub", ".md")


class SecretFinder:
    """Finds a workspace's secret files. A folder is listed again only once it has changed."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[int, list[Path], list[str]]] = {}

    def files(self, workspace: Path) -> Iterator[Path]:
        """Shallow ones first, whatever git ignores."""
        pending = deque([str(workspace)])
        for _ in range(_MOST_FOLDERS):
            if not pending:
                return
            with suppress(OSError):
                _, files, folders = self._listing(pending.popleft(), len(str(workspace.parent)))
                pending += folders
                yield from files

    def _listing(self, folder: str, name_starts: int) -> tuple[int, list[Path], list[str]]:
        changed = os.stat(folder).st_ctime_ns  # noqa: PTH116 - a Path for each takes longer
        if (listing := self._listings.get(folder)) and listing[0] == changed:
            return listing
        listing = (changed, [], [])
        with os.scandir(folder) as entries:
            for entry in islice(entries, _MOST_ENTRIES):
                if not entry.is_dir(follow_symlinks=False):
                    if is_secret(entry.path[name_starts:].replace(os.sep, "/")):
                        listing[1].append(Path(entry.path))
                elif entry.name not in _NOT_OURS:
                    listing[2].append(entry.path)
        self._listings[folder] = listing
        return listing
