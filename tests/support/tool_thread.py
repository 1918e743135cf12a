"""A stand-in for the tool process, on a thread: the same messages, but quick to start and to patch."""

import socket
import threading

from chatapp.toolbox import tool_process
from tools.process import child
from tools.process.handle import ToolProcess
from tools.process.pipe import Pipe


class ToolThread(ToolProcess):
    def __init__(self):
        super().__init__("")

    def _start(self, loader):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            theirs = socket.create_connection(listener.getsockname())
            ours, _ = listener.accept()
        self._pipe = Pipe(ours)

        def far_side():
            with theirs:
                child.serve(Pipe(theirs), tool_process.load)

        def near_side():
            with ours:
                self.talk(self._pipe)
            self.note_end("its thread")

        for work in far_side, near_side:
            threading.Thread(target=work, daemon=True).start()

    def cpu_seconds(self):
        return 0

    def end(self):
        self._pipe.hang_up()
