"""What the tests of `placer diagnose` share."""

import json

from placer.diagnose.advice import diagnose
from placer.diagnose.events import read_causes
from placer.report import diagnosis
from placer.yamltext.source_file import SourceFile


def report(text):
    """Return the JSON report on a text, without the cost of a command line."""
    return json.loads(json.dumps(diagnosis.document(diagnose(read_causes(SourceFile.of_text("input", text)), []))))


def found(text, *keys):
    """Return some keys of each cause, or the one key's value."""
    rows = [tuple(each[key] for key in keys) for each in report(text)["causes"]]
    return rows if len(keys) > 1 else [value for (value,) in rows]


def deciding(text):
    return [name for name, decides in found(text, "id", "deciding") if decides]


def failed(*reasons):
    """Return the scheduler's message for some reasons, each of which starts with its count."""
    total = sum(int(each.split()[0]) for each in reasons)
    preemption = f"preemption: 0/{total} nodes are available: {total} Preemption is not helpful for scheduling."
    return f"0/{total} nodes are available: {', '.join(reasons)}. {preemption}"


def taint(count, key, value=""):
    return f"{count} node(s) had untolerated taint {{{key}: {value}}}"


def row(message, age="1m", reason="FailedScheduling", source="default-scheduler"):
    """Return a line of the events in `kubectl describe`."""
    return f"  Warning  {reason}  {age}  {source}  {message}\n"


def described(name, *rows, fields=""):
    head = f"Name:         {name}\nNamespace:    shop\n{fields}Volumes:\n  config:\n    Name:      settings\n"
    return f"{head}Events:\n  Type  Reason  Age  From  Message\n  ----  ------  ----  ----  -------\n{''.join(rows)}\n"


SELECTOR = "node(s) didn't match Pod's node affinity/selector"
ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
