"""Cases for the aggregators."""

from .case import ALL, META, Case


def group(key, *values):
    return {"text": ["t"] * len(values), META: [{"n": n, key: it} for n, it in enumerate(values)]}


EVENTS = group(
    "event_description",
    "Ann woke early.",
    "She walked to the old mill by the river.",
    "磨坊很安静",
    "Bo came.",
    "Rain.",
)
NESTED = {
    "system_prompt": "Sum up.",
    "sub_doc_template": "[{text}]",
    "input_template": "<{sub_docs}>",
}
JOB = {"entity": "Ann", "attribute": "job"}
PEOPLE = {"entity": "Ann", "query_entity_type": "person"}

CASES = [
    Case("nested_aggregator", {}, EVENTS, ['""', ' "“ They met. ”" ']),
    Case(
        "nested_aggregator",
        {**NESTED, "max_token_num": 12, "output_key": "all"},
        EVENTS,
        ["a", "b", "c", "d"],
        ALL,
    ),
    Case(
        "nested_aggregator",
        {**NESTED, "max_token_num": 1},
        EVENTS,
        ["first", "second", "third", "fourth", "fifth", "sixth"],
        ALL,
    ),
    Case("nested_aggregator", {"input_key": "note"}, group("note", "Alone."), []),
    Case("nested_aggregator", {}, group("note", "a", "b"), []),
    Case(
        "nested_aggregator",
        {},
        {**EVENTS, "__dj__batch_meta__": {"event_description": "Known."}},
        [],
    ),
    Case(
        "entity_attribute_aggregator",
        {**JOB, "max_token_num": 20},
        EVENTS,
        ["Hm.", "# Ann\n## job\nA miller.\n", "# Ann ## job Unknown.", "'A miller, perhaps.'"],
    ),
    Case(
        "entity_attribute_aggregator",
        {
            **JOB,
            "word_limit": 5,
            "system_prompt_template": "{entity} {attribute} {word_limit} {example}",
            "example_prompt": "Like {so}.",
            "input_template": "{attribute} of {entity}: {sub_docs}",
            "output_pattern_template": r"{entity}'s \s {attribute}: (.*)",
        },
        EVENTS,
        ["Ann's job: miller"],
        ALL,
    ),
    Case(
        "most_relevant_entities_aggregator",
        PEOPLE,
        EVENTS,
        ["## 分析\nBo, mostly.\n## 列表\nBo, Old Tom、小李\n"],
    ),
    Case(
        "most_relevant_entities_aggregator",
        {
            **PEOPLE,
            "max_token_num": 15,
            "system_prompt_template": "{entity_type} near {entity}",
            "input_template": "{entity} {entity_type} {sub_docs}",
            "output_pattern": "=(.*)",
        },
        EVENTS,
        ["= "],
        ALL,
    ),
    Case(
        "meta_tags_aggregator",
        {},
        group("dialog_sentiment_labels", "开心", "快乐", "sad"),
        ["Hm.", "** 开心归类为其他 **\n**快乐归类为正面**\n** 开心归类为正面 **"],
    ),
    Case(
        "meta_tags_aggregator",
        {
            "meta_tag_key": "t",
            "target_tags": ["x", "y"],
            "system_prompt": "Merge.",
            "input_template": "{tag_strs}/{target_tag_str}",
            "target_tag_template": "({target_tags})",
            "tag_template": "{cnt} {tag}",
            "output_pattern": r"(\w) > (\w)",
        },
        group("t", ["b", "a"], [], ["a", "c"]),
        ["a>x b>x"],
        ALL,
    ),
    Case("meta_tags_aggregator", {"meta_tag_key": "t"}, group("t", 1, 2), []),
]
