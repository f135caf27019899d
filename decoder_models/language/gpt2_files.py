"""GPT-2's files for lesson 18, which converts them itself, and so cannot use `load_or_tiny`."""

from decoder_models.hub import PublishedError
from decoder_models.language.loading import load
from decoder_models.language.published import GPT2, Files, fetch
from reference.gpt2_layout import as_published


def fetch_gpt2_or_tiny(grading: bool = False) -> Files:
    """GPT-2 or, where it cannot be had, stories-gpt in the same layout, and a line on why."""
    if not grading:
        try:
            return fetch(GPT2, download=True)
        except PublishedError as error:
            print(error)
            print("The lesson carries on with stories-gpt, which knows only animal stories.")
    tiny = load("stories-gpt")
    weights = as_published(tiny.model.state_dict(), tiny.model.config.layers)
    return Files(tiny.model.config, weights, tiny.tokenizer, tiny.stop_ids, tiny.template)
