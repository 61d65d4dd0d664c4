"""What is known about particular programs."""

import re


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


def runs_others(name: str) -> bool:
    family = re.sub(r"[\d.]*(\.exe)?$", "", name.lower()[:100])
    return family in WRAPPERS or family in _RUN_CODE
