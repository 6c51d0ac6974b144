"""Follows deploy/Dockerfile without a Docker engine: in a scratch folder, and never as root.

Each stage has a folder of its own there, which stands for `/`. The base image is this machine's Python, git and ssh.
"""

import glob
import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import ROOT, git, lend_bytecode, need, put

OWN_FOLDERS = re.compile(r"(?<![\w/.])/(?=(opt/mem|src|data)\b)")
# How this machine reaches its package index.
PASSED_ON = re.compile(r"PIP_.*|SSL_.*|.*_CA_BUNDLE|.*_proxy", re.IGNORECASE)


def instructions():
    text = re.sub(r"\\\n", " ", (ROOT / "deploy/Dockerfile").read_text())
    return [line.split(None, 1) for line in text.splitlines() if line.strip() and not line.startswith("#")]


def build_context(checkout):
    """The files that .dockerignore lets through. The last pattern to match a file, or a folder above it, decides."""
    rules = [line for line in (checkout / ".dockerignore").read_text().splitlines() if line and line[0] != "#"]
    sent = set()
    for rule in rules:
        found = (
            checkout / name
            for name in glob.glob(rule.lstrip("!"), root_dir=checkout, recursive=True, include_hidden=True)
        )
        files = {str(file.relative_to(checkout)) for top in found for file in (top, *top.rglob("*")) if file.is_file()}
        sent = sent | files if rule.startswith("!") else sent - files
    return sent


def make_checkout(folder):
    """A clone as the owner has it, with the files of this working copy."""
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Release"], ["pack-refs", "--all"]):
        git(folder, *arguments)
    shutil.copy(folder / "deploy/mem.env.example", folder / "deploy/mem.env")
    return folder


def write_short_index(folder):
    """A package index that links to the real one's wheels, but only to those of the pinned versions.

    Most of pip's time goes to reading the list of every file that a project has ever released. uv does that quickly.
    """
    build_needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    command = [need("uv"), "pip", "compile", "--quiet", "--python", sys.executable, "--format", "pylock.toml"]
    command += [ROOT / "requirements.txt", ROOT / "requirements-notify.txt", "-"]
    lock = subprocess.run(command, input="\n".join(build_needs), stdout=subprocess.PIPE, text=True, check=True).stdout
    for package in tomllib.loads(lock)["packages"]:
        links = (f'<a href="{wheel["url"]}">wheel</a>' for wheel in package["wheels"])
        put(folder, {f"{package['name']}/index.html": "<!DOCTYPE html>" + "".join(links)})


@dataclass
class Stage:
    env: dict = field(default_factory=dict)
    arguments: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)


