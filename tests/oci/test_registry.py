"""The registry client, against a mock on loopback."""

import base64
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from placer.oci import references, resolver, transport
from placer.oci.connections import Origin, Trust
from placer.oci.credentials import Keychain
from placer.oci.references import LookupFailed
from tests.support.helpers import PLACER, container, pod, stream, write
from tests.support.mock_registry import MockRegistry

PASSWORD = "hunter2:x"
AUTH = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
BOTH = ["linux/amd64", "linux/arm64"]
DIGEST = "sha256:" + "ab" * 32


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_PAUSE", 0.001)
    with MockRegistry() as server:
        server.images.index("app", BOTH, "1")
        yield server


@pytest.fixture
def other():
    with MockRegistry() as server:
        yield server


@pytest.fixture
def look_up(cli, registry):
    def run(*names, options=()):
        text = stream(pod(containers=[container(image=f"{registry.host}/{name}") for name in names or ["app:1"]]))
        result = cli("images", "-o", "json", *options, stdin=text)
        assert "hunter2" not in result.out + result.err
        assert AUTH not in result.out + result.err
        return result

    return run


def platforms(result):
    assert result.code == 0, result.err
    return json.loads(result.out)["images"][0]["platforms"]


def log_in(config):
    write(Path.home() / ".docker" / "config.json", config)


