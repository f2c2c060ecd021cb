"""Cases for the operators on questions and answers."""

from .case import ALL, PAIR, TEXT, Case


def examples(threshold, reply):
    arguments = {"seed_file": "tests/llm/seeds.jsonl", "similarity_threshold": threshold}
    return Case("generate_qa_from_examples_mapper", arguments, TEXT, [reply])


SIMILAR = (
    "【问题】Why is the lake salty?【回答】Rivers carry the salt. . Into the lake the salt stays."
)

CASES = [
    Case(
        "generate_qa_from_text_mapper",
        {},
        TEXT,
        ["Sure.\nHuman: Who?\nAssistant: Ann\nand Bo.\nHuman: Where?\nAssistant: There.\n"],
        ALL,
    ),
    Case(
        "generate_qa_from_text_mapper",
        {
            "max_num": 1,
            "enable_vllm": True,
            "output_pattern": r"Q:(.*?)A:(.*?)(?=Q:|\Z)",
            "query_key": "q",
        },
        TEXT,
        ["Q: a A: b Q: c A: d"],
    ),
    examples(0.7, "【问题】\nA colour?\n【回答】\nRed.\n【问题】\nAnother?\n【回答】\nBlue.\n"),
    examples(0.7, "【问题】水几度结冰？【回答】零度。"),
    # These thresholds lie just either side of the reply's ROUGE-L.
    examples(0.69230768, SIMILAR),
    examples(0.69230769, SIMILAR),
    Case(
        "generate_qa_from_examples_mapper",
        {
            "seed_file": "tests/llm/one_seed.jsonl",
            "example_num": 1,
            "system_prompt": "More.",
            "input_template": "<{}>",
            "example_template": "[{0}]",
            "qa_pair_template": "{1}<-{0};",
            "output_pattern": r"(\w+)->(\w+)",
            "history_key": "before",
        },
        TEXT,
        ["a->b c->d"],
        ALL,
    ),
    Case(
        "optimize_qa_mapper",
        {},
        PAIR,
        ["Hm.", "Here:\n【问题】\nWho met there?\n【回答】\nAnn.\nAnd Bo.\n"],
    ),
    Case(
        "optimize_qa_mapper",
        {
            "is_hf_model": False,
            "system_prompt": "Better.",
            "input_template": "<{}>",
            "qa_pair_template": "{}|{}",
            "output_pattern": r"(.*)\|(.*)",
        },
        PAIR,
        [" | ", " |Ann and Bo."],
        ALL,
    ),
    Case("optimize_query_mapper", {}, PAIR, ["  ", " Who met at the mill?\n"]),
    Case(
        "optimize_response_mapper",
        {"enable_vllm": True, "response_key": "text"},
        PAIR,
        ["Ann and Bo.\n"],
    ),
    Case(
        "calibrate_qa_mapper",
        {},
        PAIR,
        ["Here: 【问题】a【回答】b", "【问题】\nWho met Bo?\n【回答】\nAnn.\nThis line is lost."],
    ),
    Case(
        "calibrate_qa_mapper",
        {
            "system_prompt": "Check.",
            "input_template": "{qa_pair} by {reference}",
            "reference_template": "({})",
            "qa_pair_template": "{}/{}",
            "output_pattern": "(?s)(.*)/(.*)",
        },
        PAIR,
        ["a\nb/c"],
        ALL,
    ),
    Case("calibrate_query_mapper", {}, PAIR, [" Who met Bo? "]),
    Case("calibrate_response_mapper", {}, PAIR, ["【问题】a【回答】b"]),
    Case(
        "calibrate_response_mapper",
        {"output_pattern": r"(Answer|A): ((\w+) .*)"},
        PAIR,
        ["A: Ann did. \nBye."],
    ),
    Case("calibrate_response_mapper", {"output_pattern": "A: (.*)"}, PAIR, ["Just A: Ann."]),
    Case(
        "pair_preference_mapper",
        {},
        PAIR,
        ["【回答】Nobody.【原因】", "So\n【回答】\nNobody.\n【原因】\nIt is\nfalse."],
    ),
    Case(
        "pair_preference_mapper",
        {
            "system_prompt": "Worse.",
            "input_template": "{reference}|{query}|{response}",
            "output_pattern": "(.*) because (.*)",
            "rejected_key": "bad",
            "reason_key": "why",
        },
        {"query": "q", "response": "r"},
        ["No because false"],
        ALL,
    ),
]
