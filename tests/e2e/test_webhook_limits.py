"""The webhook's limits, as a real API server meets them."""

from tests.e2e.test_live import register
from tests.support.webhook import Webhook
from tests.webhook.test_webhook_limits import ENDLESS, costly_pod, costly_profile, large_pod


def test_large_pods_are_placed_or_refused_with_the_reason(cluster):
    with Webhook("-p", costly_profile(ENDLESS), "--deny-conflicts") as hook:
        register(cluster, hook)
        large = large_pod()
        assert cluster.call("POST", "/api/v1/{ns}/pods", large)["spec"]["nodeSelector"] == {"pool": "ml"}
        # This answer is addressed from the head of the body alone.
        refusal = cluster.call("POST", "/api/v1/{ns}/pods", costly_pod(**large["spec"]), check=False)
        assert "placer: the review took more than 2 s" in refusal["message"]
        assert f"{cluster.namespace}: a pod was not placed" in hook.log.read_text()
