"""Every kind of file that a user writes: as editors save it, and beyond the limits of docs/files.md."""

import json
import shutil
from pathlib import Path

import onnx
import pytest

from controller.config import load_config
from hal.calibration import load_calibration
from hal.description import ROBOTS_FOLDER, load_robot, read_robot
from hal.documents import read_toml
from hal.errors import SkitterError
from hal.settings import override
from policies.names import shipped_policies
from policies.policy import load_policy
from tools.identify.servo_file import read_servo_file
from tools.identify.servo_log import read_log
from tools.importing.request import Supplied
from tools.importing.source import read_source

PUPPER = ROBOTS_FOLDER / "minipupper2"
HIP = load_robot("minipupper2").joint_names[0]
ROBOT = (PUPPER / "robot.toml").read_text().replace(HIP + " =", '"épaule" =')
URDF = (PUPPER / "minipupper2.urdf").read_text().replace(f'"{HIP}"', '"épaule"')
URDF = URDF[URDF.index("<robot") :]
TRIAL = {"joint": "é", "inertia": 0.1, "gravity": [0, 1], "target": 0, "angle": 0}
TRIAL |= {"moves": [[0, 1, 1]], "readings": [[0, 0]]}


def robot_beside(path):
    for name, text in {"robot.toml": ROBOT, "minipupper2.urdf": URDF}.items():
        if name != path.name:
            path.with_name(name).write_text(text, "utf-8")
    robot = read_robot(path.with_name("robot.toml"))
    return robot.joint_names[0], robot.settings.rates_hz


# A file's name and text, how to read something from it, and what that must be.
FILES = {
    "config": (
        "config.toml",
        '# Zoë\npolicy = "marché"\n[safety]\ntilt_degrees = 45\n',
        lambda path: (load_config(path).policy, load_config(path).safety.tilt_degrees),
        ("marché", 45),
    ),
    "calibration": (
        "calibration.toml",
        "# Zoë\n" + (Path(__file__).parent / "hal/data/calibration-1.toml").read_text(),
        lambda path: len(load_calibration(path, load_robot("spiderpi")).joints),
        18,
    ),
    "servos": (
        "servos.toml",
        'format = 1  # Zoë\nrobot = "spiderpi"\n[servo]\ndelay = [0.01, 0.02]\n',
        lambda path: read_servo_file(path, "spiderpi").servo,
        {"delay": (0.01, 0.02)},
    ),
    "task": ("task.toml", "[env]  # Zoë\ncount = 8\n", read_toml, {"env": {"count": 8}}),
    "robot": ("robot.toml", ROBOT, robot_beside, ("épaule", (50,))),
    "urdf": ("minipupper2.urdf", URDF, robot_beside, ("épaule", (50,))),
    "import": ("spot.urdf", URDF, lambda path: read_source(path, Supplied())[1].children[0].name, "épaule"),
    "log": (
        "log.json",
        json.dumps({"trials": [TRIAL]}, indent=1, ensure_ascii=False),
        lambda path: read_log(path).trials[0].joint,
        "é",
    ),
}
TOML = [kind for kind, (name, *_) in FILES.items() if name.endswith(".toml")]
XML = ["urdf", "import"]


@pytest.fixture
def read(tmp_path):
    def read(kind, content):
        name, _, reader, _ = FILES[kind]
        path = tmp_path / "Zoë's files (copy 2)" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(path)

    return read


@pytest.mark.parametrize("kind", FILES)
def test_line_ends_a_bom_and_accents_change_nothing(kind, read):
    _, text, _, expected = FILES[kind]
    for ending in ("\n", "\r\n", "\r"):
        for encoding in ("utf-8", "utf-8-sig"):
            assert read(kind, text.replace("\n", ending).encode(encoding)) == expected


@pytest.mark.parametrize("kind", XML)
@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1", "windows-1252"])
def test_a_urdf_is_read_in_the_encoding_that_it_declares(kind, encoding, read):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\r\n{URDF}'
    assert read(kind, text.encode(encoding)) == FILES[kind][3]


