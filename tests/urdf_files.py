"""A small dog's URDF, with the habits of published ones."""

from itertools import product

from tools.importing.importer import import_robot
from tools.importing.request import Findings, Supplied

LEGS = "fl", "fr", "rl", "rr"
BALL = '<collision><geometry><sphere radius="0.012"/></geometry></collision>'


def link(name, mass=0.1, moment=1e-4, shape=""):
    tensor = f'ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"'
    return f'<link name="{name}"><inertial><mass value="{mass}"/><inertia {tensor}/></inertial>{shape}</link>'


def joint(name, parent, child, xyz, axis=None, rpy="0 0 0", kind="revolute"):
    moving = f'<axis xyz="{axis}"/><limit lower="-2.6" upper="2.6" effort="3" velocity="8"/>' if axis else ""
    return (
        f'<joint name="{name}" type="{kind if axis else "fixed"}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>{moving}</joint>'
    )


def dog(foot=BALL, shin="", knee="revolute", toe=None, root_rpy="0 0 0"):
    """It has a dummy root, a head, a bracket inside each leg, and opposite axes on its two sides.

    Thigh and shin are 0.1 m. With `foot` None there are no foot links.
    """
    hull = '<collision><geometry><box size="0.3 0.1 0.06"/></geometry></collision>'
    parts = ['<link name="base_link"/>', link("body", 1.2, 6e-3, hull), link("neck"), link("head")]
    parts += [
        joint("mount", "base_link", "body", "0 0 0.2", rpy=root_rpy),
        joint("pan", "body", "neck", "0.15 0 0.03", "0 0 1"),
        joint("nod", "neck", "head", "0 0 0.03", "0 1 0"),
    ]
    for leg, (end, side) in zip(LEGS, product((1, -1), repeat=2), strict=True):
        parts += [link(f"{leg}_{name}") for name in ("hip", "bracket", "thigh")]
        parts += [
            link(f"{leg}_shin", 0.05, shape=shin),
            joint(f"{leg}_roll", "body", f"{leg}_hip", f"{0.11 * end} {0.04 * side} 0", f"{side} 0 0"),
            joint(f"{leg}_bolt", f"{leg}_hip", f"{leg}_bracket", f"0 {0.04 * side} 0", rpy="0 0 1.5707963"),
            joint(f"{leg}_pitch", f"{leg}_bracket", f"{leg}_thigh", "0 0 0", f"{side} 0 0"),
            joint(f"{leg}_knee", f"{leg}_thigh", f"{leg}_shin", "0 0 -0.1", f"{side} 0 0", kind=knee),
        ]
        if foot is not None:
            parts += [link(f"{leg}_foot", 0.01, 1e-6, foot)]
            parts += [joint(f"{leg}_ankle", f"{leg}_shin", f"{leg}_foot", "0 0 -0.1", toe)]
    return '<?xml version="1.0"?>\n<robot name="rex">\n' + "\n".join(parts) + "\n</robot>\n"


def imported(folder, text, **supplied):
    (folder / "rex.urdf").write_text(text)
    return import_robot(folder / "rex.urdf", Supplied(**supplied), findings := Findings()), findings
