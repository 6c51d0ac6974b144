"""Deleting one file, or a whole skill."""

from mem_universe.errors import Invalid
from mem_universe.memory.draft import Draft, check_version
from mem_universe.memory.results import Deleted
from mem_universe.note import paths


def delete(draft: Draft, path: str, layer: str = "", base_version: str = "") -> Deleted:
    path, view = draft.target(path, layer), draft.view
    folder = path + "/"
    if paths.package_of(folder) == folder and view.is_folder(path):
        check_version(folder + "SKILL.md", view.load(folder + "SKILL.md"), base_version)
        draft.remove(draft.files_below(folder))
    elif not view.find(path) and view.is_folder(path):
        raise Invalid(f"{path} is a folder. Delete takes one file, or a skill package; use batch for several.")
    else:
        path, file = view.open(path)
        check_version(path, file, base_version)
        draft.remove([path])
    draft.describe(f"delete {path}")
    return Deleted(path)
