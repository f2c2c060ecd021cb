"""The rows, arguments and replies that record.py gives to Data-Juicer."""

from . import aggregation, dialogues, extraction, filters, generation, qa

FAMILIES = (filters, qa, generation, extraction, aggregation, dialogues)
CASES = [case for family in FAMILIES for case in family.CASES]
