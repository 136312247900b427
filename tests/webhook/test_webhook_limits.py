"""No review, profile or client holds the webhook up, or fills its memory."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import placer
from placer.webhook.reviewer import can_outgrow_the_pod
from tests.support.helpers import ML, ML_PROFILE, ML_TOLERATION, container, pod, write
from tests.support.webhook import Webhook, eventually, review, with_limits

# One takes hours inside a single comparison in C, and the other takes terabytes.
ENDLESS = "spec | {a: [@], b: [@]}" + " | {a: [a, a], b: [b, b]}" * 40 + " | a == b"
GREEDY = "metadata.annotations" + " | join('', [to_string(@), to_string(@)])" * 40


def costly_profile(expr):
    rules = [{"match": {"name": "costly", "expr": expr}, "pool": "ml"}, {"pool": "ml"}]
    return write("p.yaml", {"pools": {"ml": {"labels": {"pool": "ml"}}}, "rules": rules})


def costly_pod(**spec):
    return {**pod(**spec), "metadata": {"name": "costly", "annotations": {"a": "b"}}}


def large_pod(size=1 << 20):
    return pod(containers=[{**container(), "args": ["x" * size]}])


def is_closed(connection):
    """Wait for the server to close a socket."""
    connection.settimeout(30)
    try:
        while connection.recv(1 << 16):
            pass
    except TimeoutError:
        return False
    except OSError:
        pass
    return True


def test_only_a_large_review_takes_a_worker():
    with Webhook(*ML, program=with_limits(QUICK_SECONDS=30)) as hook:
        assert hook.admit(pod())[0]["spec"]["tolerations"] == [ML_TOLERATION]
        assert hook.metric("placer_workers_total") == 0
        assert hook.admit(large_pod(3 << 20))[0]["spec"]["tolerations"] == [ML_TOLERATION]
        assert hook.request("POST", "/mutate", b" " * (1 << 20))[0] == 400
        assert hook.metric("placer_workers_total") == 2


def test_a_small_review_that_proves_slow_is_finished_by_a_worker():
    profile = costly_profile("spec.containers[?" + " && ".join(["length(name)"] * 50) + "]")
    with Webhook("-p", profile, program=with_limits(WORKER_SECONDS=60, REVIEW_SECONDS=60)) as hook:
        obj = costly_pod(containers=[{"name": f"c{index}"} for index in range(2000)])
        assert len(review(obj)) < 64 << 10
        assert hook.admit(obj)[0]["spec"]["nodeSelector"] == {"pool": "ml"}
        assert hook.metric("placer_workers_total") == 1


def test_probes_and_other_reviews_are_answered_during_a_slow_one():
    limits = with_limits(WORKER_SECONDS=60, REVIEW_SECONDS=60)
    with Webhook("-p", costly_profile(ENDLESS), program=limits) as hook, ThreadPoolExecutor() as pool:
        slow = pool.submit(hook.admit, costly_pod())
        eventually(lambda: hook.metric("placer_workers_total"))
        assert hook.request("GET", "/healthz")[0] == 200
        assert "patch" in hook.admit(pod())[1]
        assert "patch" in hook.admit(large_pod())[1]
        assert not slow.done()
        # As the kernel would, if the pod ran out of memory.
        (worker,) = hook.workers()
        os.kill(worker, 9)
        assert "placer left this pod unchanged" in slow.result()[1]["warnings"][0]


@pytest.mark.parametrize("flags", [(), ("--deny-conflicts",)])
@pytest.mark.parametrize("obj", [costly_pod(), costly_pod(**large_pod()["spec"])], ids=["small", "large"])
def test_a_review_that_does_not_end_is_given_up(obj, flags):
    with Webhook("-p", costly_profile(ENDLESS), *flags, program=with_limits(WORKER_SECONDS=0.3)) as hook:
        result, response = hook.admit(obj)
        assert (result, response["allowed"]) == (obj, not flags)
        assert "took more than 0.3 s" in (response["status"]["message"] if flags else response["warnings"][0])
        assert "shop: a pod was not placed" in hook.log.read_text()
        assert hook.workers() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_review_has_bounded_memory():
    with Webhook("-p", costly_profile(GREEDY), program=with_limits(WORKER_SECONDS=60, REVIEW_SECONDS=60)) as hook:
        for obj in (costly_pod(), pod(volumes=[{}] * 1_000_000)):
            assert "needs more than 40 MiB" in hook.admit(obj)[1]["warnings"][0]
        assert "patch" in hook.admit(pod())[1]


def test_reviews_that_find_no_worker_or_no_room_are_still_answered():
    limits = with_limits(WORKERS=1, WORKER_SECONDS=60, REVIEW_SECONDS=1)
    with Webhook("-p", costly_profile(ENDLESS), program=limits) as hook, ThreadPoolExecutor(6) as pool:
        for _, response in pool.map(hook.admit, [costly_pod()] * 6):
            assert "placer is busy" in response["warnings"][0]
    with Webhook(*ML, program=with_limits(MOST_BYTES_IN_REVIEW=5 << 20)) as hook:
        assert "placer is busy" in hook.admit(large_pod(2 << 20))[1]["warnings"][0]
        assert "patch" in hook.admit(pod())[1]
        uid_last = json.dumps(json.loads(review(large_pod(2 << 20))), sort_keys=True).encode()
        assert hook.request("POST", "/mutate", uid_last)[0] == 503


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("spec.containers[0:2].ports[?containerPort == `80`]", False),
        ("contains(['a', 'b', 'c'], metadata.name) || [spec.a, spec.b]", False),
        ("join(',', spec.containers[].name)", False),
        ("join(metadata.name, spec.containers[].name)", True),
        (ENDLESS, True),
        (GREEDY, True),
    ],
    ids=["filter", "lists", "join", "separator", "doubling", "greedy"],
)
def test_which_expressions_never_run_in_the_serving_process(expr, expected):
    assert can_outgrow_the_pod(placer.load_profile(str(costly_profile(expr)))) is expected


def test_a_pod_cannot_ask_for_images_without_end():
    with Webhook("-p", "multi-arch", program=with_limits(WORKER_SECONDS=60, REVIEW_SECONDS=60)) as hook:
        many = pod(containers=[container(image=f"app:{index}") for index in range(200)])
        assert "more than 128 images" in hook.admit(many)[1]["warnings"][0]
        assert "too long" in hook.admit(pod(containers=[container(image="a" * 5000)]))[1]["warnings"][0]


def test_a_profile_that_is_slow_to_load_blocks_neither_serving_nor_sigterm():
    script = """
