"""A kernel lasts as long as its page. Voilà ends only the kernel of a page that had loaded."""

import asyncio
from typing import Any

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager

# Seconds for a page to connect, or to connect again. They are counted one by one, and not read
# from the clock, so that a laptop may sleep.
PATIENCE = 60


class PageKernel:
    """Stands for the server's kernel manager in one request, to learn which kernel it starts."""

    def __init__(self, manager: AsyncMappingKernelManager) -> None:
        self._manager = manager
        self._id: str | None = None
        self.page_left = False  # while it was loading

    def __getattr__(self, name: str) -> Any:
        return getattr(self._manager, name)

    async def start_kernel(self, **options: Any) -> str:
        self._id = started = await self._manager.start_kernel(**options)
        return started

    async def end_with_page(self) -> None:
        """Wait until no page is connected to the kernel, and then end it."""
        alone = 0
        while self._id is not None and self._id in self._manager:
            if self.page_left or alone >= PATIENCE:
                return await self._manager.shutdown_kernel(self._id, now=True)
            alone = 0 if self._manager.kernel_model(self._id)["connections"] else alone + 1
            await asyncio.sleep(1)
