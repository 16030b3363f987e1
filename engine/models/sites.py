"""The modules whose input is a site to patch, in a model that has no adapter."""

import re

from torch import nn

from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError

_BLOCK = re.compile(r".+\.\d+(?=\.)")
_ATTENTION_OUTPUT = re.compile(r".*(attn|attention)\.(output\.dense|dense|o_proj|out_proj|c_proj|out_lin|Wo|o)")


def site_modules(network: Network, site: str) -> list[nn.Module]:
    """One for each layer."""
    if site == "mlp":
        return network.down_projections
    names = {module: name for name, module in network.model.named_modules()}
    prefixes = [found for down in network.down_projections for found in _BLOCK.findall(names[down])]
    blocks = [network.model.get_submodule(prefix) for prefix in prefixes]
    if site == "stream":
        return blocks
    by_block = [[part for name, part in each.named_modules() if _ATTENTION_OUTPUT.fullmatch(name)] for each in blocks]
    if any(len(found) != 1 for found in by_block):
        raise KattrError("The output of this model's attention was not found, so that site cannot be traced.")
    return [found for [found] in by_block]
