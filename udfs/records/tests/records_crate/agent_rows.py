"""Random arguments, a row and its files for each operator of transcripts."""

import json
from random import choice, randint, random

WORDS = [
    *["", " ", "ok", "Wrote 3 bytes", "ERROR :", "errors", "\u00b2failed", "fa\u0130led", "it's"],
    *["not\x1cfound", "请求失败", "未失败", "找不到", "\n", "\x1f", "\u00a0", "😀é", '"q"', "\\"],
    *["/a/pdf/SKILL.md", "\\\u017fx\u0131\\sk\u0130ll.MD", "## cron\n", "##\x1ca.b ", "## 记忆"],
    *["check '9x/y_1/SKILL.md", "\u200b\x7f\x85\U0001fae8\ue000\uffff", "Negative", "\t\x08"],
]
SCALARS = [None, True, False, 0, 7, -0.0, 2.5, 1e16, 1.5e-7, 0.0001, "", [], {}]
TYPES = ["text", "text", "input_text", "thinking", "reasoning", "image_url", None]
ROLES = ["user", "User", "assistant", "assistant", "tool", "TOOL", "system", "tool_use", None]


def some(chance=0.5, **makers):
    """Some of the keys, each with one of its values or with what its function makes."""
    return {k: v() if callable(v) else choice(v) for k, v in makers.items() if random() < chance}


def several(make, most):
    return [make() for _ in range(randint(0, most))]


def counting():
    return "".join(f"{n}é " for n in range(randint(20, 220)))


def text():
    words = choice(["", " ", "\n"]).join(several(lambda: choice(WORDS), 4))
    return words + (counting() if random() < 0.03 else "")


def content(depth=2):
    kind = random()
    if kind < 0.5 or depth == 0:
        return text() if kind < 0.9 else choice(SCALARS)

    def inner():
        return content(depth - 1)

    def block():
        keys = ["text", "thinking", "reasoning", "reasoning_content", "value", "content"]
        return {**some(0.8, type=TYPES), **some(0.25, **dict.fromkeys(keys, inner))}

    return several(lambda: choice([block, block, inner])(), 3) if kind < 0.85 else block()


def call():
    names = [f"t{randint(0, 30)}", "grep", " grep ", " ", "", None]
    names = names[: choice([1, 6])]
    holder = [{"name": choice(names)}, None, "f"]
    return some(function=holder, function_call=holder, name=names) if random() < 0.95 else "x"


def message():
    if random() < 0.005:
        return choice([None, "hello", {"role": 3}])
    calls = [several(call, choice([2, 2, 2, 2, 2, 2, 2, 70])), None, {"name": "x"}]
    return {
        **some(0.9, role=ROLES, content=content),
        **some(0.15, tool_calls=calls, tool_use=calls),
    }


def messages():
    return several(message, 6) if random() < 0.95 else choice(SCALARS)


def dialog():
    def reply():
        holder = [{"content": content(1)}, {}, None]
        return some(message=holder, delta=holder, content=text)

    caps, flag = [0, -1, 5, 60, 527, 528, 560, 700], [True, False]
    limits = [
        f"history_{it}_chars" for it in ("tool_result_max", "max_assistant_trace", "max_user")
    ]
    arguments = some(
        0.3,
        **dict.fromkeys(limits, caps),
        history_compress_head_ratio=[0, 0.4, 0.7, 1],
        include_system_in_first_user=[True],
        extract_tool_skill_tags=flag,
        copy_request_id=flag,
        copy_lineage_fields=flag,
        user_label=["用户"],
        text_key=["all", "query"],
        request_id_keys=[["pt", "id"], []],
    )
    ids = dict.fromkeys(["request_id", "id", "pt", "request_model"], lambda: content(1))
    row = some(0.3, choices=lambda: several(reply, 3), total_cost_time=SCALARS, **ids)
    row["messages"] = messages()
    if random() < 0.25:
        arguments[choice(limits)] = choice([527, 528, 560, 700, 800])
        row["messages"] = [
            {"role": "user", "content": counting()},
            {"role": "assistant", "tool_calls": several(call, 50)},
            {"role": "tool", "content": counting()},
            message(),
        ]
    return arguments, row, {}


def tool_success():
    arguments = some(
        0.25,
        tool_role_names=[[], ["user", "", "Tool"]],
        store_per_tool_results=[False],
        error_patterns=[[], [r"^\W", r"(?<!未)失败$"], [r'": \d']],
        success_patterns=[["ok"]],
    )
    return arguments, {"messages": messages()}, {}


