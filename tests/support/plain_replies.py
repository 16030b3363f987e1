"""Replies and answers' probabilities by plain transformers and plain hooks, one prompt at a time."""

import re
from contextlib import ExitStack, contextmanager

import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

DOWN = re.compile(r".*\.\d+\.(output\.dense|fc2|(mlp|ffn)\.(down_proj|c_proj|dense_4h_to_h|fc_out|Wo|lin2))")


class Plain:
    def __init__(self, name, causal=True, chat=False):
        loader = AutoModelForCausalLM if causal else AutoModelForMaskedLM
        self.model = loader.from_pretrained(name, dtype=torch.float32).eval().requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.downs = [module for name, module in self.model.named_modules() if DOWN.fullmatch(name)]
        self.causal, self.chat = causal, chat

    @contextmanager
    def changed(self, neurons, scale=None, values=None):
        with ExitStack() as hooks:
            for place, (layer, index) in enumerate(neurons):

                def change(_module, inputs, index=index, place=place):
                    changed = inputs[0].clone()
                    changed[..., index] = changed[..., index] * scale if values is None else float(values[place])
                    return changed

                hooks.enter_context(self.downs[layer].register_forward_pre_hook(change))
            yield

    def before_answer(self, prompt):
        text = prompt.partition("[MASK]")[0].rstrip()
        if not self.chat:
            return self.tokenizer.encode(text)
        turns = [{"role": "user", "content": text}]
        return self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)

    def reply(self, prompt, tokens):
        given = torch.tensor([self.before_answer(prompt)])
        mask = torch.ones_like(given)
        whole = self.model.generate(
            given, attention_mask=mask, max_new_tokens=tokens, do_sample=False, tokenizer=self.tokenizer
        )
        return self.tokenizer.decode(whole[0, given.shape[1] :], skip_special_tokens=True)

    def input_for(self, prompt, answer):
        """Returns the token ids, the answer's positions and its tokens."""
        tokens = self.tokenizer.encode(answer if self.chat else f" {answer}", add_special_tokens=False)
        if self.causal:
            before = self.before_answer(prompt)
            return before + tokens[:-1], [*range(len(before) - 1, len(before) - 1 + len(tokens))], tokens
        ids = self.tokenizer.encode(prompt.replace("[MASK]", self.tokenizer.mask_token * len(tokens)))
        return ids, [at for at, token in enumerate(ids) if token == self.tokenizer.mask_token_id], tokens

    def log_probability(self, prompt, answer):
        ids, positions, tokens = self.input_for(prompt, answer)
        logits = self.model(torch.tensor([ids])).logits[0, positions].double()
        return logits.log_softmax(-1)[range(len(tokens)), tokens].sum()

    def likeliest(self, prompt, answers):
        return max(answers, key=lambda answer: self.log_probability(prompt, answer))