import os, placer.loader
load = placer.loader.load
def slowly(references):
    if "slow" in open("p.yaml").read():
        open("loading", "w").close()
        while True:
            pass
    return load(references)
placer.loader.load = slowly
"""
    with Webhook("-p", write("p.yaml", ML_PROFILE), program=with_limits(script)) as hook:
        write("p.yaml", ML_PROFILE + "# slow\n")
        eventually(lambda: os.path.exists("loading"))
        assert hook.admit(pod())[0]["spec"]["tolerations"] == [ML_TOLERATION]
        hook.new_certificate()
        eventually(lambda: "Reloaded the certificate" in hook.log.read_text())
        assert hook.request("GET", "/healthz")[0] == 200
        hook.process.terminate()
        assert hook.process.wait(30) == 0


def test_half_open_connections_are_closed():
    with Webhook(*ML, program=with_limits(REQUEST_SECONDS=2)) as hook, ExitStack() as stack:
        silent, mid_handshake = (
            stack.enter_context(socket.create_connection(("127.0.0.1", hook.port))) for _ in range(2)
        )
        mid_handshake.sendall(b"\x16\x03\x01\x02\x00")
        unused = stack.enter_context(hook.open(b""))
        unfinished = [
            stack.enter_context(hook.open(start))
            for start in (b"POST /mutate HTTP/1.1\r\nHost", hook.head(100), hook.head(100) + b"{")
        ]
        assert [each.recv(12) for each in unfinished] == [b"HTTP/1.1 408"] * 3
        assert all(map(is_closed, [silent, mid_handshake, unused, *unfinished]))
        assert hook.metric('placer_dropped_connections_total{reason="slow"}') == 6
        assert hook.log.read_text().count("\n") == 1


def test_a_request_with_too_many_headers_is_not_kept():
    with Webhook(*ML, program=with_limits(REQUEST_SECONDS=600)) as hook:
        with hook.open(hook.head(10).replace(b"Host", b"a:b\r\n" * 2000 + b"Host")) as client:
            assert is_closed(client)
        assert hook.request("GET", "/healthz")[0] == 200
        assert hook.log.read_text().count("\n") == 1


def test_dripping_does_not_buy_a_request_more_time():
    with Webhook(*ML, program=with_limits(REQUEST_SECONDS=0.5)) as hook, hook.open(hook.head(10_000)) as client:

        def is_refused():
            try:
                client.sendall(b" ")
            except OSError:
                return True

        assert eventually(is_refused)


def test_a_connection_stays_open_between_requests_until_it_has_been_idle_too_long():
    with Webhook(*ML, program=with_limits(IDLE_SECONDS=2)) as hook, closing(hook.connect()) as connection:
        sockets = set()
        for _ in range(2):
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b"ok\n"
            sockets.add(connection.sock)
        assert [is_closed(each) for each in sockets] == [True]


def test_the_oldest_connection_makes_room_but_not_one_that_is_owed_an_answer():
    limits = with_limits(MOST_CONNECTIONS=5, REQUEST_SECONDS=600, WORKER_SECONDS=60, REVIEW_SECONDS=60)
    with Webhook("-p", costly_profile(ENDLESS), program=limits) as hook, ExitStack() as stack:
        body = review(costly_pod())
        owed = stack.enter_context(hook.open(hook.head(len(body)) + body))
        (worker,) = eventually(hook.workers)
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", hook.port))) for _ in range(10)]
        idle += [stack.enter_context(hook.open(b"")) for _ in range(10)]
        assert hook.request("GET", "/healthz")[0] == 200
        assert all(map(is_closed, idle[:17]))
        os.kill(worker, 9)
        assert owed.recv(12) == b"HTTP/1.1 200"


def test_the_largest_unfinished_body_makes_room():
    with Webhook(*ML, program=with_limits(MOST_BUFFERED_BYTES=1 << 20, REQUEST_SECONDS=600)) as hook:
        body = review(large_pod(600_000))
        with hook.open(hook.head(len(body)) + body[:-1]) as largest, hook.open(hook.head(10)) as waiting:
            smaller = hook.head(1 << 20) + b" " * 300_000
            with hook.open(smaller), hook.open(smaller):
                assert largest.recv(12) == b"HTTP/1.1 503"
                assert "patch" in hook.admit(pod())[1]
                assert hook.metric('placer_dropped_connections_total{reason="bytes"}') == 1
                waiting.sendall(b" " * 10)
                assert waiting.recv(12) == b"HTTP/1.1 400"


def test_connections_with_no_request_do_not_delay_the_exit():
    with Webhook(*ML, program=with_limits(REQUEST_SECONDS=600)) as hook, closing(hook.connect()) as used:
        used.request("GET", "/healthz")
        used.getresponse().read()
        with hook.open(b""), socket.create_connection(("127.0.0.1", hook.port)):
            hook.process.terminate()
            assert hook.process.wait(30) == 0
        # uvicorn logs an error when it gives up waiting.
        assert hook.log.read_text().count("\n") == 1
