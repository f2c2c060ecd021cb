"""Cases for the operators that write a reply into the row."""

from .case import ALL, IMAGES, PAIR, TEXT, Case

CASES = [
    Case(
        "optimize_prompt_mapper",
        {"gen_num": 2},
        {"id": 1, "prompt": "Sum up."},
        ["Hm.", "【提示词】\nSum up briefly.\n【注】x", "【提示词】Be brief."],
    ),
    Case(
        "optimize_prompt_mapper",
        {
            "max_example_num": 2,
            "keep_original_sample": False,
            "system_prompt": "Tune.",
            "input_template": "<{}>",
            "example_template": "[{}]",
            "prompt_template": "'{}'",
            "output_pattern": r"p\d",
            "prompt_key": "p",
        },
        {"id": 1, "p": "p0"},
        ["p1", "try p2", "p3 or p4"],
        ALL,
    ),
    Case("optimize_prompt_mapper", {}, TEXT, []),
    Case("text_tagging_by_prompt_mapper", {}, TEXT, [" 其他\n"]),
    Case(
        "text_tagging_by_prompt_mapper",
        {"enable_vllm": False, "prompt": "{tag_list}: {text}", "tag_list": ["tale", "it's", "诗"]},
        TEXT,
        ["tale"],
        ALL,
    ),
    Case(
        "sentence_augmentation_mapper",
        {"task_sentence": "Change the place.", "text_key_second": "second"},
        TEXT,
        [' "Ann met Bo at the "inn"."\n'],
    ),
    Case(
        "mllm_mapper",
        {},
        {"text": "What is it?", "images": [*IMAGES, IMAGES[0]]},
        ["A dot.", "Fog."],
        ALL,
    ),
    Case("mllm_mapper", {}, {**TEXT, "images": []}, []),
    Case("llm_ray_vllm_engine_pipeline", {}, PAIR, [" Ann and Bo.\n"], ALL),
    Case(
        "llm_ray_vllm_engine_pipeline",
        {"system_prompt": "Be brief.", "query_key": "text", "response_key": "out"},
        TEXT,
        ["Nice."],
        ALL,
    ),
    Case(
        "vlm_ray_vllm_engine_pipeline",
        {"system_prompt": "Look."},
        {"query": "Which is larger?", "images": IMAGES},
        ["The second."],
        ALL,
    ),
]