@pytest.mark.parametrize(
    ("image", "full"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("team/app", "docker.io/team/app:latest"),
        ("localhost/app", "localhost/app:latest"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("Host/app", "Host/app:latest"),
        ("[::1]:5000/a/b__c-d:V1", "[::1]:5000/a/b__c-d:V1"),
        (f"a.io:5443/app:2@{DIGEST}", f"a.io:5443/app@{DIGEST}"),
    ],
)
def test_references(image, full):
    assert str(references.parse(image)) == full
    assert references.parse(full) == references.parse(image)


@pytest.mark.parametrize(
    "image", ["", "App", "a.io/../x", "app:", "app@sha256:12", "a b", "app:1?x", "me@a.io/app", "a" * 300, "${IMAGE}"]
)
def test_malformed_references(image):
    with pytest.raises(LookupFailed):
        references.parse(image)


def test_every_shape_of_image(registry, look_up):
    images = registry.images
    images.single("one", "linux/arm/v7", "1")
    inner = images.index("nest", ["linux/s390x", "windows/amd64"])
    images.index(
        "nest", [inner, images.single("nest", "linux/arm64/v8"), images.attestation("nest"), "unknown/unknown"], "1"
    )
    images.single("chart", "linux/amd64", "1", "application/vnd.cncf.helm.config.v1+json")
    assert platforms(look_up("one:1")) == ["linux/arm/v7"]
    assert platforms(look_up("nest:1")) == ["linux/arm64/v8", "linux/s390x", "windows/amd64"]
    look_up("chart:1").refused(2, "names no platform")
    look_up("gone:1").refused(
        2, "<stdin>:11: Pod app: cannot look up", "gone:1", "does not have it; check the name and tag"
    )
    assert platforms(look_up("gone:1", options=("--on-unknown-image", "skip"))) is None
    assert len(registry.requests[0].headers["Accept"].split(",")) == 4


def require_token(registry, realm):
    def intercept(handler, request):
        if request.path.startswith("/token"):
            form = parse_qs(request.body.decode() or request.path.partition("?")[2])
            is_known = request.headers.get("Authorization") == f"Basic {AUTH}" or form.get("refresh_token") == [
                PASSWORD
            ]
            is_right = is_known and (form["service"], form["scope"]) == (["mock"], ["repository:app:pull"])
            return handler.reply(200, b'{"access_token": "hunter2-token"}') if is_right else handler.reply(401)
        challenge = {"WWW-Authenticate": f'Bearer realm="{realm}",service="mock",scope="repository:app:pull,push"'}
        return request.headers.get("Authorization") != "Bearer hunter2-token" and handler.reply(401, b"", challenge)

    registry.intercept = intercept


@pytest.mark.parametrize(
    "entry", [{"auth": AUTH}, {"username": "me", "password": PASSWORD}, {"identitytoken": PASSWORD}]
)
def test_the_token_flow(entry, registry, look_up):
    require_token(registry, f"http://{registry.host}/token")
    look_up().refused(2, "wants credentials", f"docker login {registry.host}")
    log_in({"auths": {registry.host: {"username": "me", "password": "hunter2-old"}}})
    look_up().refused(2, "refused the stored credentials")
    log_in({"auths": {f"https://{registry.host}/v1/": entry}})
    assert platforms(look_up()) == BOTH


def test_a_credential_helper_runs_once(registry, look_up, monkeypatch):
    registry.images.single("two", "linux/amd64", "1")
    challenge = {"WWW-Authenticate": 'Basic realm="x"'}
    registry.intercept = lambda handler, request: (
        request.headers.get("Authorization") != f"Basic {AUTH}" and handler.reply(401, b"", challenge)
    )
    log_in({"credHelpers": {registry.host: "mock"}, "credsStore": "absent"})
    look_up().refused(2, "docker-credential-mock did not run")
    answer = json.dumps({"Username": "me", "Secret": PASSWORD})
    write("bin/docker-credential-mock", f"#!/bin/sh\ncat >> asked\necho '{answer}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    assert platforms(look_up("app:1", "two:1")) == BOTH
    assert Path("asked").read_text() == registry.host


def test_where_credentials_are_found(monkeypatch):
    def user(image):
        found = Keychain().find(references.parse(image))
        return found and found.username

    def auths(**users):
        return {"auths": {key: {"username": name, "password": "x"} for name, key in users.items()}}

    log_in(auths(hub="https://index.docker.io/v1/"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", "run")
    write("run/containers/auth.json", auths(host="a.io", team="a.io/team"))
    assert [user(each) for each in ("nginx", "a.io/team/app", "a.io/teammate", "a.io.evil/team")] == [
        "hub",
        "team",
        "host",
        None,
    ]
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", json.dumps(auths(ci="a.io")))
    assert user("a.io/team/app") == "ci"


def test_credentials_never_follow_a_redirect(registry, other, look_up):
    other.images = registry.images
    require_token(registry, f"http://{registry.host}/token")
    guard = registry.intercept
    registry.intercept = lambda handler, request: (
        guard(handler, request) or handler.reply(307, b"", {"Location": f"http://{other.host}{request.path}"})
    )
    log_in({"auths": {registry.host: {"auth": AUTH}}})
    assert platforms(look_up()) == BOTH
    require_token(other, f"http://{other.host}/token")
    log_in({"auths": {registry.host: {"auth": AUTH}, other.host: {"auth": AUTH}}})
    look_up(options=["--refresh"]).refused(2, f"redirects to {other.host}, which refuses anonymous access")
    assert [each.path.partition("?")[0] for each in other.requests] == ["/v2/app/manifests/1"] * 2 + ["/token"]
    assert not any("Authorization" in each.headers or each.body for each in other.requests)


@pytest.mark.parametrize("entry", [{"auth": AUTH}, {"identitytoken": PASSWORD}])
def test_a_challenge_may_name_its_own_scope_and_gets_only_pull(entry, registry, look_up):
    registry.images.index("db", BOTH, "1")
    log_in({"auths": {registry.host: entry}})
    asked = []

    def intercept(handler, request):
        if request.path.startswith("/token"):
            scopes = " ".join(parse_qs(request.body.decode() or request.path.partition("?")[2])["scope"]).split()
            asked.append(scopes)
            return handler.reply(200, json.dumps({"token": scopes[0]}).encode())
        kept_as = f"repository:mirror/{request.path.split('/')[2]}"
        scope = f"{kept_as}:pull,push,delete registry:catalog:* repository:*:*"
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{registry.host}/token",scope="{scope}"'}
        return request.headers.get("Authorization") != f"Bearer {kept_as}:pull" and handler.reply(401, b"", challenge)

    registry.intercept = intercept
    assert platforms(look_up("app:1", "db:1")) == BOTH
    assert sorted(asked) == [[f"repository:mirror/{name}:pull", f"repository:{name}:pull"] for name in ("app", "db")]


def give_anonymous_tokens(mirror, scope):
    """Make a registry keep `app` as `mirror/app`, behind a token that anyone may have."""
    mirror.images.single("mirror/app", "linux/arm64", "1")
    challenge = {"WWW-Authenticate": f'Bearer realm="http://{mirror.host}/token",service="mirror"{scope}'}

    def intercept(handler, request):
        if request.path.startswith("/token"):
            asked = parse_qs(request.path.partition("?")[2])
            is_right = asked == {"service": ["mirror"], "scope": ["repository:mirror/app:pull"]}
            return handler.reply(200, b'{"token": "guest"}') if is_right else handler.reply(400)
        return request.headers.get("Authorization") != "Bearer guest" and handler.reply(401, b"", challenge)

    mirror.intercept = intercept


def redirect(registry, target):
    """Send on every request that the registry's own `intercept` lets through."""
    guard = registry.intercept
    registry.intercept = lambda handler, request: (
        guard(handler, request)
        or handler.reply(
            307, b"", {"Location": f"http://{target.host}{request.path.replace('/v2/app', '/v2/mirror/app')}"}
        )
    )


@pytest.mark.parametrize("scope", ["", ',scope="repository:mirror/app:pull"', ',scope="repository:mirror/app:push"'])
@pytest.mark.parametrize("entry", [{"auth": AUTH}, {"identitytoken": PASSWORD}])
def test_a_redirect_may_lead_to_a_host_that_wants_an_anonymous_token(entry, scope, registry, other, look_up):
    require_token(registry, f"http://{registry.host}/token")
    log_in({"auths": {registry.host: entry, other.host: entry}})
    give_anonymous_tokens(other, scope)
    redirect(registry, other)
    assert platforms(look_up()) == ["linux/arm64"]
    assert {each.headers.get("Authorization") for each in other.requests} == {None, "Bearer guest"}
    # The manifest and its configuration share one token.
    assert [(each.method, each.body) for each in other.requests if each.path.startswith("/token")] == [("GET", b"")]


def test_a_guest_token_stays_with_its_host_and_a_refused_one_ends_the_look_up(registry, other, look_up):
    with MockRegistry() as storage:
        give_anonymous_tokens(other, "")
        storage.images = other.images
        redirect(registry, other)
        redirect(other, storage)
        assert platforms(look_up()) == ["linux/arm64"]
        assert [each.headers.get("Authorization") for each in storage.requests] == [None, None]
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{other.host}/token",service="mirror"'}
        storage.intercept = lambda handler, _: handler.reply(401, b"", challenge)
        look_up(options=["--refresh"]).refused(2, f"redirects to {storage.host}, which refuses anonymous access")


@pytest.mark.parametrize(
    ("source", "target", "is_allowed"),
    [
        ("https://a.example", "https://auth.example/token", True),
        ("https://a.example", "http://a.example/token", False),
        ("https://a.example", "https://192.0.2.1/token", False),
        ("https://a.example", "https://localhost/token", False),
        ("https://a.example", "file:///token", False),
        ("https://192.0.2.1", "https://192.0.2.1:5001/token", True),
        ("https://a.example", "http://plain.example/token", True),
    ],
)
def test_where_a_registry_may_send_placer(source, target, is_allowed, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    check = Trust(["plain.example"]).check_referral
    if is_allowed:
        assert check(source, target, "realm") is None
    else:
        with pytest.raises(LookupFailed, match="plain HTTP or private"):
            check(source, target, "realm")


def test_plain_http_needs_loopback_or_the_flag(registry, look_up, monkeypatch):
    monkeypatch.setattr(Origin, "is_loopback", False)
    look_up().refused(2, "does not speak TLS", f"--insecure-registry {registry.host}")
    assert registry.requests == []
    assert platforms(look_up(options=("--insecure-registry", registry.host))) == BOTH


def test_proxy_variables(registry, other, look_up, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2%3Ax@{other.host}")
    assert (platforms(look_up()), other.requests) == (BOTH, [])
    monkeypatch.setattr(Origin, "is_loopback", False)
    options = ("--refresh", "--insecure-registry", registry.host)
    look_up(options=options).refused(2, "the proxy did not connect")
    assert other.requests[0][:2] == ("CONNECT", registry.host)
    assert {key.lower(): value for key, value in other.requests[0].headers.items()}[
        "proxy-authorization"
    ] == f"Basic {AUTH}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert platforms(look_up(options=options)) == BOTH


def test_retry_after_is_heeded_within_bounds(registry, look_up, monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: pauses.append(seconds) if seconds else sleep(0))
    registry.intercept = lambda handler, _: len(registry.requests) == 1 and handler.reply(429, b"", {"Retry-After": 7})
    assert (platforms(look_up()), pauses) == (BOTH, [7])
    registry.intercept = lambda handler, _: handler.reply(429, b"", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})
    look_up(options=["--refresh"]).refused(2, "429", "log in for a higher limit")
    assert (len(registry.requests), pauses) == (3, [7])
    registry.intercept = lambda handler, _: handler.reply(503)
    look_up(options=["--refresh"]).refused(2, "answered 503")
    assert len(registry.requests) == 7


def truncate(handler, _):
    handler.close_connection = True
    return handler.reply(200, b'{"manifests": [', {"Content-Length": 99})


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (lambda *_: threading.Event().wait(1) or True, "timed out"),
        (truncate, "cut short"),
        (lambda handler, _: handler.reply(200, b" " * (5 << 20)), "larger than 4 MiB"),
        (lambda handler, _: handler.reply(200, b"<html>hunter2"), "not a manifest"),
        (
            lambda handler, _: handler.reply(200, b'{"manifests": []}', {"Docker-Content-Digest": DIGEST}),
            "does not match its digest",
        ),
        (lambda handler, _: handler.reply(200, b'{"manifests": [{"digest": "../../x"}]}'), "malformed digest"),
        (lambda handler, request: handler.reply(302, b"", {"Location": request.path}), "redirects without end"),
    ],
    ids=["stall", "truncated", "huge", "html", "digest", "path", "loop"],
)
def test_faults(fault, expected, registry, look_up):
    registry.intercept = fault
    look_up(options=("--timeout", "0.6" if expected == "timed out" else "30")).refused(
        2, f"{registry.host}/app:1", expected
    )


def test_an_answer_must_match_the_digest_that_was_asked_for(registry, look_up):
    registry.images.paths[f"/v2/app/manifests/{DIGEST}"] = registry.images.paths["/v2/app/manifests/1"]
    look_up(f"app:1@{DIGEST}").refused(2, "does not match its digest")


def test_distinct_images_are_asked_for_once_and_together(registry, look_up):
    names = [f"app:v{index}" for index in range(6)]
    for name in names:
        registry.images.index("app", BOTH, name[4:])
    registry.images.index("app", BOTH, "latest")
    together = threading.Barrier(7, timeout=20)
    registry.intercept = lambda *_: together.wait() < 0
    assert platforms(look_up(*names, *names, "app", "app:latest")) == BOTH
    assert len(registry.requests) == 7


def test_the_cache(registry, look_up, monkeypatch):
    def methods():
        registry.requests.clear()
        assert platforms(look_up()) == BOTH
        return [each.method for each in registry.requests]

    assert (methods(), methods()) == (["GET"], [])
    (entry,) = (Path.home() / ".cache" / "placer" / "images").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"arm64", b"s390x"))
    assert (methods(), methods()) == (["GET"], [])
    monkeypatch.setattr(resolver, "TAG_SECONDS", 0)
    assert methods() == ["HEAD"]
    monkeypatch.setenv("PLACER_CACHE_DIR", str(write("a-file", "")))
    assert methods() == ["GET"]


def test_the_lock_gains_what_is_missing_and_refresh_asks_again(registry, look_up, cli):
    registry.images.single("aaa", "linux/amd64", "1")
    digest = json.loads(look_up(options=["--lock"]).out)["images"][0]["digest"]
    assert Path("placer.lock").read_text().partition("\n")[2] == (
        f'version: 1\nimages:\n  "{registry.host}/app:1":\n    digest: {digest}\n    platforms:\n      - linux/amd64\n      - linux/arm64\n'
    )
    registry.images.index("app", ["linux/s390x"], "1")
    look_up("app:1", "aaa:1", options=["--lock"])
    text = Path("placer.lock").read_text()
    assert (text.index("/aaa") < text.index("/app"), "s390x" in text) == (True, False)
    connections = registry.connections
    assert (
        "arm64"
        in cli(
            "apply", "-p", "multi-arch", stdin=stream(pod(containers=[container(image=f"{registry.host}/app:1")]))
        ).out
    )
    assert registry.connections == connections
    look_up("app:1", "gone:1", options=["--lock", "--refresh"]).refused(2, "gone:1")
    assert Path("placer.lock").read_text() == text
    assert "out of date for 1 image" in look_up(options=["--refresh"]).err
    look_up(options=["--lock", "--refresh"])
    assert all(word in Path("placer.lock").read_text() for word in ("/aaa", "s390x"))


def test_parallel_runs_share_the_cache_and_the_lock(registry):
    runs = []
    for index in range(4):
        registry.images.index("app", BOTH, f"v{index}")
        path = write(
            f"{index}.json",
            pod(containers=[container(image=f"{registry.host}/app:{tag}") for tag in ("1", f"v{index}")]),
        )
        runs.append(subprocess.Popen([PLACER, "images", "--lock", "-q", path], stdout=subprocess.DEVNULL))
    assert [each.wait() for each in runs] == [0] * 4
    assert Path("placer.lock").read_text().count("digest") == 5
