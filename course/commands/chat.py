"""`decoder-course chat`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from course.commands import language_options as options
from course.commands import stop
from decoder_course.text import lines_of


def chat(
    model: options.Model = None,
    published: options.Published = None,
    adapter: options.Adapter = None,
    code: options.Code = None,
    system: Annotated[
        str | None, typer.Option(help="The system message. Default: the model's own.")
    ] = None,
    temperature: options.Temperature = 0.3,
    top_k: options.TopK = 50,
    top_p: options.TopP = None,
    seed: options.Seed = None,
    max_tokens: options.MaxTokens = 256,
    device: options.Device = "auto",
    precision: options.PrecisionOption = options.Precision.float32,
) -> None:
    """Talk to a chat model: a turn from each line of standard input."""
    options.check_choice(model, published, adapter, code, precision)

    from course.speaking import Choice, show
    from course.terminal import remark
    from decoder_models.language import Chat
    from decoder_models.language.chat import TooLongError
    from decoder_models.sampling import Sampling

    refused, remarks = False, list[str]()
    try:
        sampling = Sampling(temperature, top_k or None, top_p, seed)
        choice = Choice(model, published, adapter, code, device, precision)
        with choice.opened(for_chat=True) as loaded:
            conversation = Chat(loaded, system, sampling, max_tokens, remarks.append)
            for turn in _turns():
                try:
                    show(conversation.stream(turn))
                except KeyboardInterrupt:
                    remarks.append("The reply was stopped. The model remembers what it had said.")
                except TooLongError as error:
                    refused = True
                    remarks.append(str(error))
                print(flush=True)
                while remarks:
                    remark(f"({remarks.pop(0)})")
    except BrokenPipeError:
        raise  # such as `| head`: typer ends quietly
    except (ValueError, OSError) as error:
        stop(str(error))
    if refused and not sys.stdin.isatty():
        raise typer.Exit(1)


def _turns() -> Iterator[str]:
    """The lines that are not empty. Each is answered before the next is read."""
    if not sys.stdin.isatty():
        yield from filter(None, map(str.strip, lines_of(sys.stdin.buffer, "the input")))
        return
    typer.echo("Type a message, then Enter. Ctrl+C stops a reply, or here ends the chat.", err=True)
    try:
        while True:
            typer.echo("\nYou: ", nl=False, err=True)
            if line := input().strip():
                yield line
    except (KeyboardInterrupt, EOFError):
        typer.echo(err=True)
