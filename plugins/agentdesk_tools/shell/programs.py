"""What is known about particular programs."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Keywords, and the built-in commands that evaluate their arguments or change what a later name
# means. Even `printf -v` and `test -v` run a command that is hidden in an array index.
SHELL_FEATURES = _names("""
    ! [ [[ ]] case coproc do done elif else esac fi for function if in select then time until while
    . alias bind builtin command compgen complete compopt declare enable eval exec export fc getopts
    hash history jobs let local mapfile printf read readarray readonly set shopt source test trap
    typeset unalias unset wait
""")

# Their arguments are, or hold, another command.
WRAPPERS = _names("""
    builtin busybox bwrap caffeinate chroot chrt command coproc doas env eval exec fakeroot fd find
    firejail flock ionice ltrace nice nohup nsenter parallel pkexec runuser script setsid ssh stdbuf
    strace su sudo systemd-run taskset time timeout trap unshare watch xargs
    ash bash csh dash fish ksh sh tcsh zsh
""")

_RUN_CODE = _names("""
    at awk gawk mawk nawk sed ed ex vi vim nvim emacs less more man gdb lldb expect crontab open
    xdg-open python pypy ipython jupyter node nodejs deno bun perl ruby irb php lua luajit tclsh r
    rscript julia java dotnet pwsh powershell cmd osascript sqlite psql mysql
    make gmake cmake ninja just task bazel gradle mvn ant rake cargo go gcc cc g++ clang rustc
    npm npx pnpm yarn bunx pip pipx uv uvx poetry pdm hatch conda mamba micromamba gem bundle
    composer pytest tox nox jest vitest pre-commit apt apt-get dpkg brew nix nix-shell
    docker podman kubectl systemctl tmux screen tar zip rsync scp git gh hg svn agentdesk
""")

EDITORS = _names("vi vim nvim view nano pico emacs micro joe hx")

# No argument makes these write a file or start a program.
ONLY_READ = _names("""
    basename cat cmp cut df diff dirname du echo grep head id ls nl pwd readlink realpath stat
    tail tr uname wc which whoami
""")
GIT_ONLY_READS = _names("status ls-files rev-parse")
# These only read too, until they are given an option such as `--output`.
GIT_VIEWS = _names("blame branch diff log show")
# What `guard/git` guards, whatever the arguments. It knows the reading forms of some others.
GIT_READS = (
    GIT_ONLY_READS
    | GIT_VIEWS
    | _names("""
    annotate archive cat-file check-attr check-ignore check-mailmap cherry clean count-objects
    describe diff-files diff-index diff-tree for-each-ref format-patch fsck grep help ls-remote
    ls-tree merge-base merge-tree name-rev range-diff reflog rev-list shortlog show-branch show-ref
    symbolic-ref verify-commit verify-tag version whatchanged
""")
)
# Any other verb may be an alias, which a repository can define as any program.
GIT_VERBS = GIT_READS | _names("""
    add am apply bisect checkout cherry-pick clone commit config fetch gc init merge mv notes pull
    push rebase remote reset restore revert rm stash submodule switch tag worktree
""")

MOVES = _names("cd pushd popd")
# No argument of these is a file to open.
TAKE_TEXT = _names("basename dirname echo id pwd tr uname which whoami")
_GREPS = _names("grep egrep fgrep zgrep")
_SEARCH_FOLDERS = _names("rg ag ack rgrep ugrep")
_COPY = _names("cp mv ln rsync scp")
_READ_FOLDERS = _COPY | _names("diff tar zip 7z")


def program(word: str) -> str:
    return word.rpartition("/")[2]


def is_git(word: str) -> bool:
    return program(word).lower() in ("git", "git.exe")


def git_arguments(words: Sequence[str]) -> Sequence[str]:
    """A git command from its verb on."""
    start = 1
    while start < len(words) and words[start].startswith("-"):
        start += 2 if words[start] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return words[start:]


def only_reads(words: Sequence[str]) -> bool:
    name, verb, *_ = [*words, ""]
    if name == "git" and verb in GIT_ONLY_READS | GIT_VIEWS - {"branch"}:
        return not any(word.startswith("--ou") for word in words)
    return name in ONLY_READ or name in MOVES


def runs_its_input(words: Sequence[str]) -> bool:
    name = program(words[0])
    return name in WRAPPERS or (runs_others(name) and all(w.startswith("-") for w in words[1:]))


def search_pattern(words: Sequence[str]) -> int | None:
    """The place of the first operand of a program that takes a pattern there."""
    if (start := _place_of(words, _GREPS | _SEARCH_FOLDERS | {"sed", "awk"})) is None:
        return None
    return next((at for at in range(start + 1, len(words)) if words[at][:1] != "-"), None)


def searches_here(words: Sequence[str]) -> bool:
    """Whether it may be a search with no path, which takes the working folder."""
    if (start := _place_of(words, _GREPS | _SEARCH_FOLDERS)) is None:
        return False
    # After any other option, a word may be that option's value.
    flag = r"--|--.*=.*|-\w*[acFhHiIlnoPqsvwx0-9]" + r"|-\w*[rRE]" * words[start].endswith("grep")
    operands = [
        word
        for before, word in pairwise(words[start:])
        if word[:1] != "-" and (before[:1] != "-" or re.fullmatch(flag, before))
    ]
    return len(operands) < 2


def sources(words: Sequence[str]) -> range:
    """The places of the arguments that may be read: all but where a copy goes."""
    copies = program(words[0]) in _COPY and not _has_option(words, r"-\w*t.*|--t.*")
    return range(1, len(words) - (copies and not words[-1].startswith("-")))


def folder_reach(words: Sequence[str], folders: int) -> Literal["all", "unignored", None]:
    """Which files of a folder the command reads, if any. `folders` counts those that it names."""
    names = set(_names_in(words))
    if "git" in names and "grep" not in names:
        # Outside a repository, two folders are compared as with --no-index.
        compares = folders > 1 or _has_option(words, r"--no-ind.*")
        return "all" if "diff" in names and compares else None
    if "git" in names or names & {"rg", "ag"}:
        widened = _has_option(words, r"-\w*[ug.L].*|--(hid|no-ig|no-ex|no-ind|unr|i?glob|fol).*")
        return "all" if widened else "unignored"
    if names & _GREPS:
        return "all" if _has_option(words, r"-\w*[rRd].*|--(rec|der|di).*") else None
    if "find" in names:
        return "all" if _has_option(words, r"-(exec|ok).*") else None
    return "all" if names & (_SEARCH_FOLDERS | _READ_FOLDERS) else None


def _names_in(words: Sequence[str]) -> list[str]:
    """The words that may be a program or git's verb, each in its place."""
    if program(words[0]) in WRAPPERS:
        return [program(word) for word in words]
    verb = git_arguments(words) if is_git(words[0]) else []
    return [program(words[0]), *[""] * (len(words) - len(verb) - 1), *verb[:1]]


def _place_of(words: Sequence[str], names: frozenset[str]) -> int | None:
    return next((at for at, name in enumerate(_names_in(words)) if name in names), None)


def _has_option(words: Sequence[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word, re.DOTALL) for word in words)


def runs_others(name: str) -> bool:
    family = re.sub(r"[\d.]*(\.exe)?$", "", name.lower()[:100])
    return family in WRAPPERS or family in _RUN_CODE
