"""Each solved lesson's time and memory, from top to bottom in a kernel, and those of a chat.

It runs part two unless lessons are named. Download the published models first, by running it once.
"""

import argparse
import sys
import tempfile

import torch

from benchmarks import common
from course import material, routes
from decoder_models import language

RUN = "import sys, nbclient, nbformat; nbclient.execute(nbformat.read(sys.argv[1], 4), timeout=900)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    _, part_two = routes.parts(material.lesson_names()).values()
    parser.add_argument("lessons", nargs="*", default=part_two)
    runs = {
        lesson: ([sys.executable, "-c", RUN, str(material.solution_path(lesson))], "")
        for lesson in parser.parse_args().lessons
    }
    chat = [*common.COMMAND, "chat", "--published", language.SMOLLM2, "--max-tokens", "40"]
    runs["`chat`, three turns"] = (chat, "Tell me about trains.\n" * 3)
    print(common.machine(torch.device("cpu")))
    common.print_header("What runs", "Time", "Peak memory", "Other load")
    for name, (command, typed) in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak, load = common.measure(command, folder, typed)
        common.print_row([name, f"{seconds:.0f} s", f"{peak:.2f} GB", load])


if __name__ == "__main__":
    main()
