"""The manual's commands and links. Every command is run as it is written, unless LEFT_OUT says why not."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from unittest import mock

import pytest
from typer.testing import CliRunner

from controller import config
from policies.names import SHIPPED_FOLDER
from tests.live import PATIENCE, live_controller
from tests.manual import PAGES, ROOT, blocks, follow, shell_lines
from tests.urdf_files import dog
from tools.benchmarks import long_log
from tools.cli import app

LEFT_OUT = {
    r"^skitter (demo|evaluate|bench|reproduce)": "it is slow; tests/tools has smaller runs",
    r"\bruns/": "it makes or needs a training run, which is slow",
    r"^(make|python\S+ -m venv|\.|\S*pip) ": "it installs, as .ci/run does",
    r"^(sudo|ssh|systemctl|journalctl|systemd/)": "it needs a robot's system; tests/systemd imitates one",
    r"/dev/|# on the Pi|--new-servo": "it needs a real device",
    r"# on a Mini Pupper$": "this robot is a SpiderPi; test_first_steps.py has both",
    r"^skitter console": "it needs a terminal, which test_console.py gives it",
}
# These would open real ports, so they are given --hal mock. The config that the pages name is the rig's.
ON_HARDWARE = r"skitter (run|release|doctor|calibrate|identify|rig test)(?!.* --(hal|config))"
# These run until they are stopped. Each prints this once it is ready.
SERVERS = {"skitter run": "listening on", "skitter rig serve": "Connect with"}
# The files that the reader is assumed to have.
FILES = {
    "spot.urdf": lambda path: path.write_text(dog()),
    "mine.onnx": partial(shutil.copy, SHIPPED_FOLDER / "spiderpi/joists.onnx"),
    "other.onnx": partial(shutil.copy, SHIPPED_FOLDER / "spiderpi/joists.onnx"),
    "LOG": partial(long_log.record, minutes=1),
}
# test_extending.py follows this one, with its training cut short.
FOLLOWED = [page for page in PAGES if page.name != "extending.md"]
LINES = [
    line
    for page in PAGES
    for language, code in blocks(page)
    if language == "sh"
    for line in shell_lines(code)
]


def start_server(arguments, ready, stack):
    """Its socket is its own: the page's clients get a controller that a busy machine cannot starve."""
    socket = f"{os.environ['SKITTER_SOCKET']}-other"
    server = subprocess.Popen(
        [sys.executable, "-m", "tools", *arguments],
        env=os.environ | {"SKITTER_SOCKET": socket, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    @stack.callback
    def stop():
        server.terminate()
        output = server.communicate(timeout=PATIENCE)[0]
        assert server.returncode == 0, output

    assert any(ready in line for line in server.stdout), arguments


def invoke(*arguments):
    Path("answer").write_text("yes\n")
    with Path("answer").open() as answer, mock.patch("sys.stdin", answer):
        assert not app(list(arguments), standalone_mode=False), arguments


# Each of these has a new emulated robot, so doing it again for another page would show nothing new.
rehearse = cache(invoke)


def run(line, servers):
    if any(re.search(pattern, line) for pattern in LEFT_OUT):
        return
    program, *arguments = map(os.path.expanduser, shlex.split(line, comments=True))
    assert program == "skitter", f"{line}: teach this test to run it, or give a reason in LEFT_OUT"
    if re.match(ON_HARDWARE, shlex.join([program, *arguments])):
        arguments += ["--hal", "mock"]
    for name in FILES.keys() & arguments:
        if not Path(name).exists():
            FILES[name](Path(name))

    if ready := next((ready for start, ready in SERVERS.items() if line.startswith(start)), None):
        if "--config" not in arguments:  # Otherwise it connects to the rig that was started before it.
            servers.close()
        start_server(arguments, ready, servers)
    else:
        (rehearse if "mock" in arguments else invoke)(*arguments)


@pytest.mark.parametrize("page", FOLLOWED, ids=lambda page: page.name)
def test_the_quick_commands_and_the_python_work(page):
    with live_controller() as live, ExitStack() as servers, pytest.MonkeyPatch.context() as patch:
        # Keep off the files of the user, and of a service that is installed on this computer.
        patch.chdir(live.folder)
        patch.setattr(config, "SERVICE_CONFIG", live.folder / "absent")
        patch.delenv("XDG_STATE_HOME", raising=False)
        patch.setenv("HOME", str(live.folder))
        patch.setenv("STATE_DIRECTORY", str(live.folder))
        patch.setenv("SKITTER_SOCKET", str(live.path))
        follow(page, partial(run, servers=servers))


def test_every_command_and_option_exists():
    found = [re.match(r"\S*skitter ([^>|&]*)", line) for line in LINES]
    commands = [shlex.split(match[1], comments=True) for match in found if match]
    assert len(commands) > 50
    assert [words for words in commands if CliRunner().invoke(app, [*words, "--help"]).exit_code] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
