"""httpx2, without its limit of five seconds. On a busy machine, a new server's first page takes longer."""

from functools import partial

import httpx2

SECONDS = 60

Client = partial(httpx2.Client, timeout=SECONDS)
get = partial(httpx2.get, timeout=SECONDS)
post = partial(httpx2.post, timeout=SECONDS)
request = partial(httpx2.request, timeout=SECONDS)
