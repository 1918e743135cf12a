"""httpx2, without its limit of five seconds. On a busy machine, a new server's first page takes longer."""

from functools import partial

import httpx2

from tests.support import PATIENCE

Client = partial(httpx2.Client, timeout=PATIENCE)
get = partial(httpx2.get, timeout=PATIENCE)
post = partial(httpx2.post, timeout=PATIENCE)
request = partial(httpx2.request, timeout=PATIENCE)
