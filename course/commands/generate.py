"""`decoder-course generate`."""

from typing import Annotated

import typer

from course.commands import language_options as options
from course.commands import stop


def generate(
    prompt: Annotated[str, typer.Argument(help="The text to continue, in quotes.")] = "",
    model: options.Model = None,
    published: options.Published = None,
    adapter: options.Adapter = None,
    code: options.Code = None,
    temperature: options.Temperature = 0.8,
    top_k: options.TopK = 50,
    top_p: options.TopP = None,
    seed: options.Seed = None,
    max_tokens: options.MaxTokens = 200,
    device: options.Device = "auto",
    precision: options.PrecisionOption = options.Precision.float32,
) -> None:
    """Continue a text with a language model. Only the continuation goes to standard output."""
    options.check_choice(model, published, adapter, code, precision)

    from course.speaking import Choice, show
    from decoder_models.sampling import Sampling

    try:
        sampling = Sampling(temperature, top_k or None, top_p, seed)
        with Choice(model, published, adapter, code, device, precision).opened() as loaded:
            show(loaded.stream(prompt, max_tokens, sampling))
            print()
    except BrokenPipeError:
        raise  # such as `| head`: typer ends quietly
    except (ValueError, OSError) as error:
        stop(str(error))
