# How many seconds a test waits for what must happen. Only a test that fails waits so long. It stays below
# `tool_pool.LONGEST_WAIT`, after which a run notices by itself what a lost event should have told it.
PATIENCE = 25
# And for a command or a server's start, which may have to migrate first.
START_PATIENCE = 300
