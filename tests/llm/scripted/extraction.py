"""Cases for the operators that label a text or an image."""

from .case import ALL, IMAGES, META, TEXT, Case


def labelled(**labels):
    return {**TEXT, META: labels}


def nickname(speaker, listener, again, name):
    return f"### 称呼方式1\n- **说话人**：{speaker}\n- **被称呼人**： {listener}\n- **{again}的昵称**：{name}\n"


FORM = {
    "input_keys": ["text", "id"],
    "output_schema": {"who": "The people.", "where": "The place."},
}
USED = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3, "cost_estimate": 0}
ASKED = {"system_prompt": "Find.", "input_template": "<{text}>"}
ANN_BO = {"source_entity": "Ann", "target_entity": "Bo"}
ANN = '("entity"<|>"Ann"<|>\'person\'<|> "A miller." )##'

CASES = [
    Case("llm_extract_mapper", FORM, TEXT, ['Here: {"who": ["Ann", {"n": 2}], "other": 1} Bye.']),
    Case(
        "llm_extract_mapper",
        {**FORM, "meta_output_key": None},
        labelled(llm_semantic_usage=USED),
        ['{"who": 2, "where": "mill"}'],
    ),
    Case(
        "llm_extract_mapper",
        {**FORM, "output_schema": {"who": "The people."}, "meta_output_key": "form"},
        TEXT,
        ['[{"name": "Ann"}]'],
    ),
    Case("llm_extract_mapper", {**FORM, "input_keys": ["note"]}, {**TEXT, "note": None}, []),
    Case(
        "extract_entity_attribute_mapper",
        {"query_entities": ["Ann", "Bo"], "query_attributes": ["性格"], "try_num": 2},
        TEXT,
        [
            "## 性格：kind",
            "# Ann\n## 性格：\nKind.\n### 代表性示例摘录1：\n```\nAnn met\n```\n### 代表性示例摘录2：\n```\n```\n### 代表性示例摘录3：```Bo```\n",
            "NONE",
            "None.",
        ],
    ),
    Case(
        "extract_entity_attribute_mapper",
        {
            "query_entities": ["Ann"],
            "query_attributes": ["age", "job"],
            "require_support_demos": False,
            "drop_text": True,
            "system_prompt_template": "{attribute} of {entity}",
            "input_template": "<{text}>",
            "attr_pattern_template": r"{attribute} = (\w{{2,}})",
            "demo_pattern": r"(\d) \[ (.*?) \]",
            "entity_key": "who",
        },
        TEXT,
        ["age=30", "job=miller 1[at the mill]"],
        ALL,
    ),
    Case(
        "extract_entity_attribute_mapper",
        {"query_entities": ["Ann"], "query_attributes": ["age"]},
        labelled(
            main_entities=["a"],
            attributes=["b"],
            attribute_descriptions=["c"],
            attribute_support_texts=[["d"]],
        ),
        [],
    ),
    Case(
        "extract_entity_relation_mapper",
        {},
        TEXT,
        [
            ANN
            + '("entity"<|>"short")##("relationship"<|>Ann<|>Bo<|>"They\nmet."<|>"work、meeting, well-being"<|>7.5)',
            ANN
            + '("entity"<|>Bo<|>"<|>person<|>A guest.)("relationship"<|>a<|>b<|>c<|>d<|>high)<|COMPLETE|>',
        ],
    ),
    Case(
        "extract_entity_relation_mapper",
        {
            "max_gleaning": 3,
            "entity_types": ["a", "b"],
            "prompt_template": "{entity_types} {tuple_delimiter} {record_delimiter} {completion_delimiter} {input_text}",
            "tuple_delimiter": ";",
            "continue_prompt": "More.",
            "if_loop_prompt": "More?",
            "entity_pattern": r"E \[ (.*?) \]",
            "relation_pattern": r"R\[(.*?)\]",
        },
        TEXT,
        ["E[a;b;c]", "E[d;e;f]", ' "Yes"', "E[g;h;i]", "Yes, some."],
        ALL,
    ),
    Case(
        "extract_entity_relation_mapper",
        {"max_gleaning": 0, "try_num": 2},
        TEXT,
        ["Hm.", "<|COMPLETE|>"],
    ),
    Case(
        "extract_entity_relation_mapper",
        {"entity_key": "e", "relation_key": "r"},
        labelled(
            e=[{"entity_name": "a", "entity_type": "b", "entity_entity_description": "c"}], r=[]
        ),
        [],
    ),
    Case(
        "extract_event_mapper",
        {},
        labelled(kept=1),
        [
            "Hm.",
            "### 情节1：\n- **情节描述**： They\nmet.\n- **相关人物**：Ann，Bo Jr.\n### 情节2：\n- **情节描述**：Rain.\n- **相关人物**：",
        ],
    ),
    Case(
        "extract_event_mapper",
        {
            **ASKED,
            "output_pattern": r"(\d) : (\w+) / ([^;]*)  # a comment",
            "drop_text": True,
            "event_desc_key": "what",
        },
        TEXT,
        ["1:met/Ann, Bo;"],
        ALL,
    ),
    Case(
        "extract_event_mapper", {}, labelled(event_description="a", relevant_characters=["b"]), []
    ),
    Case(
        "extract_keyword_mapper",
        {},
        TEXT,
        [
            "Hm.",
            '("content_keywords" "mills, first meetings；友谊")\n("content_keywords" mills)<|COMPLETE|>',
        ],
    ),
    Case(
        "extract_keyword_mapper",
        {
            "prompt_template": "{input_text}{completion_delimiter}",
            "completion_delimiter": "END",
            "output_pattern": r"\#\w+",
            "keyword_key": "k",
        },
        TEXT,
        ["#mill #a_b"],
        ALL,
    ),
    Case("extract_keyword_mapper", {"try_num": 1}, TEXT, ["<|COMPLETE|>"]),
    Case("extract_keyword_mapper", {}, labelled(keyword=["a"]), []),
    Case(
        "extract_nickname_mapper",
        ASKED,
        TEXT,
        [
            nickname("Ann", "Bo", "Ann对Bo", "Bobo") * 2
            + nickname("Bo", "Ann", "Ann对Bo", "x")
            + nickname("Bo", "Ann", "Bo 对 Ann", "Annie")
        ],
        ALL,
    ),
    Case(
        "extract_nickname_mapper",
        {"try_num": 2},
        TEXT,
        [nickname("Ann", "Bo", "Ann对Bo", "Bo"), "NONE"],
    ),
    Case(
        "extract_support_text_mapper",
        {"system_prompt": "Quote.", "input_template": "{summary} in {text}"},
        labelled(event_description="A meeting."),
        ["\n", " Ann met Bo\n"],
        ALL,
    ),
    Case("extract_support_text_mapper", {}, labelled(event_description=3), []),
    Case("extract_support_text_mapper", {}, labelled(event_description="a", support_text="b"), []),
    Case(
        "relation_identity_mapper",
        ANN_BO,
        TEXT,
        ["Hm.", "分析推理：They\nmet.\n所以Bo是Ann的： friend.\n"],
    ),
    Case(
        "relation_identity_mapper", ANN_BO, TEXT, ['所以是：敌人\n因此他们的关系是: "朋友"。\n\n完']
    ),
    Case(
        "relation_identity_mapper",
        {
            **ANN_BO,
            "system_prompt_template": "{entity1}>{entity2}",
            "input_template": "{entity2}<{entity1}: {text}",
            "output_pattern_template": r"({entity2}) = (\w+)",
            "output_key": "r",
        },
        TEXT,
        ["Bo=guest Bo=friend"],
        ALL,
    ),
    Case(
        "image_tagging_vlm_mapper",
        {"is_api_model": True, **ASKED},
        {**TEXT, "images": [*IMAGES, IMAGES[1]]},
        [
            '```json\n{"tags": ["Red Dot", "red-dot", 3, "A very long tag that goes on and on and on", "a\nb"]}\n```',
            "JSON: {'tag': 'a, b,c,d,e,f,g,h,i,j,k'}",
        ],
        ALL,
    ),
    Case(
        "image_tagging_vlm_mapper",
        {"tag_field_name": "seen"},
        {**TEXT, "images": IMAGES},
        ["{'tags': ['fog', 'a,]',],}", '{"tags": []}'],
    ),
    Case("image_tagging_vlm_mapper", {}, {**TEXT, "images": []}, []),
    Case("image_tagging_vlm_mapper", {}, {**labelled(image_tags=[["a"]]), "images": IMAGES}, []),
]
