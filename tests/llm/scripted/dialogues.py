"""Cases for the operators that label a dialogue."""

from .case import META, PAIR, USER, Case

DIALOGUE = {
    **PAIR,
    "history": [
        ["Hello.", "Hi."],
        ["Tell me a long story about a mill, please.", "Once upon a time."],
    ],
}
TURNS = {
    "query_template": "U {query};",
    "response_template": "R {response};",
    "analysis_template": "A {analysis};",
    "analysis_pattern": "A=(.)",
}

CASES = [
    Case(
        "dialog_intent_detection_mapper",
        {},
        DIALOGUE,
        [
            "Hm.",
            "意图分析：问候\n意图类别：其他",
            "意图分析： 要故事 \n意图类别：请求、娱乐\nLLM：好",
            "意图分析：追问\n意图类别：其他\n",
        ],
    ),
    Case(
        "dialog_intent_detection_mapper",
        {
            **TURNS,
            "intent_candidates": ["x", "y"],
            "max_round": 1,
            "candidate_template": "C {candidate_str};",
            "labels_template": "L {labels};",
            "labels_pattern": "L=(.)",
            "max_query_chars_for_prompt": 25,
            "max_response_chars_for_prompt": 5,
        },
        DIALOGUE,
        ["A=a L=x", "A=b L=y", "A=c L=x"],
        USER,
    ),
    Case(
        "dialog_intent_detection_mapper",
        {},
        {**DIALOGUE, META: {"dialog_intent_labels": ["a"], "dialog_intent_labels_analysis": ["b"]}},
        [],
    ),
    Case(
        "dialog_sentiment_detection_mapper",
        {"labels_key": "mood"},
        {**PAIR, "history": [["short"], ["Who met?", "An older answer."]]},
        ["情感分析：平静\n情感类别："],
    ),
    Case("dialog_sentiment_detection_mapper", {}, {"query": ""}, []),
    Case(
        "dialog_topic_detection_mapper",
        {"history_key": "before", "preferred_output_lang": "en"},
        {"before": [["Mills?", None]]},
        ["话题分析：Mills.\n话题类别：history"],
    ),
    Case(
        "dialog_sentiment_intensity_mapper",
        {},
        DIALOGUE,
        [
            "情绪分析：中性\n情绪值：0",
            "情绪分析：好\n情绪值：2.5",
            "情绪分析：好\n情绪值： +２ \n",
            "情绪分析：差\n情绪值：-3",
        ],
    ),
    Case(
        "dialog_sentiment_intensity_mapper",
        {**TURNS, "intensity_template": "I {intensity};", "intensity_pattern": r"I=(\S+)"},
        DIALOGUE,
        ["A=a I=01", "A=b I=-1", "A=c I=9"],
        USER,
    ),
]
