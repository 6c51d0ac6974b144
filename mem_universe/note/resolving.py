"""Which file a link leads to. The rules are Obsidian's, within the vault that the link stands in."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from mem_universe.note import paths
from mem_universe.note.links import Link

# A mount is a vault, and so is a folder where imports go by default, even if history has lost the import.
_VAULT_BY_PLACE = re.compile(rf"(?:{paths.MOUNTS}/|{paths.IMPORTS})[^/]+/")
# The folders that agents are told to write to.
_COMMON_FOLDER = re.compile(r"(?:shared|personal)/(?:(?:lessons|rules|tools|skills|projects(?:/[^/]+)?)/)?")


def as_page(path: str) -> str:
    """A path as Logseq names the page: it keeps `a/b?` in the file `a___b%3F.md`."""
    return unquote(path.replace("___", "/"))


def _loose(path: str) -> str:
    """A path as a link may spell it: in any case, and without `.md`."""
    return paths.fold(as_page(path)).removesuffix(".md")


def key_of(path: str) -> str:
    """What a link's target has in common with every file or folder that it can lead to: its last name, loosely."""
    return paths.name_of(_loose(posixpath.normpath(path.replace("\\", "/"))).removesuffix(".md").rstrip("/"))


class Vaults:
    """The folders that imports have filled, each with its last slash."""

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self.folders = frozenset(folders)

    def of(self, path: str) -> str:
        """The innermost vault that holds the file, or ''."""
        end = len(path)
        while self.folders and (end := path.rfind("/", 0, end)) > 0:
            if path[: end + 1] in self.folders:
                return path[: end + 1]
        by_place = _VAULT_BY_PLACE.match(path)
        return by_place[0] if by_place else ""


class Names:
    """The files and folders that links can lead to.

    `named` gives the files that have a `key_of`, and `is_folder` is asked about a path with its last slash.
    """

    def __init__(self, named: Callable[[str], Iterable[str]], is_folder: Callable[[str], bool], vaults: Vaults) -> None:
        self.vaults = vaults
        self.is_folder = is_folder
        # For each key, its files by their paths in NFC.
        self._named = functools.cache(lambda key: {paths.nfc(path): path for path in named(key)})
        self._resolve = functools.cache(self._resolve_in)  # Notes of one folder often have the same link.

    @classmethod
    def of(cls, known: Iterable[str], vaults: Vaults | None = None) -> "Names":
        """The names of just these files."""
        by_key: dict[str, list[str]] = {}
        folders = set()
        for path in known:
            by_key.setdefault(key_of(path), []).append(path)
            while (path := posixpath.dirname(path)) and path + "/" not in folders:
                folders.add(path + "/")
        return cls(lambda key: by_key.get(key, ()), folders.__contains__, vaults or Vaults())

    def resolve(self, link: Link, source: str) -> str | None:
        """The file that a link in `source` leads to, or the folder with its last slash, or None.

        A target is tried as a path: from the note's folder, from its vault's top and from the store's top. Failing
        that it is a name, or the end of a path. Only then may it be a folder's path.
        """
        return self._resolve(link.target, link.kind, source[: source.rfind("/") + 1])

    def _resolve_in(self, target: str, kind: str, folder: str) -> str | None:
        target = paths.nfc(target.replace("\\", "/") if kind == "path" else target)
        vault = self.vaults.of(folder)
        tops = [vault, ""] if vault else [""]
        if target.startswith("/"):
            starts = tops
        elif target.startswith(("./", "../")):
            starts = [folder]
        else:  # Obsidian writes `[[a]]` for the note at the vault's top, even in a folder that has another `a`.
            starts = [*tops, folder] if kind in ("wiki", "path") else [folder, *tops]
        places = [posixpath.normpath(paths.nfc(start) + target.lstrip("/")) for start in starts]
        files = self._named(key_of(target))
        if not target.endswith("/"):
            for place in places:
                if found := files.get(place) or files.get(place + ".md"):
                    return found
            if found := self._by_name(files.values(), target, places[0], folder):
                return found
            if kind == "wiki":  # In a vault, `[[Books]]` is a note yet to be written, even beside such a folder.
                return None
        return next((place + "/" for place in places if paths.safe(place) and self.is_folder(place + "/")), None)

    def _by_name(self, files: Iterable[str], target: str, place: str, folder: str) -> str | None:
        """Of the paths that end like the target, the one that shares most folders with the note, then the shallowest.

        A target such as `../a` names one `place`, and only its case may differ.
        """
        vault = self.vaults.of(folder)
        ending = "/" + _loose(place if target.startswith(("./", "../")) else target.lstrip("/"))

        def is_within_reach(path: str) -> bool:
            """A name never leads from one vault into another. Nor out of one, unless agents keep notes there too."""
            other = self.vaults.of(path)
            return other == vault or not vault or (not other and bool(_COMMON_FOLDER.fullmatch(vault)))

        def distance(path: str) -> tuple[bool, int, int, str]:
            shared = posixpath.commonpath([path, folder]) if folder else ""
            return self.vaults.of(path) != vault, -len(shared), path.count("/"), path

        fitting = (path for path in files if ("/" + _loose(path)).endswith(ending) and is_within_reach(path))
        return min(fitting, key=distance, default=None)
