"""Cases for the filters."""

import json

from .case import ALL, PAIR, TEXT, Case


def marks(keys, values, **rest):
    return json.dumps({"dimension_scores": dict(zip(keys.split(), values, strict=True)), **rest})


ANALYSIS = "clarity relevance usefulness fluency"
QUALITY = "accuracy grammar informativeness coherence"
DIFFICULTY = "linguistic_complexity conceptual_depth prior_knowledge step_complexity ambiguity"
RELEVANCE = (
    "topical_relevance linguistic_style_match task_match knowledge_alignment potential_utility"
)
TAGS = {"topic": "磨坊", "style": ['a\n"b"', 1e-7, 1e22, 2.0, None]}
USED = {
    "llm_semantic_usage": {
        "prompt_tokens": 1,
        "completion_tokens": 2,
        "total_tokens": 3,
        "cost_estimate": 0,
    }
}

CASES = [
    Case(
        "llm_analysis_filter",
        {},
        TEXT,
        ["```json\n" + marks(ANALYSIS, [4, 5, 3, 4], recommendation=" keep ", tags=TAGS) + "\n```"],
    ),
    Case("llm_analysis_filter", {}, TEXT, [marks(ANALYSIS, [1, 2, 1, 2])]),
    Case(
        "llm_analysis_filter",
        {},
        TEXT,
        ['{"tags": "mill", "recommendation": [null, " ", 3, true]}'],
    ),
    Case(
        "llm_analysis_filter",
        {
            "input_keys": ["text", "more", "id"],
            "field_names": ["T", "M", "I"],
            "system_prompt": "Mark {it}.",
            "input_template": "{{{data}}}",
            "field_template": "{field_name}={field_data}",
            "dim_required_keys": ["wit"],
        },
        {**TEXT, "more": {"a": ["it's", 'x"\n', None, True, 0.5]}},
        [marks("wit", [4.5])],
        ALL,
    ),
    Case(
        "llm_quality_score_filter",
        {},
        TEXT,
        ["{not json}", marks("accuracy", [5]), "So: " + marks(QUALITY, [2, 3, 2, 3]) + " {}"],
    ),
    Case(
        "llm_quality_score_filter",
        {"min_closed_interval": False},
        TEXT,
        [marks(QUALITY, [2, 3, 2, 3])],
    ),
    Case(
        "llm_quality_score_filter", {"reversed_range": True}, TEXT, [marks(QUALITY, [1, 1, 1, 2])]
    ),
    Case("llm_quality_score_filter", {}, TEXT, ['{"rationale": "no marks"}']),
    Case(
        "llm_difficulty_score_filter",
        {"is_hf_model": True},
        TEXT,
        [marks(DIFFICULTY, [3, 5, 4, 4, 1])],
    ),
    Case(
        "llm_difficulty_score_filter",
        {"max_score": 0.6},
        TEXT,
        [marks(DIFFICULTY, [3, 5, 4, 4, 1])],
    ),
    Case(
        "llm_task_relevance_filter",
        {"task_desc": "Stories.", "valid_dataset": [{"text": "Once."}]},
        TEXT,
        [marks(RELEVANCE, [5, 4, 5, 4, 5])],
    ),
    Case(
        "llm_task_relevance_filter",
        {"valid_dataset": [{"text": "1 + 1"}]},
        TEXT,
        [marks(RELEVANCE, [1, 1, 2, 1, 1])],
    ),
    Case("llm_condition_filter", {"condition": "It names a place."}, TEXT, [" Yes, a mill."]),
    Case("llm_condition_filter", {"condition": "It rhymes."}, TEXT, ["No."]),
    Case(
        "llm_condition_filter",
        {"condition": "It asks.", "text_key": "query"},
        {**PAIR, "__dj__stats__": USED},
        ["Y"],
    ),
    Case("llm_condition_filter", {"condition": "It rhymes."}, {"text": " "}, []),
    Case("llm_condition_filter", {}, TEXT, []),
]
