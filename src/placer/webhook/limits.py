"""What one webhook process may spend. Together, the sizes fit in the memory limit that its manifests set."""

MEMORY_MIB = 256

MOST_CONNECTIONS = 512
MOST_BUFFERED_BYTES = 16 << 20
"""Of unfinished requests and of answers, over all connections."""
MOST_HEADERS = 100
LARGEST_BODY = 4 << 20
"""The API server takes objects of up to 3 MiB."""
REQUEST_SECONDS = 10.0
"""For a new connection to start a request, and for a request to arrive."""
IDLE_SECONDS = 120.0
"""Longer than the API server keeps a connection, so that it never reuses one that is closing."""

SMALL_BODY = 64 << 10
QUICK_SECONDS = 0.02
"""The most CPU time that a small review gets in the serving process, before it moves to a worker."""
WORKERS = 2
WORKER_SECONDS = 2.0
WORKER_BYTES = 40 << 20
MOST_BYTES_IN_REVIEW = 16 << 20
MOST_IMAGES = 128
"""That one pod may have looked up."""
LOOKUP_SECONDS = 2.0
"""That a review waits for registries. A slower look-up goes on, so the next pod has its answer."""
REVIEW_SECONDS = 4.0
"""For a whole review, with all of its waiting."""
API_SERVER_SECONDS = 5
