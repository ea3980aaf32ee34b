"""The check that keeps the layers of src/."""

import pytest

from layers import faults


def tree(folder, files):
    for name, header in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#include "{header}"\n' if header else "")
    return folder


def test_includes_may_point_to_earlier_layers(tmp_path):
    assert faults(tree(tmp_path, {"flow/a.c": "flow/a.h", "flow/a.h": "base/b.h", "base/b.h": None})) == []


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"flow/a.c": "detect/b.h"}, "of a later layer"),
        ({"flow/a.c": "flow/b.h", "flow/b.c": "flow/a.h"}, "include one another"),
        ({"stray/a.c": None}, "in no layer"),
    ],
)
def test_faults_are_named(tmp_path, files, fault):
    (found,) = faults(tree(tmp_path, files))
    assert fault in found
