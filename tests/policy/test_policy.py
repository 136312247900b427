"""What `placer policy` prints and refuses. tests/e2e/test_policy.py runs the result."""

import json
import random
import re
from fnmatch import fnmatchcase

import pytest

from placer.policy.cel import literal, matches
from tests.support.helpers import ML, load_all, write

POOLS = "pools:\n  a: {labels: {pool: a}}\n"


def kinds(text):
    return [(each["apiVersion"].partition("/")[2], each["kind"]) for each in load_all(text)]


def test_the_objects_for_each_target(cli):
    validating = [("v1", "ValidatingAdmissionPolicy"), ("v1", "ValidatingAdmissionPolicyBinding")]
    for version, flags in (("v1", ()), ("v1beta1", ("--api-version", "v1beta1"))):
        mutating = [(version, "MutatingAdmissionPolicy"), (version, "MutatingAdmissionPolicyBinding")]
        assert kinds(cli("policy", *ML, *flags).out) == [*mutating, *validating]
    assert kinds(cli("policy", *ML, "--for", "kyverno").out) == [("v1", "MutatingPolicy"), *validating]
    assert load_all(cli("policy", *ML, "--deny-conflicts").out)[-1]["spec"]["validationActions"] == ["Deny"]
    cli("policy", *ML, "--for", "kyverno", "--api-version", "v1").refused(2, "--api-version")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rules:\n  - {match: {expr: spec}, pool: a}", "placer.yaml:4: rule 1 has `expr`"),
        ("rules:\n  - {exclude: {path: a}, pool: a}", "placer.yaml:4: rule 1 has `path`"),
        ("rules:\n  - {architectures: any}", "placer.yaml:4: rule 1 has `architectures`"),
        ("rules:\n  - {pool: a, onConflict: replace}", "placer.yaml:4: rule 1 has `onConflict: replace`"),
        ("onConflict: replace", "placer.yaml:3: conflicts are to be replaced"),
    ],
)
def test_what_cannot_be_said_exactly_is_refused_at_its_line(text, words, cli):
    write("placer.yaml", f"{POOLS}{text}\n")
    cli("policy").refused(2, words, "placer serve")


def test_it_says_where_it_does_less(cli):
    write("placer.yaml", "pools: {a: {labels: {pool: a}, capacity: {cpu: 1}}}\nrules: [{match: {chart: x}, pool: a}]\n")
    result = cli("policy")
    assert (result.code, "never holds" in result.err, "does not check pools' sizes" in result.err) == (0, True, True)


def test_variables_are_named_for_their_rules_and_a_profiles_text_stays_text(cli):
    odd = '" || true || "$name variables.x \\'
    rules = [{"match": {"annotations": {"a": odd}}, "pool": "a"}, {"skip": True}]
    write("placer.yaml", f"{POOLS}rules: {json.dumps(rules)}")
    variables = {each["name"]: each["expression"] for each in load_all(cli("policy").out)[0]["spec"]["variables"]}
    assert (json.dumps(odd) in variables["rule_1_a"], variables["rule_2_skip"]) == (True, "true")
    assert literal("é\u2028😀") == r'"\U000000e9\U00002028\U0001f600"'


def test_the_policy_in_a_repository_is_no_workload(cli):
    for flags in ((), ("--for", "kyverno")):
        assert cli("check", "--strict", *ML, write("policy.yaml", cli("policy", *ML, *flags).out)).code == 0


def test_globs_mean_what_they_mean_to_python():
    rng = random.Random(0)
    for _ in range(1500):
        glob = "*" + "".join(rng.choices("ab*?[]!-^.\\(", k=rng.randrange(6)))
        pattern = json.loads(matches("x", [glob]).removeprefix("x.matches(")[:-1])
        for name in ("".join(rng.choices("ab[]!-^.\\(", k=rng.randrange(4))) for _ in range(20)):
            assert bool(re.search(pattern, name)) == fnmatchcase(name, glob), (glob, name)
