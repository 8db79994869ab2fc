"""cloud-init's own parser finds our scripts, in order, and they write the operator's text."""

import re

import pytest
from carriers import CARRIERS, SCRIPT, multipart, scripts_by_cloud_init, user_data
from machine import Node
from product import HAZARDOUS, LINUX, PLAIN, busy, export, name, pairs, run

STAGES = ["pre", "every-boot", "post"]


@pytest.mark.parametrize(("cell", "target"), pairs(LINUX, list(CARRIERS)), ids=name)
@pytest.mark.parametrize("text", [PLAIN, HAZARDOUS], ids=["plain", "hazardous"])
def test_each_stage_arrives_byte_for_byte(cell, target, text):
    # The text is not meant to run, so each stage ends before it.
    text = f"printenv TEXT >/record/variable; exit\n{text}"
    with Node(cell[0], user_data(cell, target, busy(cell, text))) as node:
        node.write("usr/local/bin/systemctl", b"#!/bin/sh\n")
        node.run("cloud-final")
        for stage in STAGES:
            written = (node.disk / "var/lib/nodesmith" / stage).read_bytes()
            assert written == f"# {stage}\n{text}".encode()
        assert node.recorded("variable") == text + "\n"


@pytest.mark.parametrize(("cell", "target"), pairs(LINUX, list(CARRIERS)), ids=name)
def test_scripts_run_in_the_order_that_explain_shows(cell, target):
    parts = ["#!/bin/sh\nevent extra-parts[0] # é\n", "#!/bin/sh\nevent extra-parts[1]\nfalse\n"]
    fields = {"bootstrap.extra-parts": "\n--- next part ---\n".join(parts)}
    fields["commands.pre"] = "event your pre"
    order = run("explain", cell, target, fields).stdout.split("Routes")[0]
    shown = re.findall(r"extra-parts\[\d\]|your pre|bootstrap(?=\.sh)", order)
    with Node(cell[0], user_data(cell, target, fields)) as node:
        node.write("usr/local/bin/systemctl", b"#!/bin/sh\n")
        node.run("cloud-final")
        assert node.events() == shown
        assert len(shown) >= 3


@pytest.mark.parametrize("cell", LINUX, ids=name)
def test_raw_user_data_holds_our_one_script_and_no_other(cell):
    text = export(cell, fields=busy(cell, HAZARDOUS))
    (script,) = scripts_by_cloud_init(text)
    assert script.startswith(b"#!/bin/bash\n# Written by nodesmith.\n")
    assert script.decode() == text or f"\n\n{script.decode()}\n--NODESMITH" in text


def test_a_planted_raw_accent_loses_the_script():
    assert scripts_by_cloud_init(multipart([(SCRIPT, "#!/bin/sh\n# e\n")]))
    assert not scripts_by_cloud_init(multipart([(SCRIPT, "#!/bin/sh\n# é\n")]))