class Image:
    """`scratch` must be a folder that any user can reach, which pytest's own are not."""

    def __init__(self, scratch):
        self.scratch, self.root = scratch, scratch / "root"
        self.user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self.as_user = (
            {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []} if not os.getuid() else {}
        )
        scratch.chmod(0o755)
        for name in ("root", "home", "bin", "stages"):
            (scratch / name).mkdir()
        self.base = {"HOME": str(scratch / "home"), "PATH": f"{scratch}/bin:/usr/local/bin:/usr/bin:/bin"}
        self._provide_python()
        write_short_index(scratch / "index")

    def _provide_python(self):
        name = f"python{sys.version_info.major}.{sys.version_info.minor}"
        prefix = Path(sys.base_prefix).resolve()
        if self.as_user and not all(folder.stat().st_mode & 0o001 for folder in (prefix, *prefix.parents)):
            copy, unneeded = (
                self.scratch / "python",
                shutil.ignore_patterns("site-packages", "test", "*.a", "*.opt-?.pyc"),
            )
            shutil.copytree(prefix / "lib", copy / "lib", symlinks=True, ignore=unneeded)
            (copy / "bin").mkdir()
            shutil.copy(prefix / "bin" / name, copy / "bin")
            prefix, self.base["LD_LIBRARY_PATH"] = copy, str(copy / "lib")
        # Made through a symlink, a virtual environment would look for Python's library beside the link.
        (self.scratch / "bin/python").write_text(f'#!/bin/sh\nexec "{prefix}/bin/{name}" "$@"\n')
        (self.scratch / "bin/python").chmod(0o755)

    def moved(self, text):
        return OWN_FOLDERS.sub(f"{self.root}/", text)

    def build(self, checkout):
        stages, name, context = {}, None, build_context(checkout)
        for instruction, rest in instructions():
            rest = self.moved(rest)
            if instruction == "FROM":
                parent, _, new = rest.partition(" AS ")
                self._switch(name, parent)
                before = stages.get(parent, Stage(self.base))
                name = new or "final"
                self.stage = stages[name] = Stage(dict(before.env), {}, dict(before.settings))
            elif instruction in ("ENV", "ARG"):
                pairs = dict(pair.split("=", 1) for pair in shlex.split(rest.replace("$PATH", self.stage.env["PATH"])))
                (self.stage.env if instruction == "ENV" else self.stage.arguments).update(pairs)
            elif instruction == "COPY":
                self._copy(rest.split(), checkout, context)
            elif instruction == "RUN":
                if name != "base":  # That stage installs Debian's packages and adds the user, which takes root.
                    self._run(rest)
            else:
                assert instruction in ("WORKDIR", "USER", "VOLUME", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD")
                self.stage.settings[instruction] = rest
        shutil.rmtree(self.scratch / "stages")
        lend_bytecode(self.root / "opt/mem")
        self._own(self.root / "opt", 0, 0)

    def _switch(self, finished, parent):
        """A stage starts with its parent's files, and no others."""
        if finished:
            self.root.rename(self.scratch / "stages" / finished)
            subprocess.run(["cp", "-al", self.scratch / "stages" / parent, self.root], check=True)

    def _folder(self):
        folder = Path(self.stage.settings.get("WORKDIR", self.root))
        folder.mkdir(exist_ok=True)
        return folder

    def _copy(self, words, checkout, context):
        if words[0].startswith("--from="):
            source = self.scratch / "stages" / words[0].partition("=")[2] / Path(words[1]).relative_to(self.root)
            shutil.copytree(source, words[2], symlinks=True, copy_function=os.link)
            return
        *sources, target = words
        for source in sources:
            assert source == "." or source in context, f".dockerignore hides {source}"
            for file in context if source == "." else [source]:
                to = self._folder() / target / (file if source == "." else Path(file).name if target[-1] == "/" else "")
                to.parent.mkdir(parents=True, exist_ok=True)
                to.unlink(missing_ok=True)
                shutil.copy(checkout / file, to)

    def _own(self, folder, user, group):
        if self.as_user:
            subprocess.run(["chown", "-hR", f"{user}:{group}", folder], check=True)

    def _run(self, command):
        folder = self._folder()
        for owned in (self.root, self.scratch / "home"):
            self._own(owned, self.user.pw_uid, self.user.pw_gid)
        # Compiling every module ahead of time would double the test's length.
        env = {key: value for key, value in os.environ.items() if PASSED_ON.fullmatch(key)} | {"PIP_COMPILE": "0"}
        env["PIP_INDEX_URL"] = (self.scratch / "index").as_uri()
        command = command.replace("-o mem -g mem", f"-o {self.user.pw_uid} -g {self.user.pw_gid}")
        env |= self.stage.env | self.stage.arguments
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True, **self.as_user)
        assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"

    def command(self, instruction):
        text = self.stage.settings[instruction]
        return json.loads(text[text.index("[") :])

    def start(self, command, settings, **options):
        """As `docker exec` would. Put `command("ENTRYPOINT")` first for `docker run`."""
        return subprocess.Popen(command, cwd=self._folder(), env=self.stage.env | settings, **self.as_user, **options)
