"""A document that SOPS has encrypted is never edited."""

from tests.support.helpers import ML, POD_TEXT, write

SEALED = POD_TEXT + "sops: {mac: x}\n"


def test_an_encrypted_workload_is_named_and_its_neighbour_placed(cli):
    path = write("pods.yaml", f"{SEALED}---\n{POD_TEXT}")
    result = cli("apply", *ML, path)
    assert (result.code, result.out.startswith(f"{SEALED}---\n"), result.out.count("pool: ml")) == (0, True, 1)
    assert "pods.yaml:5: Pod app: warning: not placed: it is encrypted with SOPS" in result.err
    cli("apply", "--strict", *ML, path).refused(1, "encrypted with SOPS")
