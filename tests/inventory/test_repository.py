"""A repository's top, and what a search of it finds."""

import os

from placer.inventory import files
from placer.inventory.inputs import FileRole
from placer.inventory.repository import Repositories
from tests.support.helpers import write

MAP = ("", "ConfigMap")


def config_map(path):
    return write(path, f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: '{path}'}}\n")


def test_the_top_is_the_work_tree_or_else_the_working_folder_or_else_the_files_own(monkeypatch, tmp_path):
    for path in ("git/.git/HEAD", "git/a/x.yaml", "work/a/x.yaml", "away/a/x.yaml"):
        write(path, "")
    monkeypatch.chdir("work")
    os.symlink("../away/a", "link")
    paths = ["../git/a/x.yaml", "../git/a", "a/x.yaml", files.STDIN, os.devnull, "../away/a/x.yaml", "link/x.yaml"]
    tops = [os.path.relpath(Repositories().of(path).root, tmp_path) for path in paths]
    assert tops == ["git", "git", "work", "work", "work", "away/a", "work/link"]


def test_the_files_of_a_repository_share_one():
    inputs, _ = files.gather([config_map("a/x.yaml"), config_map("b/x.yaml")])
    assert inputs[0].repository is inputs[1].repository is not None


def test_a_search_takes_any_case_and_leaves_out_what_is_not_the_repositorys_own():
    for path in ("a.yaml", "b/c.YML", ".hidden/x.yaml", "node_modules/x.yaml", "inner/x.yaml", "env/x.yaml"):
        config_map(path)
    write("inner/.git", "")
    write("env/pyvenv.cfg", "")
    assert [each.found.identity.name for each in Repositories().of(".").held(MAP)] == ["a.yaml", "b/c.YML"]


def test_a_patch_is_no_object():
    write("kustomization.yaml", "resources: [a.yaml]\npatches: [{path: b.yaml}]\npatchesStrategicMerge: [c.yaml]\n")
    paths = [config_map(f"{name}.yaml") for name in "abc"]
    repository = Repositories().of(".")
    assert list(map(repository.role_of, paths)) == [FileRole.MANIFEST, FileRole.PATCH, FileRole.PATCH]
    assert [each.found.identity.name for each in repository.held(MAP)] == ["a.yaml"]