def tool_type():
    tools = several(lambda: choice(["a", " a", "b", "c", "d", "e", "f", "", content(1)]), 12)
    arguments = some(top_k_dominant=[None, -1, 0, 1, 2], primary_key=["first"])
    return arguments, {"__dj__meta__": some(0.9, agent_tool_types=[tools] * 5 + ["a"])}, {}


def usage():
    def counts(chance=0.5):
        kinds = ["prompt", "completion", "total", "input", "output"]
        return some(chance, **{f"{kind}_tokens": [None, 0, 0, 1, 2, 2.0] for kind in kinds})

    def holder():
        inner = [counts(), counts(), None, "x"]
        return {**some(usage=inner, usage_metadata=inner), **counts(choice([0, 0.4]))}

    def reply():
        return {**holder(), **some(0.3, message=holder, delta=holder)} if random() < 0.9 else 1

    arguments = some(0.3, dedupe_identical_usage=[False], usage_key=["own"])
    own = [holder(), None]
    row = some(own=own, response_metadata=[*own, "x"], choices=lambda: several(reply, 2))
    return arguments, {**holder(), **row}, {}


def bad_case():
    flag, scores = [True, False], [None, 0, 0.1, 0.24, 0.25, 0.28, 0.36, 0.72, 1.0, "0.2", 1e-5]
    counts = [None, 0, 0, 0, 1, 2, 3.5, "4", 900]
    advice = {"recommendation": choice(["discard", ' "Discard" ', ["discard"], [], "keep", None])}
    records = [advice, json.dumps(advice), "{", None]
    judged = [
        some(0.7, score=[1, 2, 2.5, "1", "x", None]) | some(0.1, error=["e"], skipped=flag),
        1,
    ]
    meta = some(
        tool_fail_count=counts,
        tool_success_count=counts,
        tool_success_ratio=scores,
        total_tokens=counts,
        agent_total_cost_time_ms=counts,
        agent_request_model=[" m ", "n", 0],
        dialog_sentiment_labels=lambda: several(lambda: content(0), 8),
        dialog_coreference=judged,
        agent_tool_relevance=judged,
    )
    stats = some(
        0.7,
        llm_analysis_score=scores,
        llm_analysis_record=records,
        llm_quality_score=scores,
        llm_quality_record=records,
        llm_difficulty_score=scores,
        perplexity=[5, 800, 1e22],
    )
    signs = "tool_fail low_tool_success_ratio suspect_empty_response llm_analysis_low"
    signs += " llm_text_quality_low negative_sentiment_hint high_perplexity low_dialog_quality_meta"
    arguments = some(
        0.3,
        **{f"signal_on_{sign}": flag for sign in signs.split()},
        max_total_tokens=[1, 3],
        max_latency_ms=[1, 3],
        signal_hard_query_poor_reply=[True],
        llm_analysis_discard_must_be_strict=[False],
        llm_text_quality_discard_must_be_strict=[False],
        min_tool_fail_count_for_signal=[0, 3],
        min_query_len_for_empty_check=[0, 9],
        high_precision_on_tool_fail_alone=[False],
        min_medium_signals_for_watchlist=[0, 3],
        negative_sentiment_substrings=[[], ["OK", "'"]],
        dialog_quality_low_score_threshold=[1, 2.5],
        min_dialog_quality_low_axes_for_signal=[0, 2],
    )
    files = {}
    if random() < 0.4:
        limits = dict.fromkeys(
            ["max_total_tokens", "max_latency_ms", "perplexity_high_threshold"],
            (None, 0, 2.9, "3", "x", 5000),
        )
        file = {"default": some(**limits), "by_request_model": {"m": some(**limits)}}
        files["limits.json"] = json.dumps(file).encode()
        arguments |= some(
            0.9, calibration_json_path=["limits.json"], auto_calibrate_thresholds=[True]
        )
        arguments |= some(
            calibration_manual_overrides_auto=flag, auto_enable_perplexity_from_calibration=flag
        )
    row = {**some(0.8, query=text, response=text), "__dj__meta__": meta, "__dj__stats__": stats}
    return arguments, row, files


MAKERS = {
    "agent_dialog_normalize_mapper": dialog,
    "tool_success_tagger_mapper": tool_success,
    "agent_tool_type_mapper": tool_type,
    "usage_counter_mapper": usage,
    "agent_bad_case_signal_mapper": bad_case,
}
