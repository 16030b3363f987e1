"""Models that are only a config, so that a test can have a large one."""

import json

LLAMA_8B = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "torch_dtype": "bfloat16"}
LLAMA_8B |= {"num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14_336}


def save_config(folder, config, name="config.json"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(config))
    return str(folder)


def cached_as(cache, name):
    """Gives the folder in which the hub's cache has the files of a model's main branch."""
    home = cache / f"models--{name.replace('/', '--')}"
    (home / "refs").mkdir(parents=True)
    (home / "refs/main").write_text("a" * 40)
    return home / "snapshots" / ("a" * 40)
