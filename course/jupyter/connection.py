"""The link between a page and its kernel, for JupyterLab and the lectures alike."""

from typing import Any

from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection


class EagerConnection(ZMQChannelsWebsocketConnection):
    """Sends each message at once.

    A kernel answers a click with several small messages. By default, TCP holds the second until
    the first is acknowledged, which adds 40 ms to every repaint of an explorer.
    """

    def connect(self) -> Any:
        self.websocket_handler.set_nodelay(True)
        return super().connect()
