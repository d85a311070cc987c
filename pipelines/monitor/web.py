"""The web app as a part of ``nextpoll up``, on the socket that it inherits."""

import gc
import socket
import sys
from contextlib import closing, suppress

from nextpoll.options import FetchOptions
from pipelines.web.access import tokens_for
from pipelines.web.app import create_app, server
from warehouse.workspace import Workspace

if __name__ == "__main__":
    with suppress(KeyboardInterrupt), closing(Workspace.from_environment()) as workspace:
        listener = socket.socket(fileno=int(sys.argv[1]))
        token, read_token = tokens_for(listener.getsockname()[0])
        app = create_app(workspace, token, read_token=read_token)
        app.state.fetching = FetchOptions.model_validate_json(sys.argv[2])
        gc.freeze()  # A search of all the libraries for garbage would stall a page now and then.
        server(app).run([listener])
