"""Small objects of operators' kinds."""

from tests.helpers import ROOT, load

EXAMPLES = [
    {**each, "metadata": {"name": "example"}}
    for each in load((ROOT / "tests" / "examples" / "operators.yaml").read_text(encoding="utf-8"))
]