@pytest.mark.parametrize("kind", [*TOML, "urdf"])
def test_an_unknown_encoding_is_not_guessed(kind, read):
    with pytest.raises(SkitterError, match=r"line \d+.*save .* as UTF-8"):
        read(kind, FILES[kind][1].encode("cp1252"))


def test_a_checkpoint_still_knows_a_robot_that_was_saved_again_on_windows(tmp_path):
    text = f"<!-- Zoë -->\n{URDF}"
    (tmp_path / "robot.toml").write_text(ROBOT.replace('"minipupper2"', '"spot"'), "utf-8")
    (tmp_path / "minipupper2.urdf").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_robot(str(tmp_path)).description.urdf == text


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("config", 'robot =\xa0"spiderpi"', "line 1.*retype the no-break space"),
        ("config", "\nrobot = \u201cspiderpi\u201d", "line 2.*retype the left double quotation mark"),
        ("config", "[safety]\ntilt_degrees = 45,5", "not valid TOML.*line 2"),
        ("robot", ROBOT.replace('"minipupper2"', '"my dog"'), "'my dog' must be one word"),
    ],
    ids=["space", "quote", "comma", "name"],
)
def test_a_slip_is_named(kind, text, cause, read):
    with pytest.raises(SkitterError, match=cause):
        read(kind, text)


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_read_up_to_its_limit_and_no_further(kind, read):
    _, text, _, expected = FILES[kind]
    megabytes = 0.1 if kind in TOML else 5 if kind in XML else 16
    content = text.encode().ljust(int(megabytes * 1e6), b"\n")
    assert read(kind, content) == expected
    with pytest.raises(SkitterError, match=f"larger than {megabytes} MB"):
        read(kind, content + b"\n")


@pytest.mark.parametrize("depth", [33, 20_000])
@pytest.mark.parametrize("kind", FILES)
def test_deep_nesting_is_refused(kind, depth, read):
    if kind in TOML:
        texts = [f"a = {'[' * depth}{']' * depth}", f"{'a.' * depth}a = 1", f"[{'a.' * depth}a]"]
    elif kind in XML:
        texts = [f"<robot>{'<a>' * depth}{'</a>' * depth}</robot>"]
    else:
        texts = [f"{'[' * depth}1{']' * depth}"]
    for text in texts:
        with pytest.raises(SkitterError, match="nested more than 32 deep"):
            read(kind, text)


def test_a_setting_on_the_command_line_has_the_same_limit():
    with pytest.raises(SkitterError, match="--set: nested more than 32 deep"):
        override(load_robot("spiderpi").settings, ["name=" + "[" * 5000])


def test_a_chain_of_joints_is_read_up_to_its_limit(read):
    def chain(count):
        links = (f'<link name="{n}"/>' for n in range(count + 1))
        joints = (
            f'<joint name="j{n}"><parent link="{n}"/><child link="{n + 1}"/></joint>' for n in range(count)
        )
        return f"<robot>{''.join([*links, *joints])}</robot>"

    assert read("import", chain(300)) == "j0"
    with pytest.raises(SkitterError, match="more than 300 joints"):
        read("import", chain(301))


def test_a_policy_is_read_from_any_path_and_its_metadata_has_the_same_limits(tmp_path):
    path = shutil.copy(shipped_policies("spiderpi")["tripod"], tmp_path / "Zoë's gait (2).onnx")
    assert load_policy(path).name == "Zoë's gait (2)"
    model = onnx.load(path)
    refused = {"[" * depth + "]" * depth: "nested more than 32" for depth in (40, 1_000_000)}
    for text, cause in (refused | {" " * 16_000_001: "larger than 16 MB"}).items():
        onnx.helper.set_model_props(model, {"policy": text})
        onnx.save(model, path)
        with pytest.raises(SkitterError, match=f"onnx: metadata: {cause}"):
            load_policy(path)
