"""Records what Data-Juicer's LLM operators make of scripted replies.

Run it from the repository's root, with a Python that has Data-Juicer 1.6.1 and rouge 1.0.1. It
writes cases.jsonl and arguments.json. A stub stands in for every model, so nothing is sent or loaded.
"""

import copy
import inspect
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
from data_juicer.ops import OPERATORS, Aggregator, Filter
from scripted import CASES

HERE = Path(__file__).parent
META, STATS, BATCH_META = "__dj__meta__", "__dj__stats__", "__dj__batch_meta__"


class Script:
    """An API client, a transformers pipeline and a vLLM engine, with the same replies."""

    def __init__(self, replies):
        self.left = list(replies)
        self.sent = []
        # The counts of dj-sql's mock server.
        self.last_response = {
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        }

    def __call__(self, messages, **options):
        self.sent.append(copy.deepcopy(messages))
        if not self.left:
            sys.exit(f"no reply is left for {messages}")
        reply = self.left.pop(0)
        return [{"generated_text": reply}] if "return_full_text" in options else reply

    def chat(self, messages, _sampling):
        return [SimpleNamespace(outputs=[SimpleNamespace(text=self(messages))])]

    def encode(self, text):
        """As many tokens as dj-sql estimates."""
        return range((sum(1 if c.isascii() else 4 for c in text) + 3) // 4)


def bare_model(script):
    """A model and a processor for the operators that call `generate`. It decodes the reply alone."""
    processor = MagicMock()
    inputs = processor.return_value.to.return_value
    inputs.input_ids = np.zeros((1, 1))
    model = MagicMock()
    model.generate.return_value = np.zeros((1, 2)).view(
        type("Tensor", (np.ndarray,), {"cpu": lambda self: self})
    )

    def reply(*_, **__):
        return script(processor.apply_chat_template.call_args.args[0])

    processor.decode = reply
    processor.batch_decode = lambda *_, **__: [reply()]
    return model, processor


def stub_out(kind, script):
    def get_model(model_key, *_, **__):
        if model_key["model_type"] == "api" and not model_key.get("return_processor"):
            return script
        if model_key["model_type"] == "huggingface" and not model_key.get("return_pipe"):
            return bare_model(script)
        return script, script

    stubs = {
        "prepare_model": lambda **key: key,
        "get_model": get_model,
        "update_sampling_params": lambda params, *_: params,
        "vllm": MagicMock(),
        "torch": MagicMock(),
    }
    for owner in [*kind.__mro__, OPERATORS.modules["nested_aggregator"]]:
        names = vars(sys.modules[owner.__module__])
        if "prepare_model" in names:
            names.update(stubs)
            if "list(set(" in inspect.getsource(owner):
                # A set's order changes from run to run. dj-sql keeps the reply's.
                names["set"] = dict.fromkeys


def run_pipeline(kind, arguments, row, script):
    """Its two halves, without Ray between them."""
    keys = {"query_key": arguments.get("query_key", "query"), "sampling_params": {}}
    keys["system_prompt"] = arguments.get("system_prompt")
    if hasattr(kind, "vision_preprocess"):
        request = kind.vision_preprocess(row, image_key="images", **keys)
    else:
        request = kind.preprocess_fn(row, **keys)
    answered = {**row, "generated_text": script(request["messages"])}
    return [kind.postprocess_fn(answered, arguments.get("response_key", "response"), list(row))]


def run(name, arguments, row, script):
    kind = OPERATORS.modules[name]
    stub_out(kind, script)
    if name.endswith("_pipeline"):
        return run_pipeline(kind, arguments, row, script)
    operator = kind(**arguments)
    if isinstance(operator, Filter):
        row = operator.compute_stats_single({STATS: {}, **row})
        return [row] if operator.process_single(row) else []
    row = {BATCH_META if isinstance(operator, Aggregator) else META: {}, **row}
    if not operator.is_batched_op():
        return [operator.process_single(row)]
    columns = operator.process_batched({key: [value] for key, value in row.items()})
    return [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]


def without_defaults(message, roles):
    """Default prompts are not recorded, and neither are pixels."""
    content = message["content"] if message["role"] in roles else None
    if isinstance(content, list):
        content = [part if part["type"] == "text" else {"type": "image"} for part in content]
    return {"role": message["role"], "content": content}


def record(case):
    name, arguments, row, replies, roles = case
    script = Script(replies)
    rows = run(name, copy.deepcopy(arguments), copy.deepcopy(row), script)
    if script.left:
        sys.exit(f"{name} did not ask for {script.left}")
    rows = [
        {key: value for key, value in sorted(it.items()) if value != {}} for it in map(plain, rows)
    ]
    line = {"op": name, "arguments": arguments, "row": row, "replies": replies, "rows": rows}
    if roles:
        line["sent"] = [[without_defaults(it, roles) for it in sent] for sent in script.sent]
    return line


def plain(value):
    return json.loads(json.dumps(value, default=np.ndarray.tolist))


def defaults(name):
    """Each argument's default. That of a prompt is left out."""
    owners = [it for it in OPERATORS.modules[name].__mro__ if ".base_op" not in it.__module__]
    found = {}
    for owner in reversed(owners):
        if inspect.isfunction(vars(owner).get("__init__")):
            for key, it in list(inspect.signature(owner.__init__).parameters.items())[1:]:
                if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
                    found[key] = None if it.default is it.empty or key == "prompt" else it.default
    return found


def main():
    lines = [json.dumps(record(case), ensure_ascii=False) + "\n" for case in CASES]
    (HERE / "cases.jsonl").write_text("".join(lines), encoding="utf-8")
    names = sorted({case.op for case in CASES})
    lines = [f'"{name}": {json.dumps(defaults(name), ensure_ascii=False)}' for name in names]
    (HERE / "arguments.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
