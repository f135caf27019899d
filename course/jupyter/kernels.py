"""How JupyterLab starts the kernel of a lesson."""

from jupyter_server.services.kernels.kernelmanager import ServerKernelManager


class LessonKernelManager(ServerKernelManager):
    """Its Python kernels say what to run when a cell is run before the set-up cell."""

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = super().format_kernel_cmd(extra_arguments)
        if "ipykernel_launcher" in command:
            command.append("--IPKernelApp.extra_extensions=decoder_course.before_set_up")
        return command
