"""The header in which a hook tells the server its git repository: the shell code that makes it, and its parser.

Its value is the base64 of three fields with NUL between them: the top of the working tree, git's common directory, and
the remote's URL. So any folder's name fits in a header, and the client's own input goes on as the body, unchanged.
"""

import base64
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mem_universe.memory import Repository

NAME = "Mem-Repository"

# For a subshell. It prints the value, or nothing where there is no git or no repository.
SCRIPT = "; ".join(
    [
        "exec 2>/dev/null </dev/null",  # The standard input is the client's, and is left for curl.
        'export GIT_CEILING_DIRECTORIES="$HOME"',  # A repository of dotfiles does not own every folder below it.
        "t=$(git rev-parse --show-toplevel) || exit",
        "u=$(git config remote.origin.url || git ls-remote --get-url)",  # Neither uses the network.
        # A credential stands before an `@`, or after a `?`, `#` or `;`. Where these come in the other order, one
        # cannot tell which is which, and an `ext::` remote is a whole command: such a URL is not sent.
        r"case $u in *[?#\;]*@*|ext::*) u=;; esac",
        "u=${u##*@}",
        r'printf "%s\000%s\000%s" "$t" "$(git rev-parse --git-common-dir)" "${u%%[?#\;]*}" | base64 | tr -d "\r\n"',
    ]
)


def parse(value: str) -> "Repository | None":
    """None for a value that is missing or damaged, which leaves the working directory to name the project."""
    # Imported late: `mem connect` needs only the script, and should not wait for the memory to load.
    from mem_universe.memory import Repository

    try:
        top, common, remote = base64.b64decode(value, validate=True).decode(errors="replace").split("\0")
    except ValueError:
        return None
    # Git gives the common directory as a relative path in the main worktree. Windows' rules cover both systems' paths.
    return Repository(top, common if PureWindowsPath(common).root else top, remote)
