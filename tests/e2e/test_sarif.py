"""SARIF against the standard's schema."""

import json

import jsonschema

from tests.e2e.tools import TOOLS, placer
from tests.support.helpers import INPUTS, ML, POD_TEXT, SAMPLES


def test_sarif_validates():
    (schema,) = (TOOLS / "sarif").rglob("sarif-2.1.0*.json")
    validator = jsonschema.Draft7Validator(json.loads(schema.read_text()))
    paths = [path for path in INPUTS.glob("*.yaml") if "alias-across" not in path.name]
    log = json.loads(
        placer(
            "check", *ML, "--nodes", SAMPLES / "nodes.yaml", "-o", "sarif", *paths, "-", stdin=POD_TEXT, check=False
        ).stdout
    )
    validator.validate(log)
    results = log["runs"][0]["results"]
    assert len({each["ruleId"] for each in results}) >= 7
    results[0]["level"] = "fatal"
    assert not validator.is_valid(log)
