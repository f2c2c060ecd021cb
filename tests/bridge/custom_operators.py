"""Operators of each kind that the bridge runs, written as a Data-Juicer user would."""

from data_juicer.ops.base_op import OPERATORS, TAGGING_OPS, Aggregator, Filter, Mapper
from data_juicer.utils.constant import Fields
from data_juicer.utils.mm_utils import SpecialTokens


@OPERATORS.register_module("split_lines_mapper")
class SplitLinesMapper(Mapper):
    """Gives a row for each line, and so none for an empty text."""

    _batched_op = True

    def process_batched(self, samples):
        lines = [
            (row, line)
            for row, text in enumerate(samples[self.text_key])
            for line in text.splitlines()
        ]
        result = {key: [samples[key][row] for row, _ in lines] for key in samples}
        return result | {self.text_key: [line + SpecialTokens.eoc for _, line in lines]}


@OPERATORS.register_module("vowel_ratio_filter")
class VowelRatioFilter(Filter):
    """Fails on an empty text."""

    _batched_op = True

    def __init__(self, min_ratio: float = 0.0, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.min_ratio = min_ratio

    def compute_stats_single(self, sample):
        text = sample[self.text_key]
        sample[Fields.stats]["vowel_ratio"] = sum(map(text.count, "aeiou")) / len(text)
        return sample

    def process_single(self, sample):
        return self.get_keep_boolean(sample[Fields.stats]["vowel_ratio"], self.min_ratio)


@TAGGING_OPS.register_module("capitals_tagger_mapper")
@OPERATORS.register_module("capitals_tagger_mapper")
class CapitalsTaggerMapper(Mapper):
    def process_single(self, sample):
        words = sample[self.text_key].split()
        sample[Fields.meta]["capitals"] = sum(word.istitle() for word in words)
        return sample


@OPERATORS.register_module("longest_text_aggregator")
class LongestTextAggregator(Aggregator):
    def process_single(self, sample):
        sample[Fields.batch_meta]["longest"] = max(sample[self.text_key], key=len)
        return sample
