# How many seconds a test waits for what must happen. Only a test that fails waits so long. It stays below
# a tool's default timeout, which would end a call that the test expects something else to end.
PATIENCE = 45
# And for a command or a server's start, which may have to migrate first.
START_PATIENCE = 300
